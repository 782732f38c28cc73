#include "shards/store/codec.h"

#include "base/guard.h"
#include "shards/corpus/raw_record.h"

#include <instance.pb-c.h>

typedef struct {
    rx_packed_sentence *out;
    const rx_sentence *sentence;
    rx_arena *arena;
} packing;

static rx_bytes pack_message(const ProtobufCMessage *message, rx_arena *arena)
{
    uint8_t *bytes = RX_TAKE(arena, uint8_t, protobuf_c_message_get_packed_size(message));
    return (rx_bytes){bytes, protobuf_c_message_pack(message, bytes)};
}

static size_t encode_words(uint32_t **out, const rx_word *words, size_t n, rx_arena *arena)
{
    if (!words) return 0;
    *out = RX_TAKE(arena, uint32_t, n);
    for (size_t i = 0; i < n; i++) (*out)[i] = words[i].id;
    return n;
}

static Relix__Pair *encode_pair(const rx_pair *pair, rx_arena *arena)
{
    Relix__Pair *out = RX_TAKE(arena, Relix__Pair, 1);
    relix__pair__init(out);
    out->head = pair->head;
    out->tail = pair->tail;
    out->n_labels = pair->n_labels;
    out->labels = RX_TAKE(arena, uint32_t, pair->n_labels);
    for (size_t i = 0; i < pair->n_labels; i++)
        out->labels[i] = rx_directed(pair->labels[i].name.id, pair->labels[i].reversed);
    return out;
}

static rx_bytes pack_sentence(const rx_sentence *s, rx_arena *arena)
{
    Relix__Sentence out = RELIX__SENTENCE__INIT;
    out.n_tokens = encode_words(&out.tokens, s->tokens, s->n_tokens, arena);
    out.n_pos = encode_words(&out.pos, s->pos, s->n_tokens, arena);
    out.n_ner = encode_words(&out.ner, s->ner, s->n_tokens, arena);
    out.n_heads = s->heads ? s->n_tokens : 0;
    out.heads = s->heads;
    out.all_pairs = s->all_pairs;
    out.by_name = s->by_name;
    out.context = (ProtobufCBinaryData){s->n_tokens * s->context_size * sizeof *s->context,
                                        (uint8_t *)s->context};
    out.mentions = RX_TAKE(arena, Relix__Mention *, s->n_mentions);
    for (const rx_mention *m = s->mentions; out.n_mentions < s->n_mentions; m++) {
        Relix__Mention *mention = out.mentions[out.n_mentions++] =
            RX_TAKE(arena, Relix__Mention, 1);
        relix__mention__init(mention);
        mention->begin = m->tokens.begin;
        mention->end = m->tokens.end;
        mention->type = m->type.text ? m->type.id + 1 : 0;
    }
    out.n_pairs = s->n_pairs;
    out.pairs = RX_TAKE(arena, Relix__Pair *, s->n_pairs);
    for (size_t i = 0; i < s->n_pairs; i++) out.pairs[i] = encode_pair(&s->pairs[i], arena);
    return pack_message(&out.base, arena);
}

static char *or_empty(const char *text)
{
    return (char *)(text ? text : protobuf_c_empty_string);
}

static rx_bytes pack_origin(const rx_sentence *s, rx_arena *arena)
{
    Relix__Origin out = RELIX__ORIGIN__INIT;
    out.number = s->number;
    out.id = or_empty(s->id.text);
    out.text = or_empty(s->text.text);
    out.error = or_empty(s->error);
    out.scope = or_empty(s->scope.text);
    out.unplaced = s->unplaced;
    out.mentions = RX_TAKE(arena, Relix__MentionOrigin *, s->n_mentions);
    for (const rx_mention *m = s->mentions; out.n_mentions < s->n_mentions; m++) {
        Relix__MentionOrigin *mention = RX_TAKE(arena, Relix__MentionOrigin, 1);
        relix__mention_origin__init(mention);
        mention->name = or_empty(m->name.text);
        mention->entity = or_empty(m->entity.text);
        mention->begin = m->given.begin;
        mention->end = m->given.end;
        out.mentions[out.n_mentions++] = mention;
    }
    return pack_message(&out.base, arena);
}

static rx_status pack(void *context, rx_error *err)
{
    (void)err;
    packing *p = context;
    p->out->sentence = pack_sentence(p->sentence, p->arena);
    p->out->origin = pack_origin(p->sentence, p->arena);
    return RX_OK;
}

rx_status rx_sentence_pack(rx_packed_sentence *out, const rx_sentence *sentence, rx_arena *arena,
                           rx_error *err)
{
    return rx_guard(arena, pack, &(packing){out, sentence, arena}, err);
}

typedef struct {
    rx_sentence *out;
    const Relix__Sentence *sentence;
    const Relix__Origin *origin; /* or NULL */
    const rx_codebook *codes;
    rx_arena *arena;
    bool sound; /* so far */
} decoding;

static rx_word decode_word(decoding *d, rx_table_kind table, uint32_t code)
{
    if (code < d->codes->by_code[table].count) return d->codes->by_code[table].at[code];
    d->sound = false;
    return rx_word_of(NULL);
}

static rx_word *decode_words(decoding *d, rx_table_kind table, const uint32_t *codes, size_t n)
{
    if (!n) return NULL;
    d->sound &= n == d->out->n_tokens;
    rx_word *words = RX_TAKE(d->arena, rx_word, n);
    for (size_t i = 0; i < n; i++) words[i] = decode_word(d, table, codes[i]);
    return words;
}

static rx_word optional(const char *text)
{
    return rx_word_of(*text ? text : NULL);
}

static rx_mention decode_mention(decoding *d, size_t i)
{
    const Relix__Mention *m = d->sentence->mentions[i];
    rx_word none = rx_word_of(NULL);
    rx_mention out = {{m->begin, m->end}, {m->begin, m->end}, none, none, none, 1};
    d->sound &= d->out->error || (m->begin < m->end && m->end <= d->out->n_tokens);
    if (m->type) out.type = decode_word(d, RX_TAGS, m->type - 1);
    if (d->origin) {
        const Relix__MentionOrigin *origin = d->origin->mentions[i];
        out.given = (rx_span){origin->begin, origin->end};
        out.name = optional(origin->name);
        out.entity = optional(origin->entity);
    }
    return out;
}

static rx_pair decode_pair(decoding *d, const Relix__Pair *p)
{
    rx_pair out = {p->head, p->tail, p->n_labels, RX_TAKE(d->arena, rx_label, p->n_labels)};
    d->sound &= p->head < d->out->n_mentions && p->tail < d->out->n_mentions;
    for (size_t i = 0; i < p->n_labels; i++)
        out.labels[i] = (rx_label){decode_word(d, RX_LABELS, rx_directed_id(p->labels[i])),
                                   rx_directed_reversed(p->labels[i])};
    return out;
}

static rx_status decode(void *context, rx_error *err)
{
    (void)err;
    decoding *d = context;
    const Relix__Sentence *in = d->sentence;
    rx_sentence *s = d->out;
    *s = (rx_sentence){.id = rx_word_of(NULL),
                       .text = rx_word_of(NULL),
                       .n_tokens = in->n_tokens,
                       .n_mentions = in->n_mentions,
                       .n_pairs = in->n_pairs,
                       .all_pairs = in->all_pairs,
                       .by_name = in->by_name,
                       .labelled = true};
    if (d->origin) {
        s->number = d->origin->number;
        s->id = optional(d->origin->id);
        s->text = optional(d->origin->text);
        s->error = optional(d->origin->error).text;
        s->scope = optional(d->origin->scope);
        s->unplaced = d->origin->unplaced;
    }
    d->sound =
        (!d->origin || d->origin->n_mentions == s->n_mentions) && s->n_tokens <= RX_MOST_TOKENS &&
        (s->error || (s->n_tokens && s->n_mentions <= RX_MOST_MENTIONS)) &&
        (!in->n_heads || (in->n_heads == s->n_tokens && !rx_check_heads(in->heads, in->n_heads)));
    if (!d->sound) return RX_OK;
    s->tokens = decode_words(d, RX_WORDS, in->tokens, in->n_tokens);
    s->pos = decode_words(d, RX_TAGS, in->pos, in->n_pos);
    s->ner = decode_words(d, RX_TAGS, in->ner, in->n_ner);
    s->heads = in->n_heads ? in->heads : NULL;
    s->context = (const void *)in->context.data;
    s->context_size = in->context.len / sizeof *s->context / rx_max(s->n_tokens, 1);
    s->mentions = RX_TAKE(d->arena, rx_mention, s->n_mentions);
    for (size_t i = 0; i < s->n_mentions; i++) s->mentions[i] = decode_mention(d, i);
    s->pairs = RX_TAKE(d->arena, rx_pair, s->n_pairs);
    for (size_t i = 0; i < s->n_pairs; i++) s->pairs[i] = decode_pair(d, in->pairs[i]);
    return RX_OK;
}

rx_status rx_sentence_unpack(rx_sentence *out, rx_packed_sentence packed, const rx_codebook *codes,
                             const rx_shard *shard, rx_arena *arena, rx_error *err)
{
    ProtobufCMessage *sentence, *origin = NULL;
    RX_TRY(rx_message_unpack(&sentence, &relix__sentence__descriptor, packed.sentence, arena, err));
    if (packed.origin.data)
        RX_TRY(rx_message_unpack(&origin, &relix__origin__descriptor, packed.origin, arena, err));
    decoding d = {out, (Relix__Sentence *)sentence, (Relix__Origin *)origin, codes, arena, false};
    if (sentence && (origin || !packed.origin.data)) RX_TRY(rx_guard(arena, decode, &d, err));
    return d.sound ? RX_OK : RX_DAMAGED(err, shard, "a sentence does not decode");
}
