/* Turns a sentence into items for the sorter: one, or one for each bag that its pairs are in. */
#include "shards/import/job.h"

#include <xxhash.h>

typedef struct {
    rx_split split;
    rx_item_source source;
    rx_arena *arena;
} destination;

/* `s` has the pairs that this copy stands for, and `stored` those that it holds. */
static rx_status make_item(rx_sort_item *item, const rx_sentence *s, const rx_sentence *stored,
                           uint32_t copy, const destination *to, rx_error *err)
{
    bool in_split = to->split != RX_UNLABELLED;
    rx_item_source *source = RX_TAKE(to->arena, rx_item_source, 1);
    rx_word bag = s->labelled && s->n_pairs == 1 && rx_has_bag(s, 0) ? rx_bag_key(s, 0, to->arena)
                                                                     : rx_word_of("");
    if (!source || !bag.text) return RX_NO_MEMORY(err, "a record");
    *source = to->source;
    source->hashes = rx_hash_sentence(s);
    source->lacking = in_split && !s->error ? (uint8_t)rx_lacking_annotations(s) : 0;
    source->has_only_mentions = in_split && !s->error && !s->labelled;
    source->is_repeat = copy > 0;
    source->is_unplaced = s->unplaced > 0;

    XXH128_hash_t place = {0, in_split ? source->hashes.sentence << 1 : source->file};
    if (bag.size) place = XXH3_128bits(bag.text, bag.size);
    uint64_t rank = rx_item_rank(to->split, s->error, s->number, copy + s->unplaced);
    rx_packed_sentence packed;
    RX_TRY(rx_sentence_pack(&packed, stored, to->arena, err));
    *item = (rx_sort_item){
        {{place.high64, place.low64, rank}},
        {packed.sentence, packed.origin, {bag.text, bag.size}, {source, sizeof *source}}};
    return RX_OK;
}

rx_status rx_import_make_items(rx_sort_item **items, size_t *count, const rx_sentence *s,
                               rx_split split, rx_item_source source, rx_arena *arena,
                               rx_error *err)
{
    destination to = {split, source, arena};
    size_t bagged = 0;
    for (size_t p = 0; s->labelled && p < s->n_pairs; p++) bagged += rx_has_bag(s, p);
    *count = bagged + (bagged < s->n_pairs || !bagged);
    *items = RX_TAKE(arena, rx_sort_item, *count);
    if (!*items) return RX_NO_MEMORY(err, "a record");
    if (*count == 1) return make_item(*items, s, s, 0, &to, err);

    rx_pair *pairs = RX_TAKE(arena, rx_pair, s->n_pairs); /* those with a bag first */
    if (!pairs) return RX_NO_MEMORY(err, "a record");
    for (size_t p = 0, first = 0, last = bagged; p < s->n_pairs; p++)
        pairs[rx_has_bag(s, p) ? first++ : last++] = s->pairs[p];
    to.source.has_copies = true;
    rx_sentence whole = *s, part = *s;
    whole.pairs = pairs;
    for (uint32_t i = 0; i < *count; i++) {
        part.pairs = pairs + i;
        part.n_pairs = i < bagged ? 1 : s->n_pairs - bagged;
        RX_TRY(make_item(*items + i, &part, i ? &part : &whole, i, &to, err));
    }
    return RX_OK;
}
