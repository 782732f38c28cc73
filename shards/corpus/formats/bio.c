/* CoNLL's columns: a token a line, an empty line after each sentence, and a column of tags such as
 * B-PER, in the BIO, IOB1, BIOES or BILOU scheme. They list mentions only, for a tagger. */
#include "shards/corpus/formats/format.h"
#include "shards/corpus/tags.h"
#include "shards/text/text.h"

enum { MOST_COLUMNS = 16, SEEN_LINES = 2000 };

typedef struct {
    size_t token, tag;
} columns;

static size_t split(rx_word fields[MOST_COLUMNS], rx_word line)
{
    size_t count = 0;
    for (rx_word field; count < MOST_COLUMNS && (field = rx_take_word(&line)).size;)
        fields[count++] = field;
    return count;
}

static bool is_comment(rx_word line)
{
    return (line.size >= 10 && memcmp(line.text, "-DOCSTART-", 10) == 0) ||
           (line.size > 2 && memcmp(line.text, "# ", 2) == 0 && memchr(line.text, '=', line.size));
}

/* The tags are in the last column that has nothing else. The tokens may follow their numbers. */
static rx_line_role starts(const rx_opening *o, rx_layout *l)
{
    size_t rows = 0, tags[MOST_COLUMNS] = {0}, named[MOST_COLUMNS] = {0}, numbered = 0;
    for (rx_word rest = o->text; o->is_first && rest.size && rows < SEEN_LINES;) {
        rx_word line = rx_take_line(&rest), f[MOST_COLUMNS];
        size_t n = is_comment(line) ? 0 : split(f, line);
        rows += n > 0;
        numbered += n && rx_parse_integer(&(int64_t){0}, *f);
        for (size_t i = 1; i < n; i++) {
            tags[i] += rx_is_tag(f[i]);
            named[i] += rx_is_tag(f[i]) && f[i].size > 1;
        }
    }
    for (size_t i = MOST_COLUMNS - 1; i > 0; i--) {
        if (!named[i] || tags[i] < rows - rows / 100) continue;
        columns *found = RX_TAKE(o->arena, columns, 1);
        *found = (columns){numbered == rows && i > 1, i};
        l->header = found;
        return RX_RECORD_LINE;
    }
    return RX_FOREIGN_LINE;
}

static size_t cut(rx_input *in, const void *header)
{
    size_t size;
    while ((size = rx_input_next_line(in)) && is_comment(rx_slice(in->at, size)))
        rx_input_skip(in, size);
    if (size && !header) rx_input_fail(in, "no column holds tags such as B-PER, I-PER and O");
    while (size && rx_input_has(in, size + 1)) {
        size_t end = rx_input_line_end(in, size + 1);
        rx_word line = rx_slice(in->at + size + 1, end - size - 1);
        if (!rx_take_word(&line).size) break;
        size = end;
    }
    return size;
}

static void read_sentence(rx_raw_record *raw, rx_word record, const rx_layout *l)
{
    const columns *c = l->header;
    size_t most = rx_min(record.size, RX_MOST_TOKENS + 1);
    rx_word *tags = RX_TAKE(raw->arena, rx_word, most);
    raw->tokens.at = RX_TAKE(raw->arena, rx_word, most);
    while (record.size && raw->tokens.count < most) {
        rx_word f[MOST_COLUMNS];
        if (split(f, rx_take_line(&record)) <= c->tag) {
            rx_reject(raw, "a token has no tag such as B-PER, I-PER or O in column %zu",
                      c->tag + 1);
            return;
        }
        tags[raw->tokens.count] = f[c->tag];
        raw->tokens.at[raw->tokens.count++] = rx_copy(f[c->token], raw->arena);
    }
    rx_read_tags(raw, tags);
}

const rx_format rx_format_bio = {"columns of tokens and BIO tags: mentions only", false, starts,
                                 cut, read_sentence};
