/* Finds a tokenizer's files in an encoder's folder. Folders from before tokenizer.json hold only
 * the vocabulary, and the rest is what `transformers` assumes for BERT or RoBERTa. */
#include "base/guard.h"
#include "shards/text/text.h"
#include "shards/text/tokenizer/source.h"

typedef struct {
    rx_tokenizer **out;
    const char *folder;
    rx_arena arena;
    rx_bytes mapped;
    rx_path path; /* the file that a fault is blamed on */
    const rx_value *config;
    rx_tokenizer_source source;
} folder_reader;

/* Turns to a file, and says whether it is there. */
static bool turn_to(folder_reader *r, const char *name)
{
    r->path = rx_path_of("%s/%s", r->folder, name);
    return rx_is_file(r->path.text);
}

static rx_status blame(const folder_reader *r, rx_status status, rx_error *err)
{
    if (status != RX_OK) rx_error_prefix(err, "%s", r->path.text);
    return status;
}

/* A copy of the file, without a byte order mark. */
static rx_status read_text(folder_reader *r, char **out, rx_error *err)
{
    RX_TRY(rx_file_map(&r->mapped, r->path.text, err));
    size_t size = r->mapped.size;
    if (!size || size >> 28)
        return RX_FAIL(err, RX_EINPUT, "%s: %s", r->path.text,
                       size ? "the file is over the limit of 256 MiB" : "the file is empty");
    char *text = rx_arena_text(&r->arena, r->mapped.data, size);
    rx_file_unmap(&r->mapped);
    const char *bad = rx_find_bad_byte(text, size);
    if (bad) return RX_FAIL(err, RX_EINPUT, "%s: " RX_NOT_UTF8, r->path.text, (uint8_t)*bad);
    *out = strncmp(text, "\uFEFF", 3) == 0 ? text + 3 : text;
    return RX_OK;
}

static rx_status read_json(folder_reader *r, const rx_value **out, rx_error *err)
{
    char *text;
    const char *problem = "expected a JSON object";
    RX_TRY(read_text(r, &text, err));
    *out = rx_value_parse(text, strlen(text), &problem, &r->arena);
    if (rx_is(*out, RX_OBJECT)) return RX_OK;
    return RX_FAIL(err, RX_EINPUT, "%s: %s", r->path.text,
                   *out ? "expected a JSON object" : problem);
}

/* Each line's id is its number from 0. */
static rx_status read_lines(folder_reader *r, rx_word **out, size_t *count, rx_error *err)
{
    char *text;
    RX_TRY(read_text(r, &text, err));
    size_t most = 1;
    for (const char *c = text; *c; c++) most += *c == '\n';
    if (most > RX_MOST_PIECE_IDS)
        return RX_FAIL(err, RX_EINPUT, "%s: more lines than the limit of %d", r->path.text,
                       RX_MOST_PIECE_IDS);
    *out = RX_TAKE(&r->arena, rx_word, most);
    for (*count = 0; *text; ++*count) {
        size_t line = strcspn(text, "\n"), size = line;
        while (size && rx_is_blank(text[size - 1])) size--;
        (*out)[*count] = (rx_word){text, (uint32_t)size, (uint32_t)*count};
        text += line + (text[line] == '\n');
    }
    return RX_OK;
}

/* A special token in the config is a string, or an object that holds one. */
static rx_word special_name(folder_reader *r, const char *key)
{
    const rx_value *token = rx_member(r->config, key);
    return rx_value_word(rx_is(token, RX_OBJECT) ? rx_member(token, "content") : token, &r->arena);
}

/* Without tokenizer.json, only the class's name tells that a vocabulary needs other splitting. */
static rx_status check_class(folder_reader *r, rx_error *err)
{
    static const char *const known[] = {"BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer",
                                        "RobertaTokenizer"};
    rx_word name = rx_value_word(rx_member(r->config, "tokenizer_class"), &r->arena);
    for (size_t i = 0; i < RX_COUNT(known); i++)
        if (!name.text || strncmp(name.text, known[i], strlen(known[i])) == 0) return RX_OK;
    return RX_FAIL(err, RX_EINPUT,
                   "%s: the tokenizer class %.*s is not supported without a tokenizer.json",
                   r->folder, rx_shown(name), name.text);
}

/* The config maps ids to tokens. Before that, added_tokens.json mapped strings to ids. */
static rx_status read_added_tokens(folder_reader *r, rx_error *err)
{
    const rx_value *tokens = rx_member(r->config, "added_tokens_decoder");
    bool by_id = rx_is(tokens, RX_OBJECT);
    if (!turn_to(r, by_id ? "tokenizer_config.json" : "added_tokens.json")) return RX_OK;
    if (!by_id) RX_TRY(read_json(r, &tokens, err));
    r->source.n_added = tokens->size / 2;
    r->source.added = RX_TAKE(&r->arena, rx_source_token, r->source.n_added);
    for (size_t i = 0; i < r->source.n_added; i++) {
        const rx_value *pair = &tokens->items[2 * i];
        RX_TRY(blame(
            r, rx_source_added_token(&r->source.added[i], &pair[by_id], &pair[!by_id], err), err));
    }
    return RX_OK;
}

static rx_status read_bert(folder_reader *r, rx_error *err)
{
    rx_tokenizer_source *source = &r->source;
    source->model = RX_WORDPIECE;
    source->continuation = rx_word_of("##");
    source->most_characters = 100;
    RX_TRY(rx_source_bert_steps(source, NULL, r->config, err));
    turn_to(r, "vocab.txt");
    return read_lines(r, &source->pieces, &source->n_pieces, err);
}

static rx_status read_roberta(folder_reader *r, rx_error *err)
{
    rx_tokenizer_source *source = &r->source;
    source->model = RX_BYTE_BPE;
    const rx_value *ids;
    turn_to(r, "vocab.json");
    RX_TRY(read_json(r, &ids, err));
    RX_TRY(blame(r, rx_source_vocabulary(source, ids, &r->arena, err), err));

    rx_word *lines;
    size_t count;
    turn_to(r, "merges.txt");
    RX_TRY(read_lines(r, &lines, &count, err));
    source->merges = RX_TAKE(&r->arena, rx_source_merge, count);
    for (size_t i = 0; i < count; i++)
        if (lines[i].size && strncmp(lines[i].text, "#version", 8) != 0)
            RX_TRY(blame(
                r, rx_source_merge_line(&source->merges[source->n_merges++], lines[i], err), err));
    return RX_OK;
}

static rx_status read_source(folder_reader *r, rx_error *err)
{
    if (turn_to(r, "tokenizer_config.json")) RX_TRY(read_json(r, &r->config, err));
    if (turn_to(r, "tokenizer.json")) {
        const rx_value *json;
        RX_TRY(read_json(r, &json, err));
        return blame(r, rx_source_from_json(&r->source, json, r->config, &r->arena, err), err);
    }
    RX_TRY(check_class(r, err));
    RX_TRY(read_added_tokens(r, err));
    r->source.first = special_name(r, "cls_token");
    r->source.last = special_name(r, "sep_token");
    r->source.unknown = special_name(r, "unk_token");
    if (turn_to(r, "vocab.json") && turn_to(r, "merges.txt")) return read_roberta(r, err);
    if (turn_to(r, "vocab.txt")) return read_bert(r, err);
    return RX_FAIL(
        err, RX_EINPUT,
        "%s has no tokenizer: expected tokenizer.json, vocab.txt, or vocab.json and merges.txt",
        r->folder);
}

static rx_status read_folder(void *context, rx_error *err)
{
    folder_reader *r = context;
    rx_piece_tables tables;
    RX_TRY(read_source(r, err));
    RX_TRY(blame(r, rx_tokenizer_compile(&tables, &r->source, &r->arena, err), err));
    return rx_tokenizer_pack(r->out, &tables, r->path.text, err);
}

rx_status rx_tokenizer_read(rx_tokenizer **out, const char *folder, rx_error *err)
{
    *out = NULL;
    folder_reader r = {.out = out, .folder = folder};
    rx_status status = rx_guard(&r.arena, read_folder, &r, err);
    rx_file_unmap(&r.mapped);
    rx_arena_free(&r.arena);
    return status;
}
