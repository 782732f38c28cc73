#include "shards/kg/triples.h"

#include <stdlib.h>

int rx_triple_order(const void *a, const void *b)
{
    const rx_triple *x = a, *y = b;
    if (x->head != y->head) return x->head < y->head ? -1 : 1;
    if (x->relation != y->relation) return x->relation < y->relation ? -1 : 1;
    return (x->tail > y->tail) - (x->tail < y->tail);
}

void rx_triples_settle(rx_triples *t, rx_split split)
{
    rx_triple *at = t->splits[split].at;
    size_t kept = 0;
    if (!at) return;
    qsort(at, t->splits[split].count, sizeof *at, rx_triple_order);
    for (size_t i = 0; i < t->splits[split].count; i++)
        if (!kept || rx_triple_order(&at[kept - 1], &at[i])) at[kept++] = at[i];
    t->splits[split].count = kept;
}

rx_status rx_triples_add(rx_triples *t, rx_split split, const rx_word names[3], rx_error *err)
{
    uint32_t ids[3];
    rx_table_prefetch(&t->entities, (rx_word[]){names[0], names[2]}, 2);
    for (int i = 0; i < 3; i++) {
        rx_table *table = i == 1 ? &t->relations : &t->entities;
        if (split == RX_TRAIN) {
            RX_TRY(rx_table_add(table, &ids[i], names[i].text, names[i].size, err));
        } else if ((ids[i] = rx_table_find(table, names[i].text, names[i].size)) == RX_NO_ID) {
            t->skipped[split]++;
            return RX_OK;
        }
    }
    return RX_PUSH(t->splits[split], err, (rx_triple){ids[0], ids[1], ids[2]});
}

typedef struct {
    rx_triples *triples;
    rx_split split;
    bool has_negative;
} collector;

static rx_status collect(void *context, const rx_sentence *s, rx_error *err)
{
    const collector *c = context;
    for (const rx_pair *p = s->pairs; p < s->pairs + s->n_pairs; p++)
        for (const rx_label *l = p->labels; l < p->labels + p->n_labels; l++) {
            const rx_mention *h = &s->mentions[l->reversed ? p->tail : p->head];
            const rx_mention *t = &s->mentions[l->reversed ? p->head : p->tail];
            rx_word names[] = {h->entity.text ? h->entity : h->name, l->name,
                               t->entity.text ? t->entity : t->name};
            if (names[0].text && names[2].text && l->name.id >= c->has_negative)
                RX_TRY(rx_triples_add(c->triples, c->split, names, err));
        }
    return RX_OK;
}

rx_status rx_triples_read_dataset(rx_triples *t, const rx_dataset *data, rx_error *err)
{
    for (rx_split split = RX_TRAIN; split < RX_SPLITS; split++) {
        collector c = {t, split, rx_dataset_about(data)->has_negative};
        RX_TRY(rx_dataset_each(data, split, false, collect, &c, err));
        rx_triples_settle(t, split);
    }
    return RX_OK;
}

void rx_triples_free(rx_triples *t)
{
    rx_table_free(&t->entities);
    rx_table_free(&t->relations);
    for (int split = 0; split < RX_SPLITS; split++) free(t->splits[split].at);
}
