#include "model/panel.h"

#include "model/couples.h"
#include "model/network.h"

#include <stdlib.h>

static bool is_tagger(const rx_model *model)
{
    return model->options.architecture == RX_TAGGER;
}

rx_status rx_panel_init(rx_panel *panel, rx_model *const *models, size_t count, rx_error *err)
{
    const rx_lexicon *lexicon = &models[0]->lexicon;
    size_t classes = rx_lexicon_classes(lexicon);
    *panel = (rx_panel){models,
                        count,
                        classes,
                        count * classes,
                        lexicon,
                        calloc(classes, sizeof(rx_label)),
                        calloc(count * classes, sizeof(uint32_t)),
                        0,
                        models[0]->taggers};
    if (!panel->labels || !panel->class_in) return RX_NO_MEMORY(err, "labels");
    for (size_t c = 0; c < classes; c++) panel->labels[c] = rx_lexicon_label(lexicon, c);
    for (size_t m = 0; m < count; m++) {
        const rx_lexicon *own = &models[m]->lexicon;
        panel->threshold += models[m]->threshold / (float)count;
        for (size_t c = 0; c < classes; c++) {
            rx_label label = panel->labels[c];
            uint32_t id = rx_table_find(&own->labels, label.name.text, label.name.size);
            panel->class_in[m * classes + c] = id = rx_lexicon_class(own, id, label.reversed);
            if (id == RX_NO_ID || is_tagger(models[m]) != is_tagger(models[0]) ||
                rx_lexicon_classes(own) != classes)
                return RX_FAIL(
                    err, RX_EINPUT,
                    "models 1 and %zu have different labels, so they cannot vote together", m + 1);
        }
    }
    return RX_OK;
}

void rx_panel_free(rx_panel *panel)
{
    free(panel->labels);
    free(panel->class_in);
}

const rx_panel *rx_panel_taggers(const rx_panel *panel)
{
    return is_tagger(panel->models[0]) ? panel : panel->taggers;
}

rx_status rx_panel_check(const rx_panel *panel, rx_sentence *sentence, rx_arena *arena,
                         rx_error *err)
{
    for (size_t m = 0; m < panel->members; m++)
        for (size_t pair = 0; pair < rx_max(sentence->n_pairs, 1); pair++) {
            const rx_model *model = panel->models[m];
            const char *lack = rx_example_lacks(&(rx_example){sentence, .pair = pair},
                                                &model->options, &model->lexicon);
            if (!lack) continue;
            size_t wanted = model->options.context_size, given = sentence->context_size;
            sentence->error =
                wanted && wanted != given
                    ? rx_arena_printf(arena,
                                      RX_CONTEXT_FORMAT "; 'relix embed' writes them for --context",
                                      wanted, "this record", given)
                    : rx_arena_printf(arena, RX_LACKS_FORMAT, lack, "this record");
            return sentence->error ? RX_OK : RX_NO_MEMORY(err, "a message");
        }
    return RX_OK;
}

rx_status rx_fetch_listed(void *examples, size_t index, rx_example *example, rx_arena *arena,
                          rx_error *err)
{
    (void)arena, (void)err;
    *example = ((const rx_example *)examples)[index];
    return RX_OK;
}

float rx_panel_mean(const rx_panel *panel, const float *marks, size_t class)
{
    float sum = 0;
    for (size_t m = 0; m < panel->members; m++) sum += marks[m * panel->classes + class];
    return sum / (float)panel->members;
}

static size_t first_choice(const rx_panel *panel, const float *marks, size_t member)
{
    const float *own = marks + member * panel->classes;
    size_t best = 0;
    for (size_t c = 1; c < panel->classes; c++)
        if (own[c] > own[best]) best = c;
    return best;
}

size_t rx_panel_best(const rx_panel *panel, const float *marks, rx_level level)
{
    bool voting = level == RX_SENTENCE_LEVEL;
    size_t best = 0, most = 0;
    for (size_t i = 0; i < (voting ? panel->members : panel->classes); i++) {
        size_t class = voting ? first_choice(panel, marks, i) : i, votes = 1;
        for (size_t m = i + 1; voting && m < panel->members; m++)
            votes += first_choice(panel, marks, m) == class;
        if (votes > most || (votes == most && rx_panel_mean(panel, marks, class) >
                                                  rx_panel_mean(panel, marks, best)))
            best = class, most = votes;
    }
    return best;
}

bool rx_panel_reports(const rx_panel *panel, const float *marks, size_t class)
{
    return class >= panel->lexicon->has_negative &&
           rx_panel_mean(panel, marks, class) > panel->threshold;
}

rx_status rx_panel_engines_init(rx_panel_engines *e, const rx_panel *panel,
                                const rx_dataset_info *data, size_t threads, size_t cache_bytes,
                                rx_error *err)
{
    *e = (rx_panel_engines){panel, calloc(panel->members, sizeof(rx_engine *)),
                            calloc(panel->classes, sizeof(float))};
    if (!e->engines || !e->row) return RX_NO_MEMORY(err, "an engine");
    for (size_t m = 0; m < panel->members; m++)
        RX_TRY(rx_engine_create(&e->engines[m], panel->models[m], data, threads,
                                cache_bytes / panel->members, err));
    return RX_OK;
}

static rx_status mark(rx_panel_engines *e, float *marks, float *const *attention,
                      const rx_work *work, rx_error *err)
{
    const rx_panel *p = e->panel;
    for (size_t m = 0; m < p->members; m++) {
        rx_mat own = rx_cols(rx_mat_of(marks, work->count, p->width), m * p->classes, p->classes);
        RX_TRY(rx_engine_score(e->engines[m], own, m ? NULL : attention, work, err));
        for (size_t i = 0; m && i < own.rows; i++) {
            float *row = rx_row(own, i);
            memcpy(e->row, row, p->classes * sizeof *row);
            for (size_t c = 0; c < p->classes; c++)
                row[c] = e->row[p->class_in[m * p->classes + c]];
        }
    }
    return RX_OK;
}

rx_status rx_panel_mark(rx_panel_engines *e, float *marks, float *const *attention,
                        const rx_work *work, rx_error *err)
{
    if (rx_panel_taggers(e->panel) == e->panel)
        return RX_FAIL(err, RX_EINPUT,
                       "the model is a tagger, which scores no pairs; 'relix eval' scores it");
    if (!rx_panel_assigner(e->panel)) return mark(e, marks, attention, work, err);
    rx_couples couples;
    rx_status s = rx_couples_init(&couples, e->panel, work, err);
    if (s == RX_OK) s = mark(e, marks, attention, &couples.work, err);
    if (s == RX_OK) rx_couples_assign(&couples, marks);
    rx_couples_free(&couples);
    return s;
}

void rx_panel_engines_free(rx_panel_engines *e)
{
    for (size_t m = 0; e->engines && m < e->panel->members; m++) rx_engine_destroy(e->engines[m]);
    free(e->engines);
    free(e->row);
}
