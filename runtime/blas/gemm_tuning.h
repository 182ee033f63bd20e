// Retiles a GEMM for the measured rates of this rank's host, link and GPU. It applies only if no
// panel is sent, so that no other rank depends on the tiling.
//
// No tiling suits every machine. A slow link favours one whole operand and thin slices of the
// other; a fast link, thin steps and then a deep one; a slow host, early downloads of the first
// tiles. So the tuner varies a few choices at a time, and keeps those that gemm_pipeline.h
// estimates to be faster.
#ifndef INLAYI_BLAS_GEMM_TUNING_H
#define INLAYI_BLAS_GEMM_TUNING_H

#include "../planner/gemm_tiling.h"
#include "gemm_pipeline.h"

// Shares are in 64ths.
enum { INLAYI_WHOLE_SHARE = 64 };

enum {
    INLAYI_TILE_ROWS, // maximum, in squares
    INLAYI_TILE_AREA, // maximum, in eighths of a wave
    INLAYI_SWEEPS_DOWN,
    INLAYI_SWEEPS_ACROSS,
    INLAYI_HELD_SHARE, // of a sweep's columns; see gemm_order.h
    INLAYI_THIN_STEPS, // the number before the last step
    INLAYI_LAST_SHARE, // of K; but the last step is no thinner than the others
    INLAYI_DIRECT,     // a bit for each operand, and one that turns `adds_c_last` off
    INLAYI_PART_TIME,  // time to register one part, in eighths of a millisecond
    INLAYI_POOL_SHARE, // of the memory that the call could use
    INLAYI_CHOICES
};

typedef struct inlayi_tiling {
    int64_t choices[INLAYI_CHOICES];
    double seconds; // DBL_MAX if it does not fit
} inlayi_tiling;

// Zero-initialize.
typedef struct inlayi_tuner {
    uint64_t signatures[8]; // of the last few calls that were tuned
    inlayi_tiling found[8];
    int next;
    double next_search_at; // see inlayi_find_tiling

    // State of the current call. Trying a tiling changes `plan`, and the `direct` flags in `costs`.
    inlayi_plan *plan;
    inlayi_rank_costs *costs;
    int64_t memory; // bytes that the call could use
    inlayi_tiling best;
    uint64_t tried[1024]; // hashes of plans tried, since many tilings give the same plan
    int64_t simulated;    // products simulated in this search
    inlayi_pipeline_product products[INLAYI_MOST_ESTIMATED];
} inlayi_tuner;

static inline void inlayi_tile_side(inlayi_partition *partition, int64_t sweeps, int64_t squares) {
    const int64_t covered = sweeps * inlayi_max(1, squares) * INLAYI_GPU_SQUARE;
    inlayi_partition_into(partition, sweeps, inlayi_divide_up(partition->axis.extent, covered),
                          INLAYI_GPU_SQUARE);
}

static inline void inlayi_apply_tiling(const inlayi_tuner *tuner, const inlayi_tiling *tiling) {
    const int64_t *choices = tiling->choices;
    inlayi_plan *plan = tuner->plan;
    inlayi_partition *m = &plan->partitions[INLAYI_M], *n = &plan->partitions[INLAYI_N],
                     *k = &plan->partitions[INLAYI_K];
    const int64_t area = choices[INLAYI_TILE_AREA] * inlayi_multiprocessors(tuner->costs->gpu) / 8;
    inlayi_tile_side(m, choices[INLAYI_SWEEPS_DOWN], choices[INLAYI_TILE_ROWS]);
    inlayi_tile_side(n, choices[INLAYI_SWEEPS_ACROSS],
                     area / inlayi_divide_up(m->size, INLAYI_GPU_SQUARE));
    inlayi_partition_with_last(k, choices[INLAYI_THIN_STEPS],
                               k->axis.extent * choices[INLAYI_LAST_SHARE] / INLAYI_WHOLE_SHARE,
                               INLAYI_STEP_UNIT);
    plan->held_columns =
        inlayi_divide_up(n->sweep * choices[INLAYI_HELD_SHARE], INLAYI_WHOLE_SHARE);
    const inlayi_pool *pool = &tuner->costs->gpu->cache.pool;
    plan->pool = inlayi_max(tuner->memory * choices[INLAYI_POOL_SHARE] / INLAYI_WHOLE_SHARE,
                            inlayi_min(tuner->memory, inlayi_gpu_pool_kept(pool)));
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        if (inlayi_may_stage_or_go_directly(&tuner->costs->operands[i]))
            tuner->costs->operands[i].direct = choices[INLAYI_DIRECT] >> i & 1;
    tuner->costs->part_seconds = 125e-6 * (double)choices[INLAYI_PART_TIME];
    plan->adds_c_last = !(choices[INLAYI_DIRECT] >> 3) && k->rounds > 1 &&
                        inlayi_uploads_c(&tuner->costs->operands[INLAYI_C]) &&
                        inlayi_tile_ops_of(tuner->costs->gpu->device) != NULL;
}

// Discounts fragmentation, and the split of a large pool into two slabs. A pool below its limit can
// compensate by growing.
static inline int64_t inlayi_usable_room(const inlayi_tuner *tuner) {
    const inlayi_plan *plan = tuner->plan;
    const inlayi_pool *pool = &tuner->costs->gpu->cache.pool;
    const int64_t limit = pool->limit, slab = inlayi_min(limit, inlayi_gpu_pool_kept(pool));
    const inlayi_partition *down = &plan->partitions[INLAYI_M], *k = &plan->partitions[INLAYI_K];
    const int64_t m = down->size, n = plan->partitions[INLAYI_N].size;
    const int64_t panel = k->last_size * inlayi_max(m, n), held = m * k->last_size * plan->element;
    if (k->rounds == 1 && n < plan->partitions[INLAYI_N].axis.extent &&
        slab / held + (limit - slab) / held < down->sweep)
        return 0;
    const int64_t wasted =
        k->rounds == 1 ? 0 : panel + (limit > slab ? inlayi_min(m * n, panel) : 0);
    const int64_t spare = plan->pool < tuner->memory ? wasted * plan->element : 0;
    return inlayi_min(plan->pool < limit ? plan->pool - inlayi_max(plan->pool / 8, spare) : limit,
                      limit - limit / 32 - wasted * plan->element);
}

// Records the current plan, and returns whether it had already been tried.
static inline bool inlayi_was_tried(inlayi_tuner *tuner) {
    const inlayi_plan *plan = tuner->plan;
    uint64_t hash =
        inlayi_hash((uint64_t)plan->pool, (uint64_t)plan->held_columns << 1 | plan->adds_c_last);
    for (int i = 0; i < 3; i++) {
        const inlayi_partition *partition = &plan->partitions[i];
        if (inlayi_gets_registered(&tuner->costs->operands[i]))
            hash = inlayi_hash(hash, (uint64_t)(1e6 * tuner->costs->part_seconds));
        hash = inlayi_hash(hash, (uint64_t)partition->size << 1 | tuner->costs->operands[i].direct);
        hash =
            inlayi_hash(hash, (uint64_t)(i == INLAYI_K ? partition->last_size : partition->sweep));
    }
    uint64_t *entry = &tuner->tried[(hash >> 32) % INLAYI_LENGTH(tuner->tried)];
    const bool known = *entry == hash;
    *entry = hash;
    return known;
}

// Keeps the tiling if it is clearly the best so far.
static inline bool inlayi_try_tiling(inlayi_tuner *tuner, inlayi_tiling tiling) {
    const double limit = 0.998 * tuner->best.seconds;
    const inlayi_plan *plan = tuner->plan;
    inlayi_apply_tiling(tuner, &tiling);
    if (inlayi_tile_bytes(plan) > INLAYI_WHOLE_STAGING_BYTES / 4 || inlayi_was_tried(tuner))
        return false;
    const int64_t room = inlayi_usable_room(tuner);
    tiling.seconds = inlayi_pipeline_seconds(plan, tuner->costs, room, limit, tuner->products,
                                             &tuner->simulated) +
                     inlayi_pool_seconds(tuner->costs, plan->pool);
    if (tiling.seconds >= limit)
        return false;
    tuner->best = tiling;
    return true;
}

// A choice's value at index `place`, which is clamped to 0..15.
static inline int64_t inlayi_choice_at(int choice, int place) {
    static const int64_t values[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64};
    place = (int)inlayi_max(0, inlayi_min(place, INLAYI_LENGTH(values) - 1));
    return choice == INLAYI_DIRECT ? place : values[place];
}

// The value `distance` indices away from the tiling's current one.
static inline int64_t inlayi_choice_near(const inlayi_tiling *tiling, int choice, int distance) {
    int place = 0;
    while (inlayi_choice_at(choice, place) <
           inlayi_min(tiling->choices[choice], inlayi_choice_at(choice, INT_MAX)))
        place++;
    return inlayi_choice_at(choice, place + distance);
}

// Tries the values of one choice. Returns whether any was better.
static inline bool inlayi_vary(inlayi_tuner *tuner, inlayi_tiling tiling, int choice) {
    bool improved = false;
    for (int place = 0; place < 16; place++) {
        tiling.choices[choice] = inlayi_choice_at(choice, place);
        improved |= inlayi_try_tiling(tuner, tiling);
    }
    return improved;
}

// Tries small changes of a few choices at once, since a tight pool allows more of one thing only
// with less of another. They are random, but the same on every run.
static inline void inlayi_vary_together(inlayi_tuner *tuner, int tries) {
    const int64_t end = tuner->simulated + INT64_C(200) * tries; // large plans get fewer
    for (int i = 0; i < tries && tuner->simulated < end; i++) {
        inlayi_tiling tiling = tuner->best;
        for (int change = 0; change < 2 + i % 3; change++) {
            const uint64_t bits =
                inlayi_hash((uint64_t)tuner->simulated, (uint64_t)i << 2 | (uint64_t)change) >> 24;
            const int choice = (int)((bits >> 8) % INLAYI_POOL_SHARE),
                      distance = 1 + (int)((bits >> 1 & 127) % 3);
            tiling.choices[choice] =
                choice == INLAYI_DIRECT
                    ? tiling.choices[choice] ^ 1 << (bits & 3)
                    : inlayi_choice_near(&tiling, choice, bits & 1 ? distance : -distance);
        }
        inlayi_try_tiling(tuner, tiling);
    }
}

// Improves on the best tiling until no single change helps. The pool's size stays.
static inline void inlayi_descend(inlayi_tuner *tuner) {
    const int varied = INLAYI_POOL_SHARE;
    for (int choice = 0, in_vain = 0; in_vain < varied; choice = (choice + 1) % varied)
        in_vain = inlayi_vary(tuner, tuner->best, choice) ? 1 : in_vain + 1;
}

// Finds the best sweep counts for `start`, then refines the result.
static inline inlayi_tiling inlayi_search_from(inlayi_tuner *tuner, inlayi_tiling start) {
    tuner->best = start;
    memset(tuner->tried, 0, sizeof tuner->tried);
    for (int64_t across = 1; across <= 4; across++) {
        start.choices[INLAYI_SWEEPS_ACROSS] = across;
        inlayi_vary(tuner, start, INLAYI_SWEEPS_DOWN);
    }
    inlayi_descend(tuner);
    inlayi_vary_together(tuner, 400);
    return tuner->best;
}

// Searches from several step shapes, each with tiles of whole waves. The best result is refined,
// and its pool is then shrunk as far as that costs no time.
static inline inlayi_tiling inlayi_search_tilings(inlayi_tuner *tuner) {
    const int64_t whole = INLAYI_WHOLE_SHARE;
    const struct {
        int64_t most_rows, held, thin, last;
    } starts[] = {{32, 1, 1, whole},         {16, whole, 1, whole}, {32, 1, 16, 1},
                  {16, whole, 6, whole / 3}, {32, 1, 4, 8},         {16, 1, 4, 8}};
    const int64_t squares = tuner->plan->partitions[INLAYI_M].axis.extent / INLAYI_GPU_SQUARE;
    int64_t direct = 0;
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        direct |= (int64_t)tuner->costs->operands[i].direct << i;
    inlayi_tiling best = INLAYI_ZERO;
    // Downloading C twice favours very different tiles, so both modes are searched.
    const inlayi_operand_costs *c = &tuner->costs->operands[INLAYI_C];
    const int count = INLAYI_LENGTH(starts),
              ways = c->kept && inlayi_may_stage_or_go_directly(c) ? 2 : 1;
    for (int search = 0; search < ways * count; search++) {
        const int i = search % count;
        direct ^= (search == count) << INLAYI_C;
        const int64_t rows = inlayi_min(inlayi_max(squares / 8, 8), starts[i].most_rows);
        const int64_t waves =
            inlayi_divide_up(rows * rows, inlayi_multiprocessors(tuner->costs->gpu));
        const inlayi_tiling start = {{rows, inlayi_min(8 * waves, 64), 1, 1, starts[i].held,
                                      starts[i].thin, starts[i].last, direct, 16, whole},
                                     DBL_MAX};
        inlayi_tiling found = inlayi_search_from(tuner, start);
        best = search == 0 || found.seconds < best.seconds ? found : best;
    }
    memset(tuner->tried, 0, sizeof tuner->tried);
    tuner->best = best;
    inlayi_vary_together(tuner, 1000);
    inlayi_descend(tuner);
    inlayi_vary(tuner, tuner->best, INLAYI_POOL_SHARE);
    return tuner->best;
}

// A hash of everything that a tiling depends on, except the rates.
static inline uint64_t inlayi_tuning_signature(const inlayi_tuner *tuner, inlay_type type) {
    uint64_t hash =
        inlayi_hash((uint64_t)type << 8 | (uint64_t)tuner->costs->streams, (uint64_t)tuner->memory);
    for (int i = 0; i < 3; i++) {
        const inlayi_operand_costs *costs = &tuner->costs->operands[i];
        const int kinds = (int)costs->memory << 8 | tuner->plan->operands[i].dimension[0] << 4 |
                          (i == INLAYI_C && costs->uploads) << 2 | costs->kept << 1 |
                          (costs->registering > 0);
        hash = inlayi_hash(inlayi_hash(hash, (uint64_t)kinds),
                           (uint64_t)tuner->plan->partitions[i].axis.extent);
    }
    return hash | 1;
}

// Tuning is limited to 1/250 of the run time: a search takes milliseconds, and advances
// `next_search_at` by 250 times its cost. A new signature gives NULL while `next_search_at` is more
// than `far_off` seconds away. A known one is searched again only after `next_search_at`.
static inline const inlayi_tiling *inlayi_find_tiling(inlayi_tuner *tuner, uint64_t signature) {
    const double now = inlayi_host_now(tuner->costs->gpu), far_off = 10, seconds_a_product = 50e-9;
    int entry = 0;
    while (entry < INLAYI_LENGTH(tuner->found) && tuner->signatures[entry] != signature)
        entry++;
    const bool known = entry < INLAYI_LENGTH(tuner->found);
    if (tuner->next_search_at > now + (known ? 0 : far_off))
        return known ? &tuner->found[entry] : NULL;
    if (!known) {
        entry = tuner->next;
        tuner->next = (entry + 1) % INLAYI_LENGTH(tuner->found);
    }
    tuner->simulated = 0;
    tuner->signatures[entry] = signature;
    tuner->found[entry] = inlayi_search_tilings(tuner);
    tuner->next_search_at = inlayi_later(tuner->next_search_at, now) +
                            250 * seconds_a_product * (double)tuner->simulated;
    return &tuner->found[entry];
}

// Fills in `tuned`, and may change which operands `costs` marks as direct. False if the
// schedule's plan must stay as it is.
static inline bool inlayi_tune_plan(const inlayi_gemm_schedule *schedule, inlayi_rank_costs *costs,
                                    inlayi_plan *tuned) {
    const bool applies = costs->timings && costs->gpus == 1 && inlayi_plan_is_local(schedule->plan);
    double bytes = 0;
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        bytes += costs->operands[i].memory == INLAY_MEMORY_DEVICE ? 0 : costs->operands[i].bytes;
    if (applies && !costs->timings->tuner)
        costs->timings->tuner = INLAYI_NEW(inlayi_tuner, 1);
    inlayi_tuner *tuner = applies ? costs->timings->tuner : NULL;
    if (!tuner)
        return false;
    costs->streams =
        inlayi_time_side_by_side(&costs->timings->side_by_side, costs->gpu, schedule->desc->c.type);
    inlayi_rank_costs trial = *costs;
    *tuned = *schedule->plan;
    tuner->plan = tuned;
    tuner->costs = &trial;
    tuner->memory = inlayi_min(costs->gpu->cache.pool.limit, (int64_t)(1.25 * bytes));
    const inlayi_tiling *tiling =
        inlayi_find_tiling(tuner, inlayi_tuning_signature(tuner, schedule->desc->c.type));
    tuner->costs = costs;
    if (!tiling || tiling->seconds >= DBL_MAX)
        return false;
    inlayi_apply_tiling(tuner, tiling);
    return true;
}

#endif
