/* Decides which annotations DATA has. A model needs one in every sentence or in none, so a few
 * records that lack it are rejected, and where many do it is left unused. */
#include "base/system.h"
#include "shards/import/job.h"

#include <inttypes.h>

static const struct {
    const char *name;
    size_t flag; /* in rx_dataset_info */
} annotations[RX_ANNOTATIONS] = {
    {"entity types", offsetof(rx_dataset_info, has_types)},
    {"POS tags", offsetof(rx_dataset_info, has_pos)},
    {"NER tags", offsetof(rx_dataset_info, has_ner)},
    {"dependency heads", offsetof(rx_dataset_info, has_heads)},
};

unsigned rx_lacking_annotations(const rx_sentence *s)
{
    bool untyped = false;
    for (size_t m = 0; m < s->n_mentions; m++) untyped |= !s->mentions[m].type.text;
    return (unsigned)(untyped | !s->pos << 1 | !s->ner << 2 | !s->heads << 3);
}

void rx_import_count_lacking(rx_import_job *job, rx_split split, const rx_item_source *source)
{
    for (size_t a = 0; a < RX_ANNOTATIONS; a++) {
        if (!(source->lacking >> a & 1)) continue;
        if (!job->intake[split].lacking[a]++) job->intake[split].first_lacking[a] = *source;
    }
}

static void note_unused(const rx_import_job *job, size_t a, uint64_t lacking, uint64_t kept)
{
    rx_split split = RX_TRAIN;
    while (!job->intake[split].lacking[a]) split++;
    const rx_item_source *first = &job->intake[split].first_lacking[a];
    rx_note("%s:%" PRIu64 ": this record has no %s; %" PRIu64 " of %" PRIu64
            " have none, so models will not use them",
            job->file_names.words.at[first->file].text, first->line, annotations[a].name, lacking,
            kept);
}

void rx_import_choose_annotations(rx_import_job *job)
{
    for (size_t a = 0; a < RX_ANNOTATIONS; a++) {
        uint64_t lacking = 0, kept = 0;
        bool usual = true;
        for (const rx_split_intake *in = job->intake; in < job->intake + RX_SPLITS; in++) {
            lacking += in->lacking[a];
            kept += in->kept;
            usual &= 2 * in->lacking[a] <= in->kept;
        }
        double share = job->options->max_rejected;
        usual &= (double)lacking <= share * (double)kept || (lacking == 1 && kept > 2 && share > 0);
        *(bool *)((char *)&job->manifest.info + annotations[a].flag) = usual;
        job->required |= (unsigned)usual << a;
        if (!usual && lacking < kept) note_unused(job, a, lacking, kept);
    }
}

const char *rx_import_missing_annotation(const rx_import_job *job, const rx_item_source *source)
{
    for (size_t a = 0; a < RX_ANNOTATIONS; a++)
        if ((source->lacking & job->required) >> a & 1) return annotations[a].name;
    return NULL;
}
