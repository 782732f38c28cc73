#include "shards/vectors/entity_vectors.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static rx_page_key key_of(const char *prefix, const char *name)
{
    rx_page_key key;
    if (!name || snprintf(key.text, sizeof key.text, "%s%s", prefix, name) >= (int)sizeof key.text)
        *key.text = '\0';
    for (char *space = key.text; (space = strchr(space, ' '));) *space = '_';
    return key;
}

/* Undoes percent-encoding, and leaves out a query or a fragment. */
static rx_page_key page_of_url(const char *path)
{
    char title[sizeof(rx_page_key)];
    size_t size = 0;
    for (; *path && !strchr("?#", *path) && size + 1 < sizeof title; path++) {
        bool encoded = *path == '%' && isxdigit((uint8_t)path[1]) && isxdigit((uint8_t)path[2]);
        title[size++] = (char)(encoded ? strtol((char[]){path[1], path[2], 0}, NULL, 16) : *path);
        if (encoded) path += 2;
    }
    title[size] = '\0';
    return key_of(RX_PAGE_PREFIX, title);
}

rx_page_key rx_page_of_title(rx_word title)
{
    static const char lead[] = "/wiki/";
    if (title.text && rx_is_page_row(title)) return key_of("", title.text);
    const char *path = title.text ? strstr(title.text, lead) : NULL;
    return path ? page_of_url(path + strlen(lead)) : key_of(RX_PAGE_PREFIX, title.text);
}

rx_page_key rx_page_of_link(rx_word id)
{
    if (!id.size || strstr(id.text, "wikidata.org/")) return (rx_page_key){""};
    const char *number = id.text + (id.size > 1 && isalpha((uint8_t)*id.text));
    return number[strspn(number, "0123456789")] ? rx_page_of_title(id) : (rx_page_key){""};
}

rx_page_key rx_page_of_type(rx_word type)
{
    return key_of("TYPE/", type.text);
}

uint32_t rx_page_find(const rx_table *pages, const rx_mention *mention)
{
    const rx_page_key keys[] = {rx_page_of_link(mention->entity), rx_page_of_title(mention->name),
                                rx_page_of_type(mention->type)};
    uint32_t id = RX_NO_ID;
    for (size_t i = 0; id == RX_NO_ID && i < RX_COUNT(keys); i++)
        id = rx_table_find(pages, keys[i].text, strlen(keys[i].text));
    return id;
}
