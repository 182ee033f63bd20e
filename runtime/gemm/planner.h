// Choosing a plan, and remembering the last few.
#ifndef INLAYI_GEMM_PLANNER_H
#define INLAYI_GEMM_PLANNER_H

#include "forecast.h"

static inline int64_t inlayi_inner_size(const inlay_gemm_desc *desc) {
    return desc->transpose_a == INLAY_NO_TRANSPOSE ? desc->a.columns : desc->a.rows;
}

static inline bool inlayi_gemm_adds(const inlay_gemm_desc *desc) {
    return !inlayi_scalar_is_zero(desc->alpha) && inlayi_inner_size(desc) > 0;
}

static inline bool inlayi_gemm_changes_c(const inlay_gemm_desc *desc) {
    bool scales = inlayi_bits_of(desc->beta.real) != inlayi_bits_of(1.0) ||
                  !inlayi_is_zero(desc->beta.imaginary);
    return desc->c.rows > 0 && desc->c.columns > 0 && (scales || inlayi_gemm_adds(desc));
}

static inline double inlayi_fullest_share(const inlay_matrix *matrix) {
    return (double)inlayi_largest_share(inlayi_row_axis(matrix)) *
           (double)inlayi_largest_share(inlayi_column_axis(matrix));
}

// Whether the busiest rank's work, with one of the matrices in place, takes one core less than
// about a millisecond, so that neither more workers nor a GPU would repay their start. Its shares
// then have under two million elements, however unevenly the blocks fall.
static inline bool inlayi_gemm_is_small(const inlay_gemm_desc *desc) {
    if ((desc->c.rows | desc->c.columns | inlayi_inner_size(desc)) < 128) // even on one rank
        return true;
    bool adds = inlayi_gemm_adds(desc);
    double a = adds ? inlayi_fullest_share(&desc->a) : 0,
           b = adds ? inlayi_fullest_share(&desc->b) : 0;
    double c = inlayi_fullest_share(&desc->c), least = c * (double)inlayi_inner_size(desc);
    const double others[] = {a * (double)desc->c.columns, b * (double)desc->c.rows};
    for (int i = 0; i < INLAYI_LENGTH(others); i++)
        least = others[i] < least ? others[i] : least;
    return least * (inlayi_type_is_complex(desc->c.type) ? 4 : 1) + 16 * (a + b + c) <= 3e7;
}

static inline inlayi_plan inlayi_plan_by(const inlay_gemm_desc *desc,
                                         const inlayi_resources *resources,
                                         inlay_algorithm algorithm) {
    inlayi_plan plan = inlayi_plan_begin(desc);
    if (!inlayi_gemm_adds(desc))
        inlayi_only_scale(&plan);
    else if (algorithm == INLAY_SPLIT_K)
        inlayi_split_k(&plan, desc);
    else if (algorithm == INLAY_KEEP_A || algorithm == INLAY_KEEP_B)
        inlayi_keep(&plan, desc, algorithm == INLAY_KEEP_A ? INLAYI_A : INLAYI_B);
    else
        inlayi_keep(&plan, desc, INLAYI_C);
    inlayi_fit(&plan, resources);
    return plan;
}

// The arguments have been checked, and C changes.
static inline inlayi_plan inlayi_plan_gemm(const inlay_gemm_desc *desc,
                                           const inlayi_resources *resources) {
    const int samples = 32;
    inlayi_plan best = inlayi_plan_by(desc, resources, desc->algorithm);
    if (desc->algorithm != INLAY_CHOOSE_ALGORITHM ||
        (best.operands[INLAYI_A].stays && best.operands[INLAYI_B].stays))
        return best;
    // The model is rough, and with C in place nothing is left to send after the last product.
    double least = 0.97 * inlayi_forecast_plan(&best, desc, resources, samples).seconds;
    for (int algorithm = INLAY_KEEP_A; algorithm <= INLAY_SPLIT_K; algorithm++) {
        inlayi_plan plan = inlayi_plan_by(desc, resources, (inlay_algorithm)algorithm);
        double seconds = inlayi_forecast_plan(&plan, desc, resources, samples).seconds;
        if (seconds < least) {
            least = seconds;
            best = plan;
        }
    }
    return best;
}

// A hash of all that a plan depends on, the resources apart.
static inline uint64_t inlayi_plan_signature(const inlay_gemm_desc *desc) {
    uint64_t kinds = (uint64_t)desc->c.type << 32 | (uint64_t)desc->algorithm << 24 |
                     (uint64_t)desc->transpose_a << 16 | (uint64_t)desc->transpose_b << 8 |
                     inlayi_gemm_adds(desc);
    uint64_t hash = inlayi_hash(inlayi_hash(0, kinds), (uint64_t)desc->workspace);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        hash = inlayi_hash(hash, inlayi_layout_signature(inlayi_matrix_in(desc, i)));
    return hash | 1;
}

// Plans for one set of resources. It starts zeroed, and owns nothing.
typedef struct inlayi_plan_cache {
    uint64_t signatures[8];
    inlayi_plan plans[8];
    int next;
} inlayi_plan_cache;

// As inlayi_plan_gemm. The plan is valid until the next call.
static inline const inlayi_plan *inlayi_plan_cached(inlayi_plan_cache *cache,
                                                    const inlay_gemm_desc *desc,
                                                    const inlayi_resources *resources) {
    uint64_t signature = inlayi_plan_signature(desc);
    int entry = 0;
    while (entry < INLAYI_LENGTH(cache->plans) && cache->signatures[entry] != signature)
        entry++;
    if (entry == INLAYI_LENGTH(cache->plans)) {
        entry = cache->next;
        cache->next = (entry + 1) % INLAYI_LENGTH(cache->plans);
        cache->signatures[entry] = signature;
        cache->plans[entry] = inlayi_plan_gemm(desc, resources);
    }
    for (int i = INLAYI_A; i <= INLAYI_C; i++) // the same lists, perhaps elsewhere
        cache->plans[entry].operands[i].ranks = inlayi_matrix_in(desc, i)->ranks;
    return &cache->plans[entry];
}

#endif
