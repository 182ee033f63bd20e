// Chooses GEMM's plan, and caches the last few.
#ifndef INLAYI_PLANNER_GEMM_PLANNER_H
#define INLAYI_PLANNER_GEMM_PLANNER_H

#include "gemm_cost.h"
#include "gemm_lower_bound.h"
#include "gemm_split.h"

// The quick estimate that plans are compared by.
static inline inlayi_plan_cost inlayi_plan_estimate(const inlayi_plan *plan,
                                                    const inlay_resources *resources) {
    const int samples = 32;
    return inlayi_estimate_plan_cost(plan, resources, samples);
}

static inline inlayi_plan inlayi_plan_split(const inlay_gemm_desc *desc,
                                            const inlay_resources *resources,
                                            const inlayi_shape *shape) {
    inlayi_plan plan = inlayi_plan_begin(desc, resources);
    inlayi_split_k(&plan, desc, shape);
    inlayi_fit(&plan, resources);
    return plan;
}

// The fastest of the plans that were tried, and of those that send near the lower bound.
typedef struct inlayi_plan_choice {
    double most_bytes; // that count as near, for the whole job
    inlayi_plan fastest, near_bound;
    double fastest_seconds, near_bound_seconds;
    bool has_fastest, has_near_bound;
} inlayi_plan_choice;

static inline inlayi_plan_choice inlayi_plan_choice_for(const inlay_gemm_desc *desc) {
    const int ranks = inlayi_split_ranks(desc);
    inlayi_plan_choice choice = INLAYI_ZERO;
    // A little less, since the bytes are estimated from samples.
    choice.most_bytes = (INLAY_NEAR_BOUND - 0.01) * inlayi_least_sent(desc, ranks) * ranks;
    return choice;
}

static inline void inlayi_try_plan(inlayi_plan_choice *choice, const inlayi_plan *plan,
                                   const inlay_resources *resources) {
    const inlayi_plan_cost cost = inlayi_plan_estimate(plan, resources);
    if (!choice->has_fastest || cost.seconds < choice->fastest_seconds) {
        choice->has_fastest = true;
        choice->fastest = *plan;
        choice->fastest_seconds = cost.seconds;
    }
    if ((choice->has_near_bound && cost.seconds >= choice->near_bound_seconds) ||
        cost.bytes > 1.1 * choice->most_bytes)
        return;
    if (cost.bytes < 0.9 * choice->most_bytes || // else the quick estimate is too rough
        inlayi_estimate_plan_cost(plan, resources, 1024).bytes <= choice->most_bytes) {
        choice->has_near_bound = true;
        choice->near_bound = *plan;
        choice->near_bound_seconds = cost.seconds;
    }
}

// Tries the promising grids of one kind, in which at most `working` ranks work.
static inline void inlayi_try_splits(inlayi_plan_choice *choice, const inlay_gemm_desc *desc,
                                     const inlay_resources *resources, inlayi_split_kind kind,
                                     int working) {
    const inlayi_plan operands = inlayi_plan_begin(desc, resources);
    const inlayi_shape_search search = inlayi_search_shapes(&operands, kind, working);
    int i = 0;
    do {
        const inlayi_plan plan = inlayi_plan_split(desc, resources, &search.best[i]);
        inlayi_try_plan(choice, &plan, resources);
    } while (++i < search.count && search.best[i].cost <= 1.12 * search.best[0].cost);
}

// Split-k exists to minimize communication, so on GPUs it gives up a little time to be near the
// bound.
static inline inlayi_plan inlayi_plan_best_split(const inlay_gemm_desc *desc,
                                                 const inlay_resources *resources) {
    const int ranks = inlayi_split_ranks(desc);
    if (resources->gpus == 0) {
        const inlayi_plan operands = inlayi_plan_begin(desc, resources);
        const inlayi_shape_search search =
            inlayi_search_shapes(&operands, INLAYI_SPLIT_FOR_CPUS, ranks);
        return inlayi_plan_split(desc, resources, &search.best[0]);
    }
    inlayi_plan_choice choice = inlayi_plan_choice_for(desc);
    inlayi_try_splits(&choice, desc, resources, INLAYI_SPLIT_CUBE, ranks);
    inlayi_try_splits(&choice, desc, resources, INLAYI_SPLIT_NESTED, ranks);
    return choice.has_near_bound && choice.near_bound_seconds <= 1.05 * choice.fastest_seconds
               ? choice.near_bound
               : choice.fastest;
}

static inline inlayi_plan inlayi_plan_by(const inlay_gemm_desc *desc,
                                         const inlay_resources *resources,
                                         inlay_algorithm algorithm) {
    if (inlayi_gemm_adds(desc) && algorithm == INLAY_SPLIT_K)
        return inlayi_plan_best_split(desc, resources);
    inlayi_plan plan = inlayi_plan_begin(desc, resources);
    if (!inlayi_gemm_adds(desc))
        inlayi_only_scale(&plan);
    else if (algorithm == INLAY_KEEP_A || algorithm == INLAY_KEEP_B)
        inlayi_keep_in_place(&plan, desc, algorithm == INLAY_KEEP_A ? INLAYI_A : INLAYI_B);
    else
        inlayi_keep_in_place(&plan, desc, INLAYI_C);
    inlayi_fit(&plan, resources);
    return plan;
}

// Whether the plan sends only the lower bound, and shares the work about evenly.
static inline bool inlayi_plan_is_at_bound(const inlayi_plan *plan, const inlay_gemm_desc *desc,
                                           double bytes) {
    const int ranks = inlayi_split_ranks(desc);
    return bytes <= 1.01 * inlayi_least_sent(desc, ranks) * ranks &&
           inlayi_imbalance(plan, ranks) <= 1.25;
}

// The arguments have been checked, and C changes.
static inline inlayi_plan inlayi_plan_gemm(const inlay_gemm_desc *desc,
                                           const inlay_resources *resources) {
    inlayi_plan best = inlayi_plan_by(desc, resources, desc->algorithm);
    if (desc->algorithm != INLAY_CHOOSE_ALGORITHM || inlayi_inputs_stay(&best))
        return best;
    const inlayi_plan_cost in_place = inlayi_plan_estimate(&best, resources);
    const bool on_gpus = best.gpus > 0;
    // No other plan could gain the margin below, and a factorisation plans each of its updates.
    if (on_gpus && inlayi_plan_is_at_bound(&best, desc, in_place.bytes))
        return best;
    double least = in_place.seconds;
    for (int algorithm = INLAY_KEEP_A; algorithm <= INLAY_SPLIT_K; algorithm++) {
        inlayi_plan plan = inlayi_plan_by(desc, resources, (inlay_algorithm)algorithm);
        const inlayi_plan_cost cost = inlayi_plan_estimate(&plan, resources);
        // The model underestimates the reduction of C. On CPUs it follows the last product. On GPUs
        // the host's work depends on where C is stored, which the planner cannot know.
        const double margin = !on_gpus ? 0.97 : cost.bytes < 0.99 * in_place.bytes ? 1 : 0.8;
        if (cost.seconds < least && cost.seconds < margin * in_place.seconds) {
            least = cost.seconds;
            best = plan;
        }
    }
    return best;
}

// What it would take for GPUs to send near the lower bound, given as much memory and as many idle
// ranks as that needs. It is only reported, and never run.
static inline inlayi_plan_choice inlayi_plan_near_bound(const inlay_gemm_desc *given,
                                                        const inlay_resources *resources) {
    inlay_gemm_desc desc = *given;
    inlay_resources ample = *resources;
    desc.workspace = ample.device_memory = INT64_C(1) << 50;
    inlayi_plan_choice choice = inlayi_plan_choice_for(&desc);
    for (int algorithm = INLAY_KEEP_C; algorithm <= INLAY_KEEP_B; algorithm++) {
        const inlayi_plan plan = inlayi_plan_by(&desc, &ample, (inlay_algorithm)algorithm);
        inlayi_try_plan(&choice, &plan, &ample);
    }
    int working = inlayi_split_ranks(&desc);
    inlayi_try_splits(&choice, &desc, &ample, INLAYI_SPLIT_NESTED, working);
    do {
        inlayi_try_splits(&choice, &desc, &ample, INLAYI_SPLIT_CUBE, working);
        working -= 1 + working / 16;
    } while (working > 0 && !choice.has_near_bound);
    return choice;
}

// A hash of everything that a plan depends on, except the resources.
static inline uint64_t inlayi_plan_signature(const inlay_gemm_desc *desc) {
    uint64_t kinds = (uint64_t)desc->c.type << 32 | (uint64_t)desc->algorithm << 24 |
                     (uint64_t)desc->transpose_a << 16 | (uint64_t)desc->transpose_b << 8 |
                     (uint64_t)inlayi_scalar_is_finite(desc->alpha) << 1 | inlayi_gemm_adds(desc);
    uint64_t hash = inlayi_hash(inlayi_hash(0, kinds), (uint64_t)desc->workspace);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        hash = inlayi_hash(hash, inlayi_layout_signature(inlayi_matrix_in(desc, i)));
    return hash | 1;
}

// Plans for one set of resources. Zero-initialize; there is nothing to free.
typedef struct inlayi_plan_cache {
    uint64_t signatures[8];
    inlayi_plan plans[8];
    int next;
} inlayi_plan_cache;

// As inlayi_plan_gemm. The plan is valid until the next call.
static inline const inlayi_plan *inlayi_plan_cached(inlayi_plan_cache *cache,
                                                    const inlay_gemm_desc *desc,
                                                    const inlay_resources *resources) {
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
    for (int i = INLAYI_A; i <= INLAYI_C; i++) // equal lists, perhaps at new addresses
        cache->plans[entry].operands[i].ranks = inlayi_matrix_in(desc, i)->ranks;
    return &cache->plans[entry];
}

#endif
