#include "launch/commands/demo_corpus.h"

#include <inttypes.h>
#include <stdlib.h>

enum { PERSON, CITY, COMPANY };
static const char *const type_names[] = {"PERSON", "CITY", "ORGANIZATION"};

enum {
    WORDINGS = 5,
    MOST_CLAUSES = 3,
    MOST_WORDS = 16,
    MOST_TOKENS = MOST_CLAUSES * (MOST_WORDS + 8)
};

/* A clause is word/tag/head for each word, with H and T for the entities. */
typedef struct {
    const char *label;
    int head, tail;
    const char *wordings[WORDINGS];
} relation;

/* The negative rows come first, one for each pair of types. */
enum { NEGATIVES = 3 };
static const relation relations[] = {
    {"NA",
     PERSON,
     CITY,
     {"H/NNP/2 visited/VBD/0 T/NNP/2", "H/NNP/3 was/VBD/3 seen/VBN/0 in/IN/5 T/NNP/3",
      "H/NNP/4 has/VBZ/4 never/RB/4 lived/VBN/0 in/IN/6 T/NNP/4",
      "H/NNP/2 wrote/VBD/0 a/DT/4 book/NN/2 about/IN/6 T/NNP/4",
      "T/NNP/2 welcomed/VBD/0 H/NNP/2 for/IN/6 a/DT/6 day/NN/2"}},
    {"NA",
     PERSON,
     COMPANY,
     {"H/NNP/2 sued/VBD/0 T/NNP/2", "H/NNP/2 refused/VBD/0 to/TO/4 work/VB/2 for/IN/6 T/NNP/4",
      "H/NNP/2 is/VBZ/0 a/DT/4 customer/NN/2 of/IN/6 T/NNP/4",
      "T/NNP/3 was/VBD/3 praised/VBN/0 by/IN/5 H/NNP/3",
      "H/NNP/2 wrote/VBD/0 a/DT/4 book/NN/2 about/IN/6 T/NNP/4"}},
    {"NA",
     COMPANY,
     CITY,
     {"H/NNP/2 ships/VBZ/0 to/IN/4 T/NNP/2",
      "H/NNP/2 has/VBZ/0 no/DT/4 offices/NNS/2 in/IN/6 T/NNP/2", "T/NNP/2 fined/VBD/0 H/NNP/2",
      "H/NNP/3 is/VBZ/3 unknown/JJ/0 in/IN/5 T/NNP/3", "H/NNP/2 advertises/VBZ/0 in/IN/4 T/NNP/2"}},
    {"born_in",
     PERSON,
     CITY,
     {"H/NNP/3 was/VBD/3 born/VBN/0 in/IN/5 T/NNP/3",
      "H/NNP/2 is/VBZ/0 a/DT/4 native/NN/2 of/IN/6 T/NNP/4",
      "T/NNP/2 is/VBZ/0 the/DT/4 birthplace/NN/2 of/IN/6 H/NNP/4",
      "H/NNP/2 came/VBD/0 into/IN/5 the/DT/5 world/NN/2 in/IN/7 T/NNP/2",
      "in/IN/2 T/NNP/6 ,/,/6 H/NNP/6 was/VBD/6 born/VBN/0"}},
    {"lives_in",
     PERSON,
     CITY,
     {"H/NNP/2 lives/VBZ/0 in/IN/4 T/NNP/2",
      "H/NNP/2 is/VBZ/0 a/DT/4 resident/NN/2 of/IN/6 T/NNP/4",
      "T/NNP/2 is/VBZ/0 the/DT/4 home/NN/2 of/IN/6 H/NNP/4",
      "H/NNP/4 has/VBZ/4 long/RB/4 lived/VBN/0 in/IN/6 T/NNP/4",
      "H/NNP/2 settled/VBD/0 in/IN/4 T/NNP/2"}},
    {"works_for",
     PERSON,
     COMPANY,
     {"H/NNP/2 works/VBZ/0 for/IN/4 T/NNP/2",
      "H/NNP/2 is/VBZ/0 an/DT/4 engineer/NN/2 at/IN/6 T/NNP/4", "T/NNP/2 employs/VBZ/0 H/NNP/2",
      "H/NNP/3 was/VBD/3 hired/VBN/0 by/IN/5 T/NNP/3",
      "H/NNP/2 agreed/VBD/0 to/TO/4 work/VB/2 for/IN/6 T/NNP/4"}},
    {"founded",
     PERSON,
     COMPANY,
     {"H/NNP/2 founded/VBD/0 T/NNP/2", "T/NNP/3 was/VBD/3 started/VBN/0 by/IN/5 H/NNP/3",
      "H/NNP/2 is/VBZ/0 a/DT/4 founder/NN/2 of/IN/6 T/NNP/4", "H/NNP/2 set/VBD/0 up/RP/2 T/NNP/2",
      "T/NNP/2 is/VBZ/0 the/DT/4 creation/NN/2 of/IN/6 H/NNP/4"}},
    {"based_in",
     COMPANY,
     CITY,
     {"H/NNP/3 is/VBZ/3 based/VBN/0 in/IN/5 T/NNP/3",
      "H/NNP/2 has/VBZ/0 its/PRP$/4 offices/NNS/2 in/IN/6 T/NNP/2",
      "T/NNP/2 is/VBZ/0 the/DT/4 home/NN/2 of/IN/6 H/NNP/4",
      "H/NNP/2 operates/VBZ/0 from/IN/4 T/NNP/2",
      "T/NNP/2 hosts/VBZ/0 the/DT/4 headquarters/NN/2 of/IN/6 H/NNP/4"}},
};

typedef struct {
    rx_demo_corpus *corpus;
    rx_arena *arena;
    rx_sentence s;
    size_t n_clauses;
    rx_mention *clause_mentions; /* a head and a tail for each clause */
    const relation *stated[MOST_CLAUSES];
} writer;

static size_t below(rx_demo_corpus *c, size_t n)
{
    return rx_rng_below(&c->random, n);
}

#define PICK(c, choices) (choices)[below(c, RX_COUNT(choices))]

static rx_demo_entity new_entity(rx_demo_corpus *c, int type)
{
    return (rx_demo_entity){type, ++c->entities};
}

/* Distinct numbers give distinct names: the digits in base 45, with the lowest three mixed. */
static const char *name_of(uint64_t number, rx_arena *arena)
{
    enum { SYLLABLES = 45, SHORT_NAMES = SYLLABLES * SYLLABLES * SYLLABLES };
    uint64_t digits = number / SHORT_NAMES * SHORT_NAMES + number * 40507 % SHORT_NAMES;
    char name[32];
    size_t size = 0;
    for (; digits || size < 6; digits /= SYLLABLES) {
        name[size] = (size ? "bdklmnrst" : "BDKLMNRST")[digits % 9];
        name[size + 1] = "aeiou"[digits / 9 % 5];
        size += 2;
    }
    return rx_arena_text(arena, name, size);
}

static uint32_t add_token(writer *w, const char *word, const char *tag, const char *type,
                          uint32_t head)
{
    size_t i = w->s.n_tokens++;
    w->s.tokens[i] = rx_word_of(word);
    w->s.pos[i] = rx_word_of(tag);
    w->s.ner[i] = rx_word_of(type);
    w->s.heads[i] = head;
    return (uint32_t)i + 1;
}

static rx_mention add_entity(writer *w, rx_demo_entity e)
{
    static const char *const trades[] = {"Labs", "Motors", "Foods", "Bank", "Press"};
    const char *type = type_names[e.type], *name = name_of(2 * e.number, w->arena);
    uint32_t begin = (uint32_t)w->s.n_tokens, end = add_token(w, name, "NNP", type, begin + 2);
    if (e.type != CITY) {
        const char *second = e.type == PERSON ? name_of(2 * e.number + 1, w->arena)
                                              : trades[e.number % RX_COUNT(trades)];
        end = add_token(w, second, "NNP", type, 0);
        name = rx_arena_printf(w->arena, "%s %s", name, second);
    }
    return (rx_mention){.tokens = {begin, end},
                        .name = rx_word_of(name),
                        .type = rx_word_of(type),
                        .entity = rx_word_of(rx_arena_printf(w->arena, "E%" PRIu64, e.number))};
}

/* Returns the clause's root, counted from 1. */
static uint32_t add_clause(writer *w, rx_mention out[2], const relation *r, rx_demo_entity head,
                           rx_demo_entity tail)
{
    static const char *const asides[] = {"reportedly", "apparently", "indeed", "too", "however"};
    const char *wording = PICK(w->corpus, r->wordings);
    char *rest = rx_arena_text(w->arena, wording, strlen(wording));
    uint32_t token_of[MOST_WORDS + 1] = {0}, head_of[MOST_WORDS + 1], root = 0, n = 0;
    while (rest) {
        const char *word = strsep(&rest, "/"), *tag = strsep(&rest, "/");
        head_of[++n] = (uint32_t)strtoul(strsep(&rest, " "), NULL, 10);
        if (*word == 'H' || *word == 'T')
            out[*word == 'T'] = add_entity(w, *word == 'T' ? tail : head);
        else
            add_token(w, word, tag, "O", 0);
        token_of[n] = (uint32_t)w->s.n_tokens;
        if (!head_of[n]) root = token_of[n];
    }
    for (uint32_t i = 1; i <= n; i++) w->s.heads[token_of[i] - 1] = token_of[head_of[i]];
    if (!below(w->corpus, 4)) add_token(w, PICK(w->corpus, asides), "RB", "O", root);
    return root;
}

/* A relation, negative or not, in which an entity of this type can be the head or the tail. */
static const relation *relation_with(rx_demo_corpus *c, int type, bool as_tail)
{
    for (;;) {
        const relation *r = &PICK(c, relations);
        if ((as_tail ? r->tail : r->head) == type) return r;
    }
}

static void next_bag(rx_demo_corpus *c)
{
    static const size_t sizes[] = {1, 1, 1, 1, 1, 2, 2, 3, 4, 6};
    c->relation = below(c, RX_COUNT(relations));
    c->size = PICK(c, sizes);
    c->written = 0;
    c->head = new_entity(c, relations[c->relation].head);
    c->tail = new_entity(c, relations[c->relation].tail);
}

/* The pair shares one clause, or for half the negative sentences has its two entities apart. */
static void add_clauses(writer *w, const relation *stated)
{
    static const char *const joiners[] = {"and", "but", "while", "whereas"};
    rx_demo_corpus *c = w->corpus;
    bool apart = stated < relations + NEGATIVES && below(c, 2);
    size_t n = apart ? 2 + below(c, MOST_CLAUSES - 1) : 1 + below(c, MOST_CLAUSES);
    size_t with_head = below(c, n),
           with_tail = apart ? (with_head + 1 + below(c, n - 1)) % n : with_head;
    uint32_t first_root = 0;
    for (size_t i = 0; i < n; i++) {
        const relation *r = i == with_head && i == with_tail ? stated
                            : i == with_head                 ? relation_with(c, c->head.type, false)
                            : i == with_tail                 ? relation_with(c, c->tail.type, true)
                                                             : &PICK(c, relations);
        rx_demo_entity head = i == with_head ? c->head : new_entity(c, r->head);
        rx_demo_entity tail = i == with_tail ? c->tail : new_entity(c, r->tail);
        uint32_t joiner = i ? add_token(w, PICK(c, joiners), "CC", "O", 0) : 0;
        rx_mention *mentions = w->clause_mentions + 2 * w->n_clauses;
        w->stated[w->n_clauses++] = r;
        uint32_t root = add_clause(w, mentions, r, head, tail);
        if (i == with_head) w->s.mentions[0] = mentions[0];
        if (i == with_tail) w->s.mentions[1] = mentions[1];
        if (joiner) w->s.heads[joiner - 1] = root;
        w->s.heads[root - 1] = first_root;
        if (!i) first_root = root;
    }
    add_token(w, ".", ".", "O", first_root);
}

static void add_text(writer *w)
{
    rx_sentence *s = &w->s;
    char *text = RX_TAKE(w->arena, char, (size_t)MOST_TOKENS * 32), *end = text;
    for (uint32_t i = 0; i < s->n_tokens; i++) {
        if (i && !strchr(".,", *s->tokens[i].text)) *end++ = ' ';
        for (rx_mention *m = s->mentions; m < s->mentions + s->n_mentions; m++)
            if (m->tokens.begin == i)
                m->given = (rx_span){(uint32_t)(end - text), (uint32_t)(end - text) + m->name.size};
        end = stpcpy(end, s->tokens[i].text);
    }
    s->text = (rx_word){text, (uint32_t)(end - text), RX_NO_ID};
}

/* Gives the sentence all its mentions, and a pair for each relation that it states. */
static void list_clauses(writer *w)
{
    rx_sentence *s = &w->s;
    s->mentions = w->clause_mentions;
    s->n_mentions = 2 * w->n_clauses;
    s->pairs = RX_TAKE(w->arena, rx_pair, w->n_clauses);
    s->n_pairs = 0;
    for (uint32_t i = 0; i < w->n_clauses; i++) {
        if (w->stated[i] < relations + NEGATIVES) continue;
        rx_label *label = RX_TAKE(w->arena, rx_label, 1);
        *label = (rx_label){rx_word_of(w->stated[i]->label), false};
        s->pairs[s->n_pairs++] = (rx_pair){2 * i, 2 * i + 1, 1, label};
    }
    if (rx_word_equal(*s->tokens, rx_word_of("in"))) *s->tokens = rx_word_of("In");
}

rx_sentence rx_demo_sentence(rx_demo_corpus *c, rx_demo_style style, rx_arena *arena)
{
    if (c->written == c->size) next_bag(c);
    const relation *truth = &relations[c->relation], *stated = truth;
    if (c->written++ && style == RX_NOISY_PAIR && !below(c, 5))
        for (stated = relations; stated->head != truth->head || stated->tail != truth->tail;)
            stated++;

    writer w = {c,
                arena,
                {.n_mentions = 2, .n_pairs = 1, .labelled = true},
                .clause_mentions = RX_TAKE(arena, rx_mention, (size_t)2 * MOST_CLAUSES)};
    w.s.tokens = RX_TAKE(arena, rx_word, MOST_TOKENS);
    w.s.pos = RX_TAKE(arena, rx_word, MOST_TOKENS);
    w.s.ner = RX_TAKE(arena, rx_word, MOST_TOKENS);
    w.s.heads = RX_TAKE(arena, uint32_t, MOST_TOKENS);
    w.s.mentions = memset(RX_TAKE(arena, rx_mention, 2), 0, 2 * sizeof(rx_mention));
    w.s.pairs = RX_TAKE(arena, rx_pair, 1);
    *w.s.pairs = (rx_pair){0, 1, 1, RX_TAKE(arena, rx_label, 1)};
    *w.s.pairs->labels = (rx_label){rx_word_of(truth->label), false};
    add_clauses(&w, stated);
    if (style == RX_ALL_MENTIONS) list_clauses(&w);
    add_text(&w);
    return w.s;
}
