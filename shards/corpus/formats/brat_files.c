#include "shards/corpus/formats/brat_files.h"

#include "shards/io/file_list.h"
#include "shards/io/input.h"
#include "shards/text/text.h"

#include <stdlib.h>

enum { SUFFIX = sizeof ".ann" - 1, MOST_ARCHIVED_BYTES = 1 << 30 };

struct rx_brat_files {
    RX_ARRAY(rx_word) paths; /* of the .ann files */
    size_t next;
    /* An archive's members may come in any order, so they are all held. */
    rx_path archive;
    rx_table member_names;
    RX_ARRAY(rx_word) members; /* by the id of the name */
    rx_arena memory, present;
};

static bool has_suffix(const char *path, const char *suffix)
{
    return strlen(path) > SUFFIX && strcmp(path + strlen(path) - SUFFIX, suffix) == 0;
}

static rx_path with_suffix(const char *path, const char *suffix)
{
    return rx_path_of("%.*s%s", (int)(strlen(path) - SUFFIX), path, suffix);
}

static rx_status add_path(rx_brat_files *b, const char *path, rx_error *err)
{
    if (!has_suffix(path, ".ann")) return RX_OK;
    rx_word copy = rx_word_of(rx_arena_text(&b->memory, path, strlen(path)));
    return copy.text ? RX_PUSH(b->paths, err, copy) : RX_NO_MEMORY(err, path);
}

static rx_status list_folder(rx_brat_files *b, const char *path, rx_error *err)
{
    rx_file_list list = {0};
    rx_status s = rx_file_list_make(&list, (rx_opt_list){&path, 1}, err);
    for (size_t i = 0; s == RX_OK && i < list.files.count; i++)
        s = add_path(b, list.files.at[i].path, err);
    rx_file_list_free(&list);
    if (s == RX_OK && !b->paths.count)
        return RX_FAIL(err, RX_EINPUT, "cannot read %s: it is a folder without brat's .ann files",
                       path);
    return s;
}

static rx_status copy_all(rx_word *out, rx_input *in, rx_arena *arena, rx_error *err)
{
    while (rx_input_more(in)) continue;
    RX_TRY(rx_input_status(in, err));
    *out = rx_copy(rx_slice(in->at, in->size), arena);
    return out->text ? RX_OK : RX_NO_MEMORY(err, in->name.text);
}

static rx_status hold_members(rx_brat_files *b, rx_input *in, rx_error *err)
{
    for (size_t bytes = 0; in->member; rx_input_next_member(in)) {
        const char *name = rx_arena_text(&b->memory, in->member, strlen(in->member));
        if (!name) return RX_NO_MEMORY(err, in->name.text);
        if (b->paths.count && !has_suffix(name, ".ann") && !has_suffix(name, ".txt")) continue;
        rx_word content;
        uint32_t id;
        RX_TRY(copy_all(&content, in, &b->memory, err));
        if ((bytes += content.size) > MOST_ARCHIVED_BYTES)
            return RX_FAIL(err, RX_EINPUT, "%s holds more than the limit of 1 GiB; unpack it",
                           in->name.text);
        RX_TRY(rx_table_add(&b->member_names, &id, name, strlen(name), err));
        if (id < b->members.count) continue;
        RX_TRY(RX_PUSH(b->members, err, content));
        RX_TRY(add_path(b, name, err));
    }
    return rx_input_status(in, err);
}

/* A file that shows no .ann before it fails, as one huge member does, is left to the reader. */
static rx_status list_archive(rx_brat_files *b, const char *path, rx_error *err)
{
    rx_input in;
    b->archive = rx_path_of("%s", path);
    rx_status s = rx_input_open(&in, path, RX_AS_MEMBERS, err);
    if (s == RX_OK) s = hold_members(b, &in, err);
    rx_input_close(&in);
    return b->paths.count ? s : RX_OK;
}

static int by_text_order(const void *a, const void *b)
{
    return rx_word_compare(*(const rx_word *)a, *(const rx_word *)b);
}

rx_status rx_brat_open(rx_brat_files **out, const char *path, bool by_text, rx_error *err)
{
    rx_brat_files *b = *out = calloc(1, sizeof *b);
    if (!b) return RX_NO_MEMORY(err, path);
    if (rx_is_folder(path))
        RX_TRY(list_folder(b, path, err));
    else if (has_suffix(path, ".ann") ||
             (by_text && has_suffix(path, ".txt") && rx_is_file(with_suffix(path, ".ann").text)))
        RX_TRY(add_path(b, with_suffix(path, ".ann").text, err));
    else if (rx_is_file(path) && strcmp(path, "-") != 0)
        RX_TRY(list_archive(b, path, err));
    if (b->paths.count) {
        qsort(b->paths.at, b->paths.count, sizeof *b->paths.at, by_text_order);
    } else {
        rx_brat_close(b);
        *out = NULL;
    }
    return RX_OK;
}

static rx_status read_file(rx_word *out, rx_brat_files *b, const char *path, rx_error *err)
{
    if (*b->archive.text) {
        uint32_t id = rx_table_find(&b->member_names, path, strlen(path));
        if (id == RX_NO_ID) return RX_FAIL(err, RX_EINPUT, "%s lacks %s", b->archive.text, path);
        *out = b->members.at[id];
        return RX_OK;
    }
    rx_input in;
    rx_status s = rx_input_open(&in, path, RX_AS_BYTES, err);
    if (s == RX_OK) s = copy_all(out, &in, &b->present, err);
    rx_input_close(&in);
    return s;
}

rx_status rx_brat_next(rx_brat_files *b, rx_brat_document *document, rx_error *err)
{
    *document = (rx_brat_document){.number = b->next + 1};
    if (b->next == b->paths.count) return RX_OK;
    const char *path = b->paths.at[b->next++].text, *slash = strrchr(path, '/');
    rx_arena_reset(&b->present);
    RX_TRY(read_file(&document->annotations, b, path, err));
    RX_TRY(read_file(&document->text, b, with_suffix(path, ".txt").text, err));
    document->name = rx_word_of(slash ? slash + 1 : path);
    document->name.size -= SUFFIX;
    return RX_OK;
}

void rx_brat_close(rx_brat_files *b)
{
    if (!b) return;
    free(b->paths.at);
    free(b->members.at);
    rx_table_free(&b->member_names);
    rx_arena_free(&b->memory);
    rx_arena_free(&b->present);
    free(b);
}
