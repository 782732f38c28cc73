/* model/kernels/kernels.h: everything that touches a tensor, as one table for each back end.
 *
 * Views, and the index arrays that go with them, are in the back end's memory. Outputs precede
 * inputs. Any number of threads may call kernels on separate outputs. They return nothing; a
 * device's error surfaces in `sync`, and from then on its downloads give zeros: for good, unless it
 * only lacked memory and rx_place_options says that it recovers.
 *
 * On a CPU a kernel runs on the calling thread and allocates nothing, and a row's result never
 * depends on the other rows of a call, except in sums over rows. On a device the shape of a call
 * can change the rounding, and kernels may be put off until the thread downloads, uploads,
 * releases memory, syncs or leaves. One that is called outside enter and leave is not put off. */
#pragma once

#include "base/arena.h"
#include "base/device.h"
#include "base/error.h"
#include "model/kernels/view.h"
#include "model/options.h"

typedef enum { RX_SET, RX_ADD } rx_write; /* overwrite the output, or add to it */

/* How a CPU multiplies; see cpu/gemm.h. With VNNI the results of int16 are the same, but sooner. */
typedef enum {
    RX_FLOATS,
    RX_BF16_PAIRS,
    RX_INT16_PLAIN,
    RX_INT16_VNNI,
    RX_INT8_PLAIN,
    RX_INT8_VNNI,
} rx_arithmetic;

RX_SHARED size_t rx_values_in_word(rx_arithmetic arithmetic)
{
    return arithmetic == RX_FLOATS ? 1 : arithmetic < RX_INT8_PLAIN ? 2 : 4;
}

enum { RX_MOST_INT8_INPUTS = 8192 };

/* A weight matrix w[O,I] and its bias b[1,O], with copies in the back end's own layout. */
typedef struct {
    rx_mat w, b;               /* b has no columns if there is no bias */
    float *forward, *backward; /* for x w^T and for dy w; the latter only in training */
    bool recurrent;            /* it serves only lstm and lstm_back */
    bool sensitive;            /* int8 is too coarse for it, or it serves project_part */
    bool frozen;               /* it has no gradient, and nothing below it has */
    bool deferred;             /* its gradient is one for all threads; see runtime/executor.h */
    rx_arithmetic arithmetic;
} rx_packed;

/* The operands dy[rows,O] and x[rows,I] of a layer's weight gradient, packed for a later product.
 */
typedef struct {
    const rx_packed *layer;
    size_t rows;
    float *packed;
} rx_operands;

/* One direction of an LSTM layer over T tokens. Gates are in the order i, f, g, o. Where no
 * backward pass will follow, `previous` has no columns and `cells` one row for each sequence. */
typedef struct {
    rx_mat gates;    /* [T,4H] the input's projection, then the activations, then their gradient */
    rx_mat cells;    /* [T,H] */
    rx_mat previous; /* [T,H] the state that each token started from */
    rx_ragged tokens;
    bool reverse;
    size_t longest; /* the most tokens in a sequence */
    size_t rivals;  /* other threads at the same work, for whom a device leaves room */
} rx_recurrence;

/* The mask of a row is a function of its sequence's key, its position there, and the site. */
typedef struct {
    rx_ragged rows;
    const uint64_t *keys;
    uint32_t site;
    float rate;
} rx_dropout;

/* A transformer's dropout, which is a hash of the row's seed, the site and the column (mask.h). */
typedef struct {
    const uint32_t *seeds; /* by row */
    uint32_t site;
    float rate; /* 0 for none, and then there need be no seeds */
} rx_hashed_dropout;

/* A branch joins the residual stream, and the sum is normalised. */
typedef struct {
    rx_mat sum;         /* [N,D] the branch's output; add_norm makes it the sum */
    rx_mat gain, shift; /* [1,D]; the latter may have no columns */
    float epsilon;
    rx_hashed_dropout dropout; /* of the branch */
    bool sum_goes_on;          /* the stream goes on from the sum, and not from its normal form */
} rx_norm;

/* Attention of Q queries over T keys, in S sequences and with several heads of d values each. */
typedef struct {
    rx_mat q, k, v; /* [Q,heads*d], and twice [T,heads*d]; their gradients replace them */
    rx_ragged queries, keys;
    const int32_t *places; /* by query: its place among its sequence's keys */
    size_t heads, longest; /* the latter is the most keys in a sequence */
    size_t reach;          /* a query sees the keys within so many places; 0 for all */
    /* [Q,heads*longest] before dropout, for the backward pass; no columns if none will follow. */
    rx_mat weights;
    rx_hashed_dropout dropout; /* by query; head h's weight for key j is column h * 2^16 + j */
    float *scratch;            /* self_attention_scratch floats */
} rx_self_attention;

/* Routing from the child capsules of S sentences to E parents, each of d values. */
typedef struct {
    rx_mat children; /* [R,C*d] before squashing; route_back replaces them with their gradient */
    rx_ragged rows;
    rx_mat w, b; /* [E,d*d] and [E,d] */
    size_t iterations;
    rx_mat sums;    /* [S,iterations*E*(d+1)] what the backward pass needs */
    float *scratch; /* route_scratch floats */
} rx_routing;

/* A CRF over the tags of bilou.h, for S sentences with T tokens. */
typedef struct {
    rx_mat emissions;   /* [T,K] which its kernels use up */
    rx_mat transitions; /* [K,K] from a row's tag to a column's */
    rx_ragged tokens;
    float *scratch; /* crf_scratch floats */
} rx_chain;

/* SGD if `adam` is false, which has no moments, betas or corrections. */
typedef struct {
    bool adam;
    float scale; /* of the gradient */
    float rate;  /* for Adam, with the first moment's bias correction */
    float beta1, beta2, epsilon, root_correction;
    float decay;      /* the share that is also taken off each weight */
    bool change_only; /* leave the weights alone, and replace the gradient with their change */
} rx_update;

enum { RX_NORM_BLOCK = 4096, RX_NORM_LANES = 32, RX_LARGEST_CAPSULE = 64, RX_MOST_WAYS = 3 };

struct rx_kernels {
    const char *name;
    rx_arithmetic arithmetic; /* for large layers; RX_FLOATS on a device, which has its own */
    const rx_device *device;  /* NULL for the CPU */
    size_t microbatch_tokens; /* how many to give the kernels at a time */
    size_t thread_tokens;     /* the fewest that are worth a thread of their own */

    /* ---- Memory and threads ---- */
    rx_allocator memory;
    void (*upload)(void *to, const void *host, size_t bytes);
    void (*download)(void *host, const void *from, size_t bytes);
    /* Host data where kernels can read it until the thread leaves: a copy, or the same memory. */
    const void *(*stage)(const void *host, size_t bytes);
    /* A thread calls kernels between enter, which flushes denormals, and leave. */
    uint64_t (*enter)(void);
    void (*leave)(uint64_t entered);
    rx_status (*sync)(rx_error *err);

    /* ---- Products ---- */
    size_t (*packed_size)(const rx_packed *p); /* floats, enough for either copy */
    void (*pack_forward)(rx_packed *p);
    void (*pack_backward)(const rx_packed *p);
    /* y[N,O] = x[N,I] w^T + b. */
    void (*project)(rx_mat y, rx_mat x, const rx_packed *p);
    /* The share of w's columns from `first` on, as many as x has, with the bias if first is 0.
     * NULL on a device, where a whole product is cheaper than keeping its parts. */
    void (*project_part)(rx_mat y, rx_mat x, const rx_packed *p, size_t first);
    /* dx[N,I] = dy[N,O] w. */
    void (*project_back)(rx_mat dx, rx_mat dy, const rx_packed *p);
    /* dw[O,I] += dy^T x, and db[1,O] += the sum of dy's rows unless db has no columns. */
    size_t (*outer_scratch)(size_t inputs);
    void (*add_outer)(rx_mat dw, rx_mat db, rx_mat dy, rx_mat x, float *scratch);
    /* The same in two stages and in the layer's arithmetic; NULL on a device. The first adds to db.
     * The second gives one of `parts` bands of dw the sum over several operands of one layer. */
    size_t (*operands_size)(const rx_packed *p, size_t rows); /* floats */
    void (*pack_operands)(const rx_operands *o, rx_mat db, rx_mat dy, rx_mat x);
    void (*multiply_operands)(rx_mat dw, const rx_operands *all, size_t count, size_t part,
                              size_t parts, rx_write write);

    /* ---- Rows ---- */
    void (*zero)(rx_mat y);
    void (*copy)(rx_mat y, rx_mat x, rx_write write);
    /* y[i] = the sum over j < ways of table[ids[j * N + i]]. An id of -1 is a row of zeros. */
    void (*gather)(rx_mat y, rx_mat table, const int32_t *ids, size_t ways, rx_write write);
    /* table[ids[i]] += x[i], in order, leaving out ids of -1. These ids are on the host. */
    void (*scatter_add)(rx_mat table, rx_mat x, const int32_t *ids);
    /* Makes some values zero and scales up the rest; also its own backward pass. */
    void (*dropout)(rx_mat x, const rx_dropout *mask);
    /* y[i,0] = scale * a[i] . b[i]. A b with stride 0 repeats one row, and so does x below. */
    void (*row_dot)(rx_mat y, rx_mat a, rx_mat b, float scale, rx_write write);
    /* y[i] = scale * weights[i,0] * x[i]. y may be x. */
    void (*scale_rows)(rx_mat y, rx_mat x, rx_mat weights, float scale, rx_write write);

    /* ---- LSTM ---- */
    /* All directions of a layer, each with its recurrence and weights, and its H columns of h. */
    void (*lstm)(rx_mat h, const rx_recurrence *ways, const rx_packed *recurrent,
                 size_t directions);
    /* Leaves the gradient in their gates. Uses up dh and their cells. */
    void (*lstm_back)(rx_mat dh, const rx_recurrence *ways, const rx_packed *recurrent,
                      size_t directions);

    /* ---- Attention ---- */
    /* x = tanh(x), and scores[i,0] = x[i] . v. */
    void (*tanh_scores)(rx_mat scores, rx_mat x, rx_mat v);
    /* Replaces that x with the gradient of the x before it; dv accumulates. */
    void (*tanh_scores_back)(rx_mat x, rx_mat dv, rx_mat dscores, rx_mat v);
    /* In place over each sequence of a column. The result sums to 1, or to the length. */
    void (*softmax)(rx_mat scores, rx_ragged tokens, bool to_length);
    void (*softmax_back)(rx_mat dweights, rx_mat weights, rx_ragged tokens, bool to_length);
    /* y[s] = the sum of weights[t,0] x[t] over sequence s. */
    void (*pool)(rx_mat y, rx_mat x, rx_mat weights, rx_ragged tokens);
    void (*pool_back)(rx_mat dx, rx_mat dy, rx_mat weights, rx_ragged tokens); /* accumulates */
    void (*pool_back_weights)(rx_mat dweights, rx_mat dy, rx_mat x, rx_ragged tokens);

    /* ---- Max pooling ---- */
    /* y[i] = tanh of the maximum over rows start[i] to start[i + 1] - 1 of x, or 0 over none.
     * `where` has y's shape, and notes the rows chosen. */
    void (*tanh_max)(rx_mat y, rx_mat where, rx_mat x, const int32_t *start);
    /* Replaces x with its gradient. */
    void (*tanh_max_back)(rx_mat x, rx_mat dy, rx_mat where, const int32_t *start);
    /* y[i] = the maximum over rows ranges[2 * i] to ranges[2 * i + 1] - 1 of x, or 0 over none.
     * Ranges may overlap. `where` has y's shape, and notes the first row with each maximum; it may
     * have no columns if no backward pass will follow. dx accumulates, in the order of dy's rows.
     */
    void (*range_max)(rx_mat y, rx_mat where, rx_mat x, const int32_t *ranges, rx_write write);
    void (*range_max_back)(rx_mat dx, rx_mat dy, rx_mat where, const int32_t *ranges);

    /* ---- Transformers ---- */
    /* sum = stream + dropout(sum), and y = its layer norm. `stream` may have no columns. */
    void (*add_norm)(rx_mat y, rx_mat stream, const rx_norm *n);
    /* dstream comes with the gradient of the stream that went on, and leaves with that of the one
     * that came. n->sum becomes the branch's gradient. dgain and dshift accumulate. */
    void (*add_norm_back)(rx_mat dstream, rx_mat dgain, rx_mat dshift, rx_mat dy, const rx_norm *n);
    /* y = the exact GELU of x, or if x is twice as wide, that of its left half times its right
     * half. With `slopes`, x is replaced by y's derivatives, and gelu_back multiplies those by dy.
     * Without, y may be x's left part. */
    void (*gelu)(rx_mat y, rx_mat x, bool slopes);
    void (*gelu_back)(rx_mat x, rx_mat dy);
    /* Rotary positions. Each run of d values in row i is turned, value j with value j + d/2, by the
     * angle whose cosine and sine are at those two places of turns[i], which is [N,d]. */
    void (*rotate)(rx_mat x, rx_mat turns, bool back);
    size_t (*self_attention_scratch)(const rx_self_attention *a);
    void (*self_attention)(rx_mat y, const rx_self_attention *a);
    void (*self_attention_back)(rx_mat dy, const rx_self_attention *a); /* uses up dy */

    /* ---- Capsules ---- */
    size_t (*route_scratch)(const rx_routing *r, size_t longest);
    void (*route)(rx_mat lengths, const rx_routing *r); /* lengths[S,E] of the parents */
    void (*route_back)(rx_mat dw, rx_mat db, rx_mat dlengths, const rx_routing *r);

    /* ---- Losses: each row's loss times `scale`, with y replaced by its gradient ---- */
    void (*softmax_rows)(rx_mat y);
    void (*cross_entropy)(rx_mat loss, rx_mat y, rx_mat targets, float scale);
    void (*margin_loss)(rx_mat loss, rx_mat y, rx_mat targets, float scale);
    void (*sigmoid_rows)(rx_mat y);
    void (*sigmoid_loss)(rx_mat loss, rx_mat y, rx_mat targets, float scale); /* binary, summed */

    /* ---- CRF ---- */
    size_t (*crf_scratch)(size_t tags, size_t longest);
    /* As the losses above, for each sentence: the emissions become their gradient. dtransitions
     * accumulates. */
    void (*crf_loss)(rx_mat loss, rx_mat dtransitions, const rx_chain *c, const int32_t *gold,
                     float scale);
    void (*crf_decode)(rx_mat path,
                       const rx_chain *c); /* path[T,1] has the best tags, by Viterbi */

    /* ---- TransE, on the CPU alone ---- */
    /* y[i,j] = |a[i] - b[j]| in the L1 norm. */
    void (*distances)(rx_mat y, rx_mat a, rx_mat b);
    /* x holds N queries, their N right answers, and then wrong ones. loss[i,0] is the sum over the
     * wrong of max(0, margin + the distance to the right - that to the wrong). Overwrites dx. */
    void (*rank_loss)(rx_mat loss, rx_mat dx, rx_mat x, float margin);
    /* Scales table[ids[i]], or the first `count` rows without ids, to length 1. */
    void (*unit_rows)(rx_mat table, const int32_t *ids, size_t count);

    /* ---- The update, which gives the same bits on every processor ---- */
    /* sums[i] = the sum of squares of the i-th RX_NORM_BLOCK values: every RX_NORM_LANES-th in
     * order, and then those sums in order. */
    void (*sum_squares)(float *sums, const float *values, size_t count);
    /* Applies row i of g to row ids[i] of w and of Adam's moments, or to row i without ids. */
    void (*update)(rx_mat w, rx_mat first, rx_mat second, rx_mat g, const int32_t *ids,
                   const rx_update *u);
};

/* How many of the threads should share one kernel's work. A device spreads it by itself. */
static inline size_t rx_kernel_threads(const rx_kernels *k, size_t threads)
{
    return k->device ? 1 : threads;
}

/* The status for memory that could not be had, with a device's own account of it. */
#define RX_KERNELS_NO_MEMORY(k, err, what) \
    ((k)->sync(err) != RX_OK ? RX_EDEVICE : RX_NO_MEMORY(err, what))

/* The CPU tables that this machine can run, in fp32 and fastest first; NULL past the last. */
const rx_kernels *rx_cpu_kernels(size_t index);

/* Whether this processor can run that arithmetic with one of those tables. */
bool rx_cpu_can(const rx_kernels *k, rx_arithmetic arithmetic);
