#include "model/layers/wide.h"

#include "shards/text/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_WORDS = 24,      /* that are read of an entity, or between two */
    MOST_BYTES = 40,      /* of a word */
    MOST_FEATURES = 256,  /* of an example */
    MOST_EXAMPLES = 5000, /* the first of train, whose order is random */
    AROUND = 3,           /* words that are read on either side of the pair */
    STEPS = 300,
};

static const float MOMENTUM = 0.9F;

/* A feature is named by its kind and one or two words, with tabs between. */
typedef struct {
    char name[2 * MOST_BYTES + 8];
    float value;
} feature;

typedef struct {
    feature at[MOST_FEATURES];
    size_t count;
} features;

typedef struct {
    char text[MOST_BYTES + 1];
} form;

/* A word in lower case, and cut to its first `letters`, or if that is negative its last. */
static form form_of(rx_word word, int letters)
{
    char room[RX_LOWER_ROOM];
    rx_word lower = rx_lower(word, room);
    if (lower.text) word = lower;
    size_t size = 0;
    for (int taken = 0; size < word.size && taken < abs(letters); taken++) {
        size_t next = size + 1;
        while (next < word.size &&
               (word.text[letters > 0 ? next : word.size - next] & 0xC0) == 0x80)
            next++;
        if (next > MOST_BYTES) break;
        size = next;
    }
    form out = {{0}};
    if (size) memcpy(out.text, letters > 0 ? word.text : word.text + word.size - size, size);
    return out;
}

static form whole(rx_word word)
{
    return form_of(word, MOST_BYTES);
}

static void add(features *f, const char *kind, form first, form second, float value)
{
    feature *x = &f->at[f->count++];
    stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(x->name, kind), "\t"), first.text), "\t"), second.text);
    x->value = value;
}

static const form none = {{0}};

static void add_entity(features *f, const rx_sentence *s, rx_span span, bool is_tail)
{
    for (uint32_t t = span.begin; t < rx_min(span.end, span.begin + MOST_WORDS); t++) {
        form word = whole(s->tokens[t]);
        add(f, is_tail ? "t" : "h", word, none, 1);
        add(f, "e", word, none, 0.5F);
    }
    add(f, is_tail ? "t-" : "h-", form_of(s->tokens[span.end - 1], -3), none, 0.4F);
}

/* Most of these also say which entity comes first. */
static void add_between(features *f, const rx_sentence *s, rx_span gap, bool tail_first)
{
    size_t count = gap.end > gap.begin ? gap.end - gap.begin : 0;
    float value = 1 / sqrtf(sqrtf((float)rx_max(count, 1)));
    form last = none;
    for (size_t i = 0; i <= rx_min(count, MOST_WORDS); i++) {
        /* Of a long stretch, both ends. */
        size_t t =
            gap.begin + i + (count > MOST_WORDS && 2 * i >= MOST_WORDS ? count - MOST_WORDS : 0);
        form word = t < gap.end ? whole(s->tokens[t]) : none;
        add(f, tail_first ? "<2" : ">2", last, word, 0.7F * value);
        last = word;
        if (t >= gap.end) break;
        add(f, tail_first ? "<" : ">", word, none, value);
        add(f, "stem", form_of(s->tokens[t], 4), none, value);
    }
    add(f, tail_first ? "<n" : ">n", (form){{(char)('0' + rx_min(count, 8))}}, none, 0.3F);
}

static void add_around(features *f, const rx_sentence *s, uint32_t begin, uint32_t end)
{
    for (uint32_t i = 0; i < AROUND; i++) {
        if (i < begin) add(f, "near", whole(s->tokens[begin - 1 - i]), none, 0.25F);
        if (end + i < s->n_tokens) add(f, "near", whole(s->tokens[end + i]), none, 0.25F);
    }
}

static void list_features(features *f, const rx_model *model, const rx_example *example)
{
    const rx_mention *head = rx_example_mention(example, &model->vocabulary, 0);
    const rx_mention *tail = rx_example_mention(example, &model->vocabulary, 1);
    bool tail_first = tail->tokens.begin < head->tokens.begin;
    f->count = 0;
    add(f, "bias", none, none, 1);
    if (!model->options.mask) {
        add_entity(f, example->sentence, head->tokens, false);
        add_entity(f, example->sentence, tail->tokens, true);
    }
    rx_span gap = {(tail_first ? tail : head)->tokens.end,
                   (tail_first ? head : tail)->tokens.begin};
    add_between(f, example->sentence, gap, tail_first);
    add_around(f, example->sentence, (uint32_t)rx_min(head->tokens.begin, tail->tokens.begin),
               (uint32_t)rx_max(head->tokens.end, tail->tokens.end));
    if (model->options.type_size) add(f, "types", whole(head->type), whole(tail->type), 2);
}

/* A sparse matrix [examples,features], entry by entry. */
typedef struct {
    RX_ARRAY(int32_t) examples, rows;
    RX_ARRAY(float) values;
} design;

/* Leaves out the features that the model does not know. */
static rx_status add_example(design *d, const rx_model *model, const rx_example *example,
                             size_t index, rx_error *err)
{
    features f;
    list_features(&f, model, example);
    for (const feature *x = f.at; x < f.at + f.count; x++) {
        uint32_t row = rx_table_find(&model->vocabulary.features, x->name, strlen(x->name));
        if (row == RX_NO_ID) continue;
        RX_TRY(RX_PUSH(d->examples, err, (int32_t)index));
        RX_TRY(RX_PUSH(d->rows, err, (int32_t)row));
        RX_TRY(RX_PUSH(d->values, err, x->value));
    }
    return RX_OK;
}

/* to[to_ids[i]] += scale * values[i] * from[from_ids[i]], through `room`, which has a row for each
 * i. Only to_ids is on the host. */
static void multiply(const rx_kernels *k, rx_mat to, const int32_t *to_ids, rx_mat from,
                     const int32_t *from_ids, rx_mat values, float scale, rx_mat room)
{
    k->gather(room, from, from_ids, 1, RX_SET);
    k->scale_rows(room, room, values, scale, RX_SET);
    k->scatter_add(to, room, to_ids);
}

void rx_wide_mix(const rx_model *model, rx_pass *pass, const rx_microbatch *microbatch,
                 rx_mat logits)
{
    size_t most = microbatch->count * MOST_FEATURES; /* so that the arrays never have to grow */
    design d = {{RX_TAKE(&pass->host, int32_t, most), 0, most},
                {RX_TAKE(&pass->host, int32_t, most), 0, most},
                {RX_TAKE(&pass->host, float, most), 0, most}};
    float *ones = RX_TAKE(&pass->host, float, logits.rows), share = (float)model->options.wide;
    for (size_t i = 0; i < microbatch->count; i++) {
        rx_pass_require(pass, add_example(&d, model, &microbatch->examples[i], i, &(rx_error){0}));
        ones[i] = 1;
    }
    size_t entries = d.rows.count;
    pass->k->scale_rows(logits, logits, rx_pass_values(pass, ones, logits.rows, 1), 1 - share,
                        RX_SET);
    if (entries)
        multiply(pass->k, logits, d.examples.at, model->wide, rx_pass_ids(pass, d.rows.at, entries),
                 rx_pass_values(pass, d.values.at, entries, 1), share,
                 rx_pass_matrix(pass, entries, logits.cols));
}

/* Calls visit for the first examples of train. */
typedef struct {
    rx_status (*visit)(void *context, const rx_example *, size_t index, rx_error *);
    void *context;
    size_t seen;
} reading;

static rx_status read_sentence(void *context, const rx_sentence *sentence, rx_error *err)
{
    reading *r = context;
    for (size_t p = 0; p < sentence->n_pairs && r->seen < MOST_EXAMPLES; p++)
        RX_TRY(r->visit(r->context, &(rx_example){sentence, .pair = p}, r->seen++, err));
    return RX_OK;
}

static rx_status collect(void *context, const rx_example *example, size_t index, rx_error *err)
{
    (void)index;
    rx_model *model = context;
    features f;
    list_features(&f, model, example);
    for (const feature *x = f.at; x < f.at + f.count; x++)
        RX_TRY(rx_table_add(&model->vocabulary.features, NULL, x->name, strlen(x->name), err));
    return RX_OK;
}

rx_status rx_wide_collect(rx_model *model, const rx_dataset *data, const rx_model *from,
                          rx_error *err)
{
    for (size_t i = 0; from && i < from->vocabulary.features.words.count; i++) {
        rx_word name = from->vocabulary.features.words.at[i];
        RX_TRY(rx_table_add(&model->vocabulary.features, NULL, name.text, name.size, err));
    }
    return rx_dataset_each(data, RX_TRAIN, false, read_sentence, &(reading){collect, model, 0},
                           err);
}

void rx_wide_declare(rx_model *model)
{
    size_t classes = model->options.wide > 0 ? rx_vocabulary_classes(&model->vocabulary) : 0;
    rx_params_add(&model->params, &model->wide, model->vocabulary.features.words.count, classes,
                  (rx_initial){RX_CONSTANT, 0}, RX_COLUMN_A_CLASS, "wide", "weight");
}

typedef struct {
    const rx_model *model;
    design design;
    RX_ARRAY(float) targets; /* [examples,classes], each row summing to 1 */
    float *block;
} problem;

static rx_status pose(void *context, const rx_example *example, size_t index, rx_error *err)
{
    problem *p = context;
    const rx_vocabulary *v = &p->model->vocabulary;
    const rx_pair *pair = &example->sentence->pairs[example->pair];
    for (size_t c = 0; c < p->model->wide.cols; c++) RX_TRY(RX_PUSH(p->targets, err, 0));
    float *row = p->targets.at + index * p->model->wide.cols;
    row[0] = pair->n_labels ? 0 : 1;
    for (const rx_label *l = pair->labels; l < pair->labels + pair->n_labels; l++) {
        uint32_t label = rx_table_find(&v->labels, l->name.text, l->name.size);
        uint32_t class = rx_vocabulary_class(v, label, l->reversed);
        if (class != RX_NO_ID)
            row[rx_example_output(example, v, class)] += 1 / (float)pair->n_labels;
    }
    return add_example(&p->design, p->model, example, index, err);
}

/* Gives each entry its value times the chance that two examples with its feature have one label,
 * which a prior of three in ten smooths. So "the" is learnt far more slowly than "caused". `counts`
 * is [features,classes], and `latest` has a float for each feature; both are zeroed. */
static void weigh_by_purity(float *weighted, const problem *p, rx_mat counts, float *latest)
{
    const design *d = &p->design;
    for (size_t i = 0; i < d->rows.count; i++) {
        size_t row = (size_t)d->rows.at[i], example = (size_t)d->examples.at[i];
        for (size_t c = 0; latest[row] <= (float)example && c < counts.cols; c++)
            rx_row(counts, row)[c] += p->targets.at[example * counts.cols + c];
        latest[row] = (float)example + 1;
    }
    for (size_t i = 0; i < d->rows.count; i++) {
        const float *of_class = rx_row(counts, (size_t)d->rows.at[i]);
        float n = 0, alike = 0;
        for (size_t c = 0; c < counts.cols; c++) {
            n += of_class[c];
            alike += of_class[c] * fmaxf(of_class[c] - 1, 0);
        }
        weighted[i] = d->values.at[i] * (alike + 3) / (n * (n - 1) + 10);
    }
}

/* The largest row sum of X times the weighted X^T, which bounds its eigenvalues. `sums` is zeroed,
 * by feature. */
static float curvature(const design *d, const float *weighted, float *sums)
{
    for (size_t i = 0; i < d->rows.count; i++) sums[d->rows.at[i]] += weighted[i];
    float most = 0, row = 0;
    for (size_t i = 0; i < d->rows.count; i++) {
        if (i && d->examples.at[i] != d->examples.at[i - 1]) row = 0;
        row += d->values.at[i] * sums[d->rows.at[i]];
        most = fmaxf(most, row);
    }
    return most;
}

static rx_mat carve(float **block, size_t rows, size_t cols)
{
    rx_mat m = rx_mat_of(*block, rows, cols);
    *block += rows * cols;
    return m;
}

/* Full-batch descent with momentum; it stops early in place of a penalty. Every update is the
 * weighted X^T times a matrix with a row for each example, so the momentum is kept in that smaller
 * form. */
static rx_status descend(problem *p, rx_error *err)
{
    const rx_kernels *k = rx_cpu_kernels(0);
    for (size_t i = 1; rx_cpu_kernels(i); i++) k = rx_cpu_kernels(i);
    const design *d = &p->design;
    rx_mat wide = p->model->wide, values = rx_mat_of(d->values.at, d->values.count, 1);
    size_t classes = wide.cols, examples = p->targets.count / classes;
    float *block = p->block = calloc((wide.rows + values.rows + 2 * examples) * classes +
                                         2 * wide.rows + values.rows + examples,
                                     sizeof *block);
    if (!block) return RX_NO_MEMORY(err, "the wide part");
    rx_mat w = carve(&block, wide.rows, classes), room = carve(&block, values.rows, classes);
    rx_mat y = carve(&block, examples, classes), velocity = carve(&block, examples, classes);
    rx_mat ones = carve(&block, examples, 1), targets = rx_mat_of(p->targets.at, examples, classes);
    for (size_t i = 0; i < examples; i++) ones.data[i] = 1;
    rx_mat weighted = carve(&block, values.rows, 1);
    weigh_by_purity(weighted.data, p, w, carve(&block, wide.rows, 1).data);
    /* Softmax has a curvature of at most a half, so this is just inside momentum's stable range. */
    float rate = 3.9F * (1 + MOMENTUM) / curvature(d, weighted.data, block);

    p->model->k->download(w.data, wide.data, w.rows * classes * sizeof(float));
    uint64_t entered = k->enter();
    for (int step = 0; step < STEPS; step++) {
        k->zero(y);
        multiply(k, y, d->examples.at, w, d->rows.at, values, 1, room);
        k->softmax_rows(y);
        k->scale_rows(velocity, velocity, ones, MOMENTUM, RX_SET);
        k->copy(velocity, targets, RX_ADD);
        k->scale_rows(velocity, y, ones, -1, RX_ADD);
        multiply(k, w, d->rows.at, velocity, d->examples.at, weighted, rate, room);
    }
    k->leave(entered);
    p->model->k->upload(wide.data, w.data, w.rows * classes * sizeof(float));
    return RX_OK;
}

rx_status rx_wide_fit(const rx_model *model, const rx_dataset *data, rx_error *err)
{
    if (!model->wide.cols) return RX_OK;
    problem p = {.model = model};
    rx_status s =
        rx_dataset_each(data, RX_TRAIN, false, read_sentence, &(reading){pose, &p, 0}, err);
    if (s == RX_OK && p.targets.count) s = descend(&p, err);
    void *arrays[] = {p.design.examples.at, p.design.rows.at, p.design.values.at, p.targets.at,
                      p.block};
    for (size_t i = 0; i < RX_COUNT(arrays); i++) free(arrays[i]);
    return s;
}
