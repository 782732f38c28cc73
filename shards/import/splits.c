/* Refuses splits that are copies of each other, and chooses what to hold out of train. The parts
 * of the grouping are the splits. */
#include "base/system.h"
#include "shards/import/job.h"

#include <inttypes.h>

enum { MOST_HELD_OUT = 10000 };

static rx_status refuse_copies(const rx_import_job *job, rx_error *err)
{
    const rx_overlap *overlap = &job->overlap;
    uint64_t train = job->intake[RX_TRAIN].weight, shared = overlap->identical[RX_DEV][RX_TEST];
    if (2 * shared > rx_min(job->intake[RX_DEV].weight, job->intake[RX_TEST].weight))
        return RX_FAIL(err, RX_EINPUT,
                       "the dev set is the same as the test set in %" PRIu64 " of its %" PRIu64
                       " examples, so the weights would be chosen on test; leave out --dev, and a "
                       "part of train is held out instead",
                       shared, job->intake[RX_DEV].weight);
    for (rx_split split = RX_DEV; split < RX_SPLITS; split++) {
        const char *name = rx_split_names[split];
        shared = overlap->identical[split][RX_TRAIN];
        if (10 * shared >=
            9 * rx_max(train, job->intake[split].weight + job->intake[split].rejected))
            return RX_FAIL(err, RX_EINPUT,
                           "the %s set is the same as the training set in %" PRIu64
                           " of its %" PRIu64 " examples, so its scores would mean nothing; leave "
                           "out --%s, and --%s-fraction holds out a part of train instead",
                           name, shared, job->intake[split].weight, name, name);
    }
    return RX_OK;
}

/* Clusters that are cut cost training data, so they are taken only where they are most of it:
 * the others would then be a poor sample. */
static bool needs_cut_clusters(const rx_import_job *job, const rx_clusters *clusters)
{
    uint64_t cut = 0;
    for (size_t i = 0; i < clusters->count; i++)
        if (clusters->at[i]->is_cut) cut += clusters->at[i]->weight;
    return 2 * cut > job->intake[RX_TRAIN].weight;
}

static void fill(const rx_clusters *clusters, uint64_t dev, uint64_t test, bool take_cut)
{
    for (size_t i = 0; i < clusters->count; i++) {
        rx_cluster *c = clusters->at[i];
        c->part = RX_TRAIN;
        if (c->is_given || (c->is_cut && !take_cut)) continue;
        if (c->weight <= test)
            c->part = RX_TEST, test -= c->weight;
        else if (c->weight <= dev)
            c->part = RX_DEV, dev -= c->weight;
    }
}

static uint64_t share_of_train(const rx_import_job *job, double fraction)
{
    return rx_min((size_t)(fraction * (double)job->intake[RX_TRAIN].weight + 1e-6), MOST_HELD_OUT);
}

rx_status rx_import_choose_splits(rx_import_job *job, rx_error *err)
{
    const rx_import_options *o = job->options;
    uint64_t dev = o->dev.count ? 0 : share_of_train(job, o->dev_fraction);
    uint64_t test = share_of_train(job, o->test_fraction), both = dev + test;
    rx_clusters clusters;
    RX_TRY(rx_grouping_settle(&clusters, job->grouping, rx_max(dev, test), 2 * both, err));
    job->overlap = clusters.overlap;
    RX_TRY(refuse_copies(job, err));

    /* Less is held out where that would take more out of train than it puts into dev and test. */
    bool take_cut = needs_cut_clusters(job, &clusters);
    for (;; dev /= 2, test /= 2) {
        fill(&clusters, dev, test, take_cut);
        if (rx_grouping_spread(job->grouping) <= both) return RX_OK;
        job->held_out_less = true;
    }
}
