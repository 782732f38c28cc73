/* One sort brings together first the copies of each sentence, and then the sentences of each bag.
 * The groups that share a sentence become nodes of a union-find forest. */
#include "shards/store/grouping.h"

#include "shards/io/sorter.h"

#include <stdlib.h>
#include <xxhash.h>

/* Hashes have 63 bits. This one puts the items by group after those by sentence. */
#define BY_GROUP (1ULL << 63)

enum { SORT_MEMORY = 8 << 20, SPLIT_BITS = 2 };

static uint64_t hash_word(rx_word word)
{
    return XXH3_64bits(word.text, word.size);
}

/* Sets starts[i] to the number of hashed bytes before token i. */
static uint64_t hash_text(uint32_t *starts, const rx_sentence *s)
{
    enum { BLOCK = 1024 };
    uint8_t block[BLOCK];
    uint64_t hash = 0;
    uint32_t blocks = 0, used = 0;
    for (size_t i = 0; i < s->n_tokens; i++) {
        starts[i] = blocks * BLOCK + used;
        const uint8_t *c = (const uint8_t *)s->tokens[i].text;
        for (const uint8_t *end = c + s->tokens[i].size; c < end; c++) {
            block[used] = *c | (uint8_t)(((uint8_t)(*c - 'A') < 26) << 5);
            used += (*c != ' ') & (*c != '_');
            if (used < BLOCK) continue;
            hash = XXH3_64bits_withSeed(block, BLOCK, hash);
            blocks++;
            used = 0;
        }
    }
    starts[s->n_tokens] = blocks * BLOCK + used;
    return XXH3_64bits_withSeed(block, used, hash);
}

rx_sentence_hashes rx_hash_sentence(const rx_sentence *s)
{
    uint32_t starts[RX_MOST_TOKENS + 1];
    rx_sentence_hashes out = {hash_text(starts, s) >> 1, .examples = (uint32_t)s->n_pairs};
    for (size_t i = 0; !s->error && i < s->n_pairs; i++) {
        const rx_pair *p = &s->pairs[i];
        rx_span head = s->mentions[p->head].tokens, tail = s->mentions[p->tail].tokens;
        uint32_t ends[] = {starts[head.begin], starts[head.end], starts[tail.begin],
                           starts[tail.end]};
        uint64_t spans = XXH3_64bits(ends, sizeof ends);
        out.spans += (uint32_t)spans;
        for (const rx_label *l = p->labels; l < p->labels + p->n_labels; l++)
            out.labels +=
                (uint32_t)XXH3_64bits_withSeed(l->name.text, l->name.size, spans + l->reversed);
    }
    out.group = out.sentence;
    if (s->n_pairs == 1 && rx_has_bag(s, 0))
        out.group = (s->scope.text ? hash_word(s->scope)
                                   : hash_word(s->mentions[s->pairs->head].entity) +
                                         hash_word(s->mentions[s->pairs->tail].entity)) >>
                    1;
    return out;
}

/* Each of these three starts with the hash by which it is sorted. */
typedef struct {
    rx_cluster cluster; /* of its tree, if it is a root */
    size_t parent;
    bool is_in_test; /* the group itself */
} node;

typedef struct {
    uint64_t group, weight;
} copy;

/* A training sentence that is in several groups, or also in dev or test. */
typedef struct {
    uint64_t hash, parts;
    size_t first, end; /* its copies, one for each group */
    unsigned splits;
    bool meets_test;
} shared_sentence;

struct rx_grouping {
    rx_sorter *sorter;
    const rx_sort_item *item; /* the next one to read */
    RX_ARRAY(node) nodes;
    RX_ARRAY(copy) copies;
    RX_ARRAY(shared_sentence) shared;
    RX_ARRAY(rx_cluster *) roots;
    uint64_t largest;
    size_t wanted; /* lone groups still to list */
};

rx_status rx_grouping_create(rx_grouping **out, const char *folder, rx_error *err)
{
    *out = NULL;
    rx_grouping *g = calloc(1, sizeof *g);
    if (!g) return RX_NO_MEMORY(err, "the groups of sentences");
    rx_status s = rx_sorter_create(&g->sorter, folder, SORT_MEMORY, err);
    if (s == RX_OK)
        *out = g;
    else
        free(g);
    return s;
}

rx_status rx_grouping_add(rx_grouping *g, const rx_sentence_hashes *h, rx_split split,
                          rx_error *err)
{
    uint32_t weight = rx_sentence_weight(h);
    uint64_t example = (uint64_t)h->spans << 32 | (uint32_t)(h->labels << SPLIT_BITS) | split;
    rx_sort_item item = {{{h->sentence, example, h->group}}, {{&weight, sizeof weight}}};
    RX_TRY(rx_sorter_add(g->sorter, &item, err));
    item.key = (rx_sort_key){{h->group | BY_GROUP, split}};
    return split != RX_DEV && h->group != h->sentence ? rx_sorter_add(g->sorter, &item, err)
                                                      : RX_OK;
}

static uint32_t weight_of(const rx_sort_item *item)
{
    uint32_t weight;
    memcpy(&weight, item->parts[0].data, sizeof weight);
    return weight;
}

static int by_hash(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void *search(uint64_t hash, void *array, size_t count, size_t size)
{
    return count ? bsearch(&hash, array, count, size, by_hash) : NULL;
}

/* Ends a run of equal items, of which each split had `weights`. */
static void end_run(uint64_t overlap[RX_SPLITS][RX_SPLITS], uint64_t *weights, bool one_for_one)
{
    for (int a = 0; a < RX_SPLITS; a++)
        for (int b = 0; b < RX_SPLITS && weights[a]; b++)
            if (weights[b])
                overlap[a][b] += one_for_one ? rx_min(weights[a], weights[b]) : weights[a];
    memset(weights, 0, RX_SPLITS * sizeof *weights);
}

static rx_status list_lone_group(rx_grouping *g, copy group, bool is_in_test, rx_error *err)
{
    if (!g->wanted && !is_in_test) return RX_OK;
    g->wanted -= g->wanted && group.weight <= g->largest;
    return RX_PUSH(
        g->nodes, err,
        (node){.cluster = {group.group, .weight = group.weight}, .is_in_test = is_in_test});
}

/* Its copies are the last of g->copies. They stay there only if it is shared. */
static rx_status end_sentence(rx_grouping *g, shared_sentence s, rx_error *err)
{
    if (g->copies.count == s.first) return RX_OK;
    copy *copies = g->copies.at;
    qsort(copies + s.first, g->copies.count - s.first, sizeof *copies, by_hash);
    s.end = s.first + 1;
    for (size_t i = s.end; i < g->copies.count; i++)
        if (copies[i].group == copies[s.end - 1].group)
            copies[s.end - 1].weight += copies[i].weight;
        else
            copies[s.end++] = copies[i];
    if (s.end == s.first + 1 && !s.splits) {
        g->copies.count = s.first;
        return copies[s.first].group == s.hash ? list_lone_group(g, copies[s.first], false, err)
                                               : RX_OK;
    }
    g->copies.count = s.end;
    for (const copy *c = copies + s.first; c < copies + s.end; c++) {
        /* A bag is weighed later, with its other sentences. */
        rx_cluster group = {c->group, c->group == s.hash ? c->weight : 0, .is_given = s.splits};
        RX_TRY(RX_PUSH(g->nodes, err, (node){.cluster = group}));
    }
    return RX_PUSH(g->shared, err, s);
}

static rx_status read_sentence(rx_grouping *g, rx_overlap *overlap, rx_error *err)
{
    shared_sentence s = {g->item->key.words[0], .first = g->copies.count};
    uint64_t sentence[RX_SPLITS] = {0}, example[RX_SPLITS] = {0}, identical[RX_SPLITS] = {0};
    for (bool more = true; more;) {
        rx_sort_key key = g->item->key;
        uint32_t weight = weight_of(g->item);
        unsigned split = key.words[1] % (1 << SPLIT_BITS);
        sentence[split] += weight, example[split] += weight, identical[split] += weight;
        if (split != RX_TRAIN)
            s.splits |= 1U << split;
        else if (g->copies.count > s.first &&
                 g->copies.at[g->copies.count - 1].group == key.words[2])
            g->copies.at[g->copies.count - 1].weight += weight;
        else
            RX_TRY(RX_PUSH(g->copies, err, (copy){key.words[2], weight}));

        RX_TRY(rx_sorter_next(g->sorter, &g->item, err));
        more = g->item && g->item->key.words[0] == s.hash;
        uint64_t change = more ? g->item->key.words[1] ^ key.words[1] : UINT64_MAX;
        if (change >> SPLIT_BITS) end_run(overlap->identical, identical, true);
        if (change >> 32) end_run(overlap->example, example, false);
    }
    end_run(overlap->sentence, sentence, false);
    return end_sentence(g, s, err);
}

/* Leaves one node for each group, in order. */
static void merge_nodes(rx_grouping *g)
{
    node *nodes = g->nodes.at;
    if (g->nodes.count) qsort(nodes, g->nodes.count, sizeof *nodes, by_hash);
    size_t count = 0;
    for (size_t i = 0; i < g->nodes.count; i++)
        if (count && nodes[count - 1].cluster.hash == nodes[i].cluster.hash) {
            nodes[count - 1].cluster.weight += nodes[i].cluster.weight;
            nodes[count - 1].cluster.is_given |= nodes[i].cluster.is_given;
        } else {
            nodes[count] = (node){nodes[i].cluster, count, nodes[i].is_in_test};
            count++;
        }
    g->nodes.count = count;
}

static rx_status weigh_bags(rx_grouping *g, rx_error *err)
{
    size_t sorted = g->nodes.count;
    while (g->item) {
        copy group = {g->item->key.words[0] - BY_GROUP, 0};
        bool is_in_test = false;
        while (g->item && g->item->key.words[0] == (group.group | BY_GROUP)) {
            is_in_test = g->item->key.words[1] == RX_TEST;
            group.weight += is_in_test ? 0 : weight_of(g->item);
            RX_TRY(rx_sorter_next(g->sorter, &g->item, err));
        }
        node *known = search(group.group, g->nodes.at, sorted, sizeof *known);
        if (known) {
            known->cluster.weight += group.weight;
            known->is_in_test = is_in_test;
        } else if (group.weight) {
            RX_TRY(list_lone_group(g, group, is_in_test, err));
        }
    }
    return RX_OK;
}

static bool test_has(const rx_grouping *g, uint64_t group)
{
    const node *n = search(group, g->nodes.at, g->nodes.count, sizeof *n);
    return n && n->is_in_test;
}

/* NULL for a group that is not listed. Trees are joined by weight, so they are shallow. */
static node *root_of(const rx_grouping *g, uint64_t group)
{
    node *n = search(group, g->nodes.at, g->nodes.count, sizeof *n);
    while (n && n != &g->nodes.at[n->parent]) n = &g->nodes.at[n->parent];
    return n;
}

static void join(rx_grouping *g, const shared_sentence *s)
{
    for (size_t i = s->first + 1; i < s->end; i++) {
        node *a = root_of(g, g->copies.at[i - 1].group), *b = root_of(g, g->copies.at[i].group);
        if (a == b) continue;
        if (a->cluster.weight + b->cluster.weight > g->largest) {
            a->cluster.is_cut = b->cluster.is_cut = true;
            continue;
        }
        node *root = a->cluster.weight < b->cluster.weight ? b : a, *child = root == a ? b : a;
        child->parent = root->parent;
        root->cluster.weight += child->cluster.weight;
        root->cluster.is_cut |= child->cluster.is_cut;
        root->cluster.is_given |= child->cluster.is_given;
    }
}

rx_status rx_grouping_settle(rx_clusters *clusters, rx_grouping *g, uint64_t largest, size_t wanted,
                             rx_error *err)
{
    *clusters = (rx_clusters){0};
    g->largest = largest;
    g->wanted = wanted;
    RX_TRY(rx_sorter_next(g->sorter, &g->item, err));
    while (g->item && g->item->key.words[0] < BY_GROUP)
        RX_TRY(read_sentence(g, &clusters->overlap, err));
    merge_nodes(g);
    g->wanted = wanted;
    RX_TRY(weigh_bags(g, err));
    merge_nodes(g);
    rx_sorter_destroy(g->sorter);
    g->sorter = NULL;

    for (size_t i = 0; i < g->shared.count; i++) join(g, &g->shared.at[i]);
    /* Which node becomes a root does not depend on its hash, so large clusters come no sooner. */
    for (size_t i = 0; i < g->nodes.count; i++)
        if (g->nodes.at[i].parent == i) RX_TRY(RX_PUSH(g->roots, err, &g->nodes.at[i].cluster));
    clusters->at = g->roots.at;
    clusters->count = g->roots.count;
    return RX_OK;
}

static unsigned part_of(const rx_grouping *g, uint64_t group)
{
    const node *root = root_of(g, group);
    return root ? root->cluster.part : 0;
}

uint64_t rx_grouping_spread(rx_grouping *g)
{
    uint64_t outranked = 0;
    for (size_t i = 0; i < g->shared.count; i++) {
        shared_sentence *s = &g->shared.at[i];
        const copy *first = g->copies.at + s->first, *end = g->copies.at + s->end;
        s->parts = 0;
        for (const copy *c = first; c < end; c++) {
            s->parts |= 1ULL << part_of(g, c->group);
            s->meets_test |= test_has(g, c->group);
        }
        for (const copy *c = first; c < end; c++)
            if (s->parts >> part_of(g, c->group) > 1) outranked += c->weight;
    }
    return outranked;
}

rx_whereabouts rx_grouping_find(const rx_grouping *g, const rx_sentence_hashes *h)
{
    unsigned part = part_of(g, h->group);
    const shared_sentence *s = search(h->sentence, g->shared.at, g->shared.count, sizeof *s);
    if (s) return (rx_whereabouts){part, s->parts, s->splits, s->meets_test};
    return (rx_whereabouts){part, 1ULL << part, 0, test_has(g, h->group)};
}

void rx_grouping_destroy(rx_grouping *g)
{
    if (!g) return;
    rx_sorter_destroy(g->sorter);
    free(g->nodes.at);
    free(g->copies.at);
    free(g->shared.at);
    free(g->roots.at);
    free(g);
}
