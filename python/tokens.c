/* Gives relix.embed the tokens of any file that relix reads. */
#include "model/public.h"
#include "shards/reader.h"

/* Takes a sentence's tokens, or none if it is rejected. Returns whether to go on. */
typedef bool (*relix_visitor)(const char **tokens, size_t count);

RELIX_API relix_status relix_tokens(const char *path, const char *format, relix_visitor visit,
                                    relix_error *error);

static rx_status visit_all(rx_reader *reader, relix_visitor visit, rx_arena *arena, rx_error *err)
{
    for (;; rx_arena_reset(arena)) {
        rx_record record;
        rx_sentence *sentences;
        size_t count;
        RX_TRY(rx_reader_next(reader, &record, arena, err));
        if (!record.bytes) return RX_OK;
        RX_TRY(rx_reader_parse(reader, &sentences, &count, &record, arena, err));
        for (const rx_sentence *s = sentences; s < sentences + count; s++) {
            const char **tokens = RX_TAKE(arena, const char *, s->n_tokens);
            if (!tokens) return RX_NO_MEMORY(err, "tokens");
            for (size_t t = 0; t < s->n_tokens; t++) tokens[t] = s->tokens[t].text;
            if (!visit(tokens, s->n_tokens)) return RX_OK;
        }
    }
}

relix_status relix_tokens(const char *path, const char *format, relix_visitor visit,
                          relix_error *error)
{
    rx_reader *reader;
    rx_arena arena = {0};
    rx_error err;
    rx_status s =
        rx_reader_open(&reader, path, &(rx_reader_options){.format = format, .bare = true}, &err);
    if (s == RX_OK) s = visit_all(reader, visit, &arena, &err);
    rx_arena_free(&arena);
    rx_reader_close(reader);
    return rx_publish(s, &err, error);
}
