/* Reads tokenizer.json. Whatever would change the ids and is not implemented is refused by name. */
#include "shards/text/text.h"
#include "shards/text/tokenizer/source.h"

#include <stdlib.h>

static const char *text_of(const rx_value *object, const char *key)
{
    const rx_value *value = rx_member(object, key);
    return rx_is(value, RX_STRING) ? value->text : NULL;
}

static bool text_is(const rx_value *object, const char *key, const char *expected)
{
    const char *text = text_of(object, key);
    return text && strcmp(text, expected) == 0;
}

static bool flag_of(const rx_value *object, const char *key, bool otherwise)
{
    const rx_value *value = rx_member(object, key);
    return rx_is(value, RX_BOOLEAN) ? value->size : otherwise;
}

static rx_status unsupported(const char *part, const rx_value *object, rx_error *err)
{
    const char *type = text_of(object, "type");
    return RX_FAIL(err, RX_EINPUT,
                   "this %s (%.60s) is not supported; relix reads the tokenizers of BERT, RoBERTa, "
                   "XLM-R and ModernBERT",
                   part, type ? type : "none");
}

/* A part may be absent, one step, or a Sequence of them under `key`. */
static const rx_value *step_of(const rx_value *part, const char *key, size_t i)
{
    if (text_is(part, "type", "Sequence")) return rx_item(rx_member(part, key), i);
    return i == 0 ? part : NULL;
}

static rx_status add_step(rx_normalizer *normalizer, rx_normalizer_step step, rx_error *err)
{
    uint8_t *free_step = memchr(normalizer->steps, RX_NO_STEP, sizeof normalizer->steps);
    if (!free_step)
        return RX_FAIL(err, RX_EINPUT, "the normalizer has more steps than the limit of %d",
                       RX_MOST_NORMALIZER_STEPS);
    *free_step = (uint8_t)step;
    return RX_OK;
}

rx_status rx_source_bert_steps(rx_tokenizer_source *source, const rx_value *settings,
                               const rx_value *config, rx_error *err)
{
    rx_normalizer *n = &source->normalizer;
    bool lower = flag_of(config, "do_lower_case", flag_of(settings, "lowercase", true));
    if (flag_of(settings, "clean_text", true)) RX_TRY(add_step(n, RX_DROP_CONTROLS, err));
    if (flag_of(config, "tokenize_chinese_chars", flag_of(settings, "handle_chinese_chars", true)))
        RX_TRY(add_step(n, RX_SPACE_HAN, err));
    if (flag_of(config, "strip_accents", flag_of(settings, "strip_accents", lower))) {
        RX_TRY(add_step(n, RX_NFD, err));
        RX_TRY(add_step(n, RX_DROP_NONSPACING, err));
    }
    return lower ? add_step(n, RX_LOWER_CASE, err) : RX_OK;
}

/* Returns the number of bytes, which stop at the padding or any other stray character. */
static size_t decode_base64(uint8_t *out, const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    uint32_t bits = 0, n_bits = 0;
    for (const char *digit; *text && (digit = strchr(digits, *text)); text++) {
        bits = bits << 6 | (uint32_t)(digit - digits);
        if ((n_bits += 6) >= 8) out[size++] = (uint8_t)(bits >> (n_bits -= 8));
    }
    return size;
}

/* The map is the size of its trie in 4 bytes, the trie, and the replacements. */
static rx_status read_character_map(rx_normalizer *normalizer, const char *base64, rx_arena *arena,
                                    rx_error *err)
{
    if (!base64 || !*base64) return RX_OK;
    uint32_t *words = RX_TAKE(arena, uint32_t, strlen(base64) / 4 + 1);
    size_t size = decode_base64((uint8_t *)words, base64);
    const uint8_t *bytes = (const uint8_t *)words;
    if (normalizer->map.units || size < 4 || words[0] % 4 || words[0] >= size - 4 ||
        bytes[size - 1])
        return RX_FAIL(err, RX_EINPUT, "the normalizer's precompiled_charsmap is damaged");
    normalizer->map =
        (rx_character_map){words + 1, bytes + 4 + words[0], words[0] / 4, size - 4 - words[0]};
    return add_step(normalizer, RX_MAP_CHARACTERS, err);
}

/* Whether a step only trims or shortens runs of spaces, which Unigram's splitting does anyway. */
static bool tidies_spaces(const rx_value *step)
{
    return text_is(step, "type", "Strip") ||
           (text_is(step, "type", "Replace") &&
            text_is(rx_member(step, "pattern"), "Regex", " {2,}") &&
            (text_is(step, "content", " ") || text_is(step, "content", "\u2581")));
}

static rx_status read_normalizer(rx_tokenizer_source *source, const rx_value *part,
                                 const rx_value *config, rx_arena *arena, rx_error *err)
{
    static const char *const names[RX_NORMALIZER_STEPS] = {[RX_DROP_MARKS] = "StripAccents",
                                                           [RX_LOWER_CASE] = "Lowercase",
                                                           [RX_NFC] = "NFC",
                                                           [RX_NFD] = "NFD",
                                                           [RX_NFKC] = "NFKC",
                                                           [RX_NFKD] = "NFKD"};
    const rx_value *step;
    for (size_t i = 0; (step = step_of(part, "normalizers", i)); i++) {
        rx_normalizer_step named = RX_NO_STEP;
        for (rx_normalizer_step s = 0; s < RX_NORMALIZER_STEPS; s++)
            if (names[s] && text_is(step, "type", names[s])) named = s;
        if (named)
            RX_TRY(add_step(&source->normalizer, named, err));
        else if (text_is(step, "type", "BertNormalizer"))
            RX_TRY(rx_source_bert_steps(source, step, config, err));
        else if (text_is(step, "type", "Precompiled"))
            RX_TRY(read_character_map(&source->normalizer, text_of(step, "precompiled_charsmap"),
                                      arena, err));
        else if (source->model != RX_UNIGRAM || !tidies_spaces(step))
            return unsupported("normalizer", step, err);
    }
    return RX_OK;
}

/* Each model comes with its own way of splitting, so this checks that the file asks for that. */
static rx_status read_pre_tokenizer(rx_tokenizer_source *source, const rx_value *part,
                                    rx_error *err)
{
    size_t at = source->model != RX_BYTE_BPE &&
                text_is(step_of(part, "pretokenizers", 0), "type", "WhitespaceSplit");
    const rx_value *step = step_of(part, "pretokenizers", at);
    bool fits = text_is(step, "type", "BertPreTokenizer");
    if (source->model == RX_BYTE_BPE) {
        fits = text_is(step, "type", "ByteLevel") && flag_of(step, "use_regex", true);
        source->space_after_added = flag_of(step, "add_prefix_space", true);
    } else if (source->model == RX_UNIGRAM) {
        fits = text_is(step, "type", "Metaspace") && text_is(step, "replacement", "\u2581") &&
               flag_of(step, "split", true);
        source->space_after_added = rx_member(step, "prepend_scheme")
                                        ? text_is(step, "prepend_scheme", "always")
                                        : flag_of(step, "add_prefix_space", true);
    }
    const rx_value *extra = step_of(part, "pretokenizers", at + 1);
    return fits && !extra ? RX_OK
                          : unsupported("pre_tokenizer",
                                        fits   ? extra
                                        : step ? step
                                               : part,
                                        err);
}

static rx_status read_post_processor(rx_tokenizer_source *source, const rx_value *part,
                                     rx_arena *arena, rx_error *err)
{
    const rx_value *step;
    for (size_t i = 0; (step = step_of(part, "processors", i)); i++) {
        if (text_is(step, "type", "ByteLevel")) continue; /* it changes only offsets */
        const rx_value *single = rx_member(step, "single");
        const rx_value *first = rx_item(rx_member(step, "cls"), 0);
        const rx_value *last = rx_item(rx_member(step, "sep"), 0);
        if (rx_length(single) == 3) {
            first = rx_member(rx_member(rx_item(single, 0), "SpecialToken"), "id");
            last = rx_member(rx_member(rx_item(single, 2), "SpecialToken"), "id");
        }
        if (rx_length(single) == 1) continue; /* the text alone, so the usual names apply */
        if (!first || !last) return unsupported("post_processor", step, err);
        source->first = rx_value_word(first, arena);
        source->last = rx_value_word(last, arena);
    }
    return RX_OK;
}

static rx_status read_piece(rx_word *out, const rx_value *text, const rx_value *id, rx_error *err)
{
    int64_t number;
    if (!rx_is(text, RX_STRING)) return RX_FAIL(err, RX_EINPUT, "a piece is not a string");
    *out = rx_slice(text->text, text->size);
    if (!rx_value_integer(&number, id) || number < 0 || number >= RX_MOST_PIECE_IDS)
        return RX_FAIL(err, RX_EINPUT, "the id of '%.*s' is not a whole number from 0 to %d",
                       rx_shown(*out), out->text, RX_MOST_PIECE_IDS - 1);
    out->id = (uint32_t)number;
    return RX_OK;
}

rx_status rx_source_vocabulary(rx_tokenizer_source *source, const rx_value *ids, rx_arena *arena,
                               rx_error *err)
{
    source->n_pieces = rx_is(ids, RX_OBJECT) ? ids->size / 2 : 0;
    source->pieces = RX_TAKE(arena, rx_word, source->n_pieces);
    for (size_t i = 0; i < source->n_pieces; i++)
        RX_TRY(read_piece(&source->pieces[i], &ids->items[2 * i], &ids->items[2 * i + 1], err));
    return RX_OK;
}

rx_status rx_source_added_token(rx_source_token *out, const rx_value *token, const rx_value *id,
                                rx_error *err)
{
    bool special = flag_of(token, "special", false);
    *out = (rx_source_token){.special = special,
                             .normalized = flag_of(token, "normalized", !special),
                             .whole_word = flag_of(token, "single_word", false),
                             .strip_left = flag_of(token, "lstrip", false),
                             .strip_right = flag_of(token, "rstrip", false)};
    return read_piece(&out->text, rx_is(token, RX_OBJECT) ? rx_member(token, "content") : token, id,
                      err);
}

rx_status rx_source_merge_line(rx_source_merge *out, rx_word line, rx_error *err)
{
    const char *space = line.size ? memchr(line.text, ' ', line.size) : NULL;
    if (!space)
        return RX_FAIL(err, RX_EINPUT, "the merge '%.*s' is not two pieces", rx_shown(line),
                       line.text);
    size_t left = (size_t)(space - line.text);
    *out = (rx_source_merge){rx_slice(line.text, left), rx_slice(space + 1, line.size - left - 1)};
    return RX_OK;
}

static rx_status read_wordpiece(rx_tokenizer_source *source, const rx_value *model, rx_arena *arena,
                                rx_error *err)
{
    int64_t most;
    if (!rx_value_integer(&most, rx_member(model, "max_input_chars_per_word"))) most = 100;
    source->most_characters = (uint32_t)rx_min((size_t)most, UINT32_MAX);
    const char *prefix = text_of(model, "continuing_subword_prefix");
    source->continuation = rx_word_of(prefix ? prefix : "##");
    return rx_source_vocabulary(source, rx_member(model, "vocab"), arena, err);
}

static rx_status read_bpe(rx_tokenizer_source *source, const rx_value *model, rx_arena *arena,
                          rx_error *err)
{
    static const char *const absent[] = {"continuing_subword_prefix", "end_of_word_suffix",
                                         "ignore_merges"};
    for (size_t i = 0; i < RX_COUNT(absent); i++) {
        const rx_value *setting = rx_member(model, absent[i]);
        if (setting && setting->size)
            return RX_FAIL(err, RX_EINPUT, "BPE with %s is not supported", absent[i]);
    }
    const rx_value *merges = rx_member(model, "merges");
    if (!rx_is(merges, RX_LIST)) return RX_FAIL(err, RX_EINPUT, "the merges are missing");
    source->n_merges = merges->size;
    source->merges = RX_TAKE(arena, rx_source_merge, source->n_merges);
    for (size_t i = 0; i < source->n_merges; i++) {
        const rx_value *merge = &merges->items[i], *left = rx_item(merge, 0),
                       *right = rx_item(merge, 1);
        if (rx_is(left, RX_STRING) && rx_is(right, RX_STRING))
            source->merges[i] =
                (rx_source_merge){rx_value_word(left, arena), rx_value_word(right, arena)};
        else
            RX_TRY(rx_source_merge_line(
                &source->merges[i], rx_word_of(rx_is(merge, RX_STRING) ? merge->text : ""), err));
    }
    return rx_source_vocabulary(source, rx_member(model, "vocab"), arena, err);
}

static rx_status read_unigram(rx_tokenizer_source *source, const rx_value *model, rx_arena *arena,
                              rx_error *err)
{
    if (flag_of(model, "byte_fallback", false))
        return RX_FAIL(err, RX_EINPUT, "Unigram with byte_fallback is not supported");
    const rx_value *vocabulary = rx_member(model, "vocab");
    source->n_pieces = rx_length(vocabulary);
    source->pieces = RX_TAKE(arena, rx_word, source->n_pieces);
    source->scores = RX_TAKE(arena, double, source->n_pieces);
    for (uint32_t id = 0; id < source->n_pieces; id++) {
        const rx_value *text = rx_item(&vocabulary->items[id], 0);
        const rx_value *score = rx_item(&vocabulary->items[id], 1);
        if (!rx_is(text, RX_STRING) || !rx_is(score, RX_NUMBER))
            return RX_FAIL(err, RX_EINPUT, "piece %u is not a string and its score", id);
        source->pieces[id] = (rx_word){text->text, text->size, id};
        source->scores[id] = strtod(rx_value_word(score, arena).text, NULL);
    }
    int64_t unknown;
    if (rx_value_integer(&unknown, rx_member(model, "unk_id")) &&
        (size_t)unknown < source->n_pieces)
        source->unknown = source->pieces[unknown];
    return RX_OK;
}

static rx_status read_model(rx_tokenizer_source *source, const rx_value *model, rx_arena *arena,
                            rx_error *err)
{
    static const struct {
        const char *type, *own_key; /* older files name no type */
        rx_status (*read)(rx_tokenizer_source *, const rx_value *, rx_arena *, rx_error *);
    } models[RX_PIECE_MODELS] = {
        [RX_WORDPIECE] = {"WordPiece", "max_input_chars_per_word", read_wordpiece},
        [RX_BYTE_BPE] = {"BPE", "merges", read_bpe},
        [RX_UNIGRAM] = {"Unigram", "unk_id", read_unigram},
    };
    source->unknown = rx_word_of(text_of(model, "unk_token"));
    for (source->model = 0; source->model < RX_PIECE_MODELS; source->model++)
        if (rx_member(model, "type") ? text_is(model, "type", models[source->model].type)
                                     : rx_member(model, models[source->model].own_key) != NULL)
            return models[source->model].read(source, model, arena, err);
    return unsupported("model", model, err);
}

rx_status rx_source_from_json(rx_tokenizer_source *out, const rx_value *json,
                              const rx_value *config, rx_arena *arena, rx_error *err)
{
    *out = (rx_tokenizer_source){0};
    RX_TRY(read_model(out, rx_member(json, "model"), arena, err));
    RX_TRY(read_pre_tokenizer(out, rx_member(json, "pre_tokenizer"), err));
    RX_TRY(read_normalizer(out, rx_member(json, "normalizer"), config, arena, err));
    RX_TRY(read_post_processor(out, rx_member(json, "post_processor"), arena, err));
    const rx_value *added = rx_member(json, "added_tokens");
    out->n_added = rx_length(added);
    out->added = RX_TAKE(arena, rx_source_token, out->n_added);
    for (size_t i = 0; i < out->n_added; i++)
        RX_TRY(rx_source_added_token(&out->added[i], &added->items[i],
                                     rx_member(&added->items[i], "id"), err));
    return RX_OK;
}
