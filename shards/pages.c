#include "shards/pages.h"

#include <stdio.h>

static rx_page_key key_of(const char *prefix, const char *name)
{
    rx_page_key key;
    if (!name || snprintf(key.text, sizeof key.text, "%s%s", prefix, name) >= (int)sizeof key.text)
        *key.text = '\0';
    for (char *space = key.text; (space = strchr(space, ' '));) *space = '_';
    return key;
}

rx_page_key rx_page_of_title(rx_word title)
{
    static const char *const leads[] = {RX_PAGE_PREFIX, "/wiki/"};
    const char *text = title.text;
    for (size_t i = 0; text && i < RX_COUNT(leads); i++) {
        const char *lead = strstr(text, leads[i]);
        if (lead) text = lead + strlen(leads[i]);
    }
    return key_of(RX_PAGE_PREFIX, text);
}

rx_page_key rx_page_of_type(rx_word type)
{
    return key_of("TYPE/", type.text);
}

uint32_t rx_page_find(const rx_table *pages, const rx_mention *mention)
{
    const rx_page_key keys[] = {rx_page_of_title(mention->entity), rx_page_of_title(mention->name),
                                rx_page_of_type(mention->type)};
    uint32_t id = RX_NO_ID;
    for (size_t i = 0; id == RX_NO_ID && i < RX_COUNT(keys); i++)
        id = rx_table_find(pages, keys[i].text, strlen(keys[i].text));
    return id;
}
