// GEMM's schedule on one rank. Each sweep fetches the panels of the next step, multiplies those of
// the current one, and at its end reduces the tiles of C.
#ifndef INLAYI_BLAS_GEMM_SCHEDULE_H
#define INLAYI_BLAS_GEMM_SCHEDULE_H

#include "../dist/broadcast.h"
#include "../dist/reduction.h"
#include "../planner/gemm_order.h"
#include "../planner/gemm_size.h"

// The part of a tile of C that one product updates; usually all of it.
typedef struct inlayi_subtile {
    inlayi_tile_handle *handle;
    int64_t tile[2];  // its tile's place in the sweep
    int64_t start[2]; // its first row and column in the tile
    int64_t shape[2];
} inlayi_subtile;

// Zero-initialize. Its memory is reused from one GEMM to the next.
typedef struct inlayi_gemm_schedule {
    inlayi_engine *engine;
    const inlay_gemm_desc *desc;
    const inlayi_plan *plan;
    inlayi_panel_transfer inputs[2];
    inlayi_tile_reduction output;
    int64_t subtile_size[2];
    bool transfers_started;

    // Local choices, which change no message. They are 0 by default.
    inlayi_packing repacking[2]; // applied to panels after they arrive
    int64_t deferred_steps;      // see inlayi_is_deferred

    // State of the current sweep.
    int64_t round[2];
    bool begun; // a product has updated the sweep's tiles
    inlayi_subtile *subtiles;
    int64_t subtile_count, subtile_capacity;
    inlayi_tile_handle **panels; // see inlayi_panel_at
    int64_t panel_count, panel_capacity;
} inlayi_gemm_schedule;

static inline void inlayi_gemm_schedule_close(inlayi_gemm_schedule *schedule) {
    inlayi_panel_transfer_close(&schedule->inputs[INLAYI_A]);
    inlayi_panel_transfer_close(&schedule->inputs[INLAYI_B]);
    inlayi_panel_transfer_close(&schedule->output.transfer);
    free(schedule->subtiles);
    free(schedule->panels);
}

// Tiles sized for GPUs may be too few for the workers of a CPU-only rank, which therefore splits
// them locally into subtiles. Returns the number of subtiles in a sweep.
static inline int64_t inlayi_size_subtiles(const inlayi_plan *plan, int64_t workers,
                                           int64_t size[2]) {
    const inlayi_partition *m = &plan->partitions[INLAYI_M], *n = &plan->partitions[INLAYI_N];
    size[0] = m->size;
    size[1] = n->size;
    for (int64_t count = m->sweep * n->sweep; workers > 1 && count < 2 * workers; count *= 2) {
        int64_t *longer = &size[size[0] <= size[1]];
        if (*longer < 256)
            break;
        *longer = inlayi_round_up(inlayi_divide_up(*longer, 2), INLAYI_WHOLE_MICRO_PANELS);
    }
    return m->sweep * inlayi_divide_up(m->size, size[0]) * n->sweep *
           inlayi_divide_up(n->size, size[1]);
}

// Makes no engine call.
static inline inlay_status inlayi_gemm_schedule_begin(inlayi_gemm_schedule *schedule,
                                                      inlayi_engine *engine,
                                                      const inlay_gemm_desc *desc,
                                                      const inlayi_plan *plan) {
    schedule->engine = engine;
    schedule->desc = desc;
    schedule->plan = plan;
    schedule->transfers_started = false;
    schedule->repacking[INLAYI_A].width = schedule->repacking[INLAYI_B].width = 0;
    schedule->deferred_steps = 0;
    schedule->output.alpha = desc->alpha;
    schedule->output.beta = desc->beta;
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        inlayi_panel_transfer_begin(
            i == INLAYI_C ? &schedule->output.transfer : &schedule->inputs[i], engine, plan, i);

    int64_t subtiles = inlayi_size_subtiles(plan, engine->workers, schedule->subtile_size);
    schedule->panel_count = plan->partitions[INLAYI_M].sweep + plan->partitions[INLAYI_N].sweep;
    if ((subtiles > schedule->subtile_capacity &&
         !INLAYI_RESIZE(inlayi_subtile, &schedule->subtiles, subtiles)) ||
        (schedule->panel_count > schedule->panel_capacity &&
         !INLAYI_RESIZE(inlayi_tile_handle *, &schedule->panels, 3 * schedule->panel_count)))
        return inlayi_no_memory("the plan of a GEMM");
    schedule->subtile_capacity = inlayi_max(schedule->subtile_capacity, subtiles);
    schedule->panel_capacity = inlayi_max(schedule->panel_capacity, schedule->panel_count);
    for (int64_t i = 0; i < 3 * schedule->panel_count; i++)
        schedule->panels[i] = NULL;
    return inlay_ok();
}

// Sets this rank's scalars, which may differ between ranks. They apply to its own share of C.
static inline void inlayi_gemm_schedule_scale(inlayi_gemm_schedule *schedule,
                                              const inlayi_scalars *own) {
    schedule->output.alpha = own->alpha;
    schedule->output.beta = own->beta;
}

// Turns packing on for the operands that allow it. All ranks have the same `widths`, for A and B.
static inline void inlayi_gemm_schedule_pack(inlayi_gemm_schedule *schedule,
                                             const int64_t widths[2]) {
    for (int i = INLAYI_A; i <= INLAYI_B; i++) {
        const inlayi_operand *operand = &schedule->plan->operands[i];
        inlayi_packing packing = {widths[i], operand->dimension[1] == INLAYI_K};
        if (inlayi_can_pack(schedule->plan, operand))
            schedule->inputs[i].packing = packing;
    }
}

// Local packing, for a rank whose peers may pack differently. Panels that several products use are
// packed after they arrive.
static inline void inlayi_gemm_schedule_repack(inlayi_gemm_schedule *schedule,
                                               const int64_t widths[2]) {
    for (int i = INLAYI_A; i <= INLAYI_B; i++) {
        const inlayi_operand *operand = &schedule->plan->operands[i];
        const inlayi_partition *across = &schedule->plan->partitions[!i];
        inlayi_packing packing = {widths[i], operand->dimension[1] == INLAYI_K};
        if (!operand->stays && across->sweep * across->size > schedule->subtile_size[!i])
            schedule->repacking[i] = packing;
    }
}

static inline inlayi_part inlayi_tile_part(const inlayi_gemm_schedule *schedule, int side,
                                           int64_t tile) {
    return inlayi_part_at(&schedule->plan->partitions[side], schedule->round[side], tile);
}

static inline int64_t inlayi_tile_length(const inlayi_gemm_schedule *schedule, int side,
                                         int64_t tile) {
    return inlayi_own_length(&schedule->output.transfer, side,
                             inlayi_tile_part(schedule, side, tile));
}

static inline int64_t inlayi_own_depth(const inlayi_gemm_schedule *schedule, int64_t step) {
    return inlayi_own_length(&schedule->output.transfer, INLAYI_K,
                             inlayi_part_at(&schedule->plan->partitions[INLAYI_K], step, 0));
}

// There are three rows of panels: two for alternating steps, and one for the deferred step that
// follows the plan's last.
static inline inlayi_tile_handle **inlayi_panel_at(const inlayi_gemm_schedule *schedule,
                                                   int64_t step, int side, int64_t tile) {
    const int64_t row = step < schedule->plan->partitions[INLAYI_K].rounds ? step % 2 : 2;
    return &schedule->panels[row * schedule->panel_count +
                             side * schedule->plan->partitions[INLAYI_M].sweep + tile];
}

static inline void inlayi_release_panels(inlayi_gemm_schedule *schedule, int64_t step) {
    for (int64_t i = 0; i < schedule->panel_count; i++)
        inlayi_release_tile(schedule->engine, inlayi_panel_at(schedule, step, INLAYI_A, i));
}

static inline inlay_status inlayi_make_subtiles(inlayi_gemm_schedule *schedule, int64_t i,
                                                int64_t j) {
    inlayi_engine *engine = schedule->engine;
    inlayi_part down = inlayi_tile_part(schedule, INLAYI_M, i),
                across = inlayi_tile_part(schedule, INLAYI_N, j);
    int64_t rows = inlayi_own_length(&schedule->output.transfer, INLAYI_M, down),
            columns = inlayi_own_length(&schedule->output.transfer, INLAYI_N, across);
    const int64_t *size = schedule->subtile_size;
    for (int64_t column = 0; column < columns; column += size[1]) {
        for (int64_t row = 0; row < rows; row += size[0]) {
            inlayi_subtile subtile = {
                NULL,
                {i, j},
                {row, column},
                {inlayi_min(size[0], rows - row), inlayi_min(size[1], columns - column)}};
            inlayi_location corner =
                inlayi_in_array(INLAYI_C, down.start + row, across.start + column);
            INLAY_TRY(schedule->plan->operands[INLAYI_C].stays
                          ? engine->ops->view(engine, &corner, subtile.shape, &subtile.handle)
                          : engine->ops->scratch(engine, INLAYI_C, false, subtile.shape,
                                                 &subtile.handle));
            schedule->subtiles[schedule->subtile_count++] = subtile;
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_repack_panel(inlayi_panel_transfer *transfer,
                                               inlayi_packing packing, inlayi_tile_handle **panel) {
    const int64_t corner[] = {0, 0};
    inlayi_tile_handle *plain = *panel;
    *panel = NULL;
    inlay_status status = inlayi_copy_into_tile(transfer, packing, plain, transfer->shape, panel,
                                                transfer->shape, corner);
    inlayi_release_tile(transfer->engine, &plain);
    return inlayi_pass_on(&status);
}

static inline inlay_status inlayi_fetch_panel_at(inlayi_gemm_schedule *schedule, int64_t step,
                                                 int side, int64_t tile) {
    inlayi_tile_handle **panel = inlayi_panel_at(schedule, step, side, tile);
    inlayi_part parts[3];
    parts[side] = inlayi_tile_part(schedule, side, tile);
    parts[!side] = inlayi_tile_part(schedule, !side, 0); // if empty, the rank has no tiles
    parts[INLAYI_K] = inlayi_part_at(&schedule->plan->partitions[INLAYI_K], step, 0);
    INLAY_TRY(inlayi_fetch_panel(&schedule->inputs[side], parts, panel));
    if (*panel && schedule->repacking[side].width)
        return inlayi_repack_panel(&schedule->inputs[side], schedule->repacking[side], panel);
    return inlay_ok();
}

// GPUs take the tiles a column at a time, so B's first panel is fetched first. Each panel of A then
// makes a product ready.
static inline inlay_status inlayi_fetch_panels(inlayi_gemm_schedule *schedule, int64_t step) {
    const inlayi_plan *plan = schedule->plan;
    const int64_t leading = plan->gpus > 0;
    if (leading)
        INLAY_TRY(inlayi_fetch_panel_at(schedule, step, INLAYI_B, 0));
    for (int side = INLAYI_A; side <= INLAYI_B; side++)
        for (int64_t tile = side * leading; tile < plan->partitions[side].sweep; tile++)
            INLAY_TRY(inlayi_fetch_panel_at(schedule, step, side, tile));
    return inlay_ok();
}

static inline inlay_status inlayi_multiply_subtile(inlayi_gemm_schedule *schedule, int64_t step,
                                                   inlayi_tile_product *update,
                                                   inlayi_subtile *subtile) {
    const bool adds = update->product.k > 0;
    update->product.m = subtile->shape[0];
    update->product.n = subtile->shape[1];
    memcpy(update->start, subtile->start, sizeof update->start);
    return schedule->engine->ops->multiply(
        schedule->engine, update, subtile->handle,
        adds ? *inlayi_panel_at(schedule, step, INLAYI_A, subtile->tile[0]) : NULL,
        adds ? *inlayi_panel_at(schedule, step, INLAYI_B, subtile->tile[1]) : NULL);
}

// For GPUs, where each tile is one subtile. Panels and tiles are released right after their last
// product, so that panels are freed and tiles downloaded while later products are submitted.
static inline inlay_status inlayi_multiply_in_order(inlayi_gemm_schedule *schedule, int64_t step,
                                                    inlayi_tile_product *update) {
    const inlayi_plan *plan = schedule->plan;
    const bool finishes =
        plan->operands[INLAYI_C].stays &&
        step + (schedule->deferred_steps == 0) >= plan->partitions[INLAYI_K].rounds;
    update->is_last = finishes;
    const int64_t *last = schedule->subtiles[schedule->subtile_count - 1].tile;
    inlayi_tile_order order = inlayi_tile_order_of(plan, last[INLAYI_M] + 1, last[INLAYI_N] + 1);
    while (inlayi_next_tile(&order)) {
        inlayi_subtile *subtile =
            &schedule->subtiles[order.at[INLAYI_M] + order.at[INLAYI_N] * order.counts[INLAYI_M]];
        INLAY_TRY(inlayi_multiply_subtile(schedule, step, update, subtile));
        for (int i = INLAYI_A; i <= INLAYI_B; i++)
            if (inlayi_closes_panel(&order, i))
                inlayi_release_tile(schedule->engine,
                                    inlayi_panel_at(schedule, step, i, order.at[i]));
        if (finishes)
            inlayi_release_tile(schedule->engine, &subtile->handle);
    }
    return inlay_ok();
}

// With a `depth` of 0 it only scales.
static inline inlay_status inlayi_multiply_step(inlayi_gemm_schedule *schedule, int64_t step,
                                                int64_t depth) {
    const inlay_gemm_desc *desc = schedule->desc;
    const inlay_scalar zero = {0, 0}, one = {1, 0};
    const inlayi_partition *partitions = schedule->plan->partitions;
    for (int64_t j = 0; !schedule->begun && j < partitions[INLAYI_N].sweep; j++)
        for (int64_t i = 0; i < partitions[INLAYI_M].sweep; i++)
            INLAY_TRY(inlayi_make_subtiles(schedule, i, j));
    inlayi_tile_product update = INLAYI_ZERO;
    update.product.type = desc->c.type;
    update.product.transpose_a = inlayi_op_after_fetch(desc->transpose_a);
    update.product.transpose_b = inlayi_op_after_fetch(desc->transpose_b);
    const bool in_place = schedule->plan->operands[INLAYI_C].stays;
    update.product.alpha = in_place ? schedule->output.alpha : one;
    update.product.beta = in_place ? schedule->output.beta : zero;
    const bool adds = depth > 0 && !inlayi_scalar_is_zero(update.product.alpha);
    update.product.k = adds ? depth : 0;
    for (int i = INLAYI_A; i <= INLAYI_B; i++)
        update.packed[i] =
            adds && (schedule->inputs[i].packing.width || schedule->repacking[i].width);
    if (schedule->begun)
        update.product.beta = one;
    update.is_first = !schedule->begun;
    schedule->begun = true;
    if (schedule->engine->uses_gpus && schedule->subtile_count > 0)
        return inlayi_multiply_in_order(schedule, step, &update);
    for (int64_t i = 0; i < schedule->subtile_count; i++)
        INLAY_TRY(inlayi_multiply_subtile(schedule, step, &update, &schedule->subtiles[i]));
    return inlay_ok();
}

// Every tile of C needs the last panels, so C's download could not overlap computation. A rank may
// therefore defer some evenly spaced steps, and join their panels into one deep final step, in
// which the tiles finish one by one.
static inline bool inlayi_is_deferred(const inlayi_gemm_schedule *schedule, int64_t step) {
    const int64_t steps = schedule->plan->partitions[INLAYI_K].rounds,
                  count = schedule->deferred_steps;
    return count > 0 && (step + 1) * count / steps > step * count / steps;
}

// The total depth of the deferred steps before step `end`.
static inline int64_t inlayi_deferred_depth(const inlayi_gemm_schedule *schedule, int64_t end) {
    int64_t depth = 0;
    for (int64_t step = 0; schedule->deferred_steps > 0 && step < end; step++)
        depth += inlayi_is_deferred(schedule, step) ? inlayi_own_depth(schedule, step) : 0;
    return depth;
}

// A GPU copies fastest if the deep panels' columns are aligned.
static inline inlay_status inlayi_defer_step(inlayi_gemm_schedule *schedule, int64_t step) {
    const inlayi_plan *plan = schedule->plan;
    const inlayi_packing plain = INLAYI_ZERO;
    const int64_t last = plan->partitions[INLAYI_K].rounds;
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        const int k = plan->operands[side].dimension[1] == INLAYI_K;
        int64_t shape[2], deep[2], corner[2] = {0, 0};
        shape[k] = inlayi_own_depth(schedule, step);
        deep[k] = inlayi_round_up(inlayi_deferred_depth(schedule, last), 128);
        corner[k] = inlayi_deferred_depth(schedule, step);
        for (int64_t tile = 0; tile < plan->partitions[side].sweep; tile++) {
            inlayi_tile_handle *panel = *inlayi_panel_at(schedule, step, side, tile);
            shape[!k] = deep[!k] = inlayi_tile_length(schedule, side, tile);
            if (panel)
                INLAY_TRY(inlayi_copy_into_tile(&schedule->inputs[side], plain, panel, shape,
                                                inlayi_panel_at(schedule, last, side, tile), deep,
                                                corner));
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_run_steps(inlayi_gemm_schedule *schedule) {
    const inlayi_partition *k = &schedule->plan->partitions[INLAYI_K];
    if (k->rounds == 0)
        return inlayi_multiply_step(schedule, 0, 0);
    INLAY_TRY(inlayi_fetch_panels(schedule, 0));
    for (int64_t step = 0; step < k->rounds; step++) {
        if (step + 1 < k->rounds)
            INLAY_TRY(inlayi_fetch_panels(schedule, step + 1));
        if (!schedule->transfers_started && schedule->engine->ops->start_transfers)
            schedule->engine->ops->start_transfers(schedule->engine);
        schedule->transfers_started = true;
        int64_t depth = inlayi_own_depth(schedule, step);
        if (depth > 0)
            INLAY_TRY(inlayi_is_deferred(schedule, step)
                          ? inlayi_defer_step(schedule, step)
                          : inlayi_multiply_step(schedule, step, depth));
        inlayi_release_panels(schedule, step);
    }
    const int64_t deferred = inlayi_deferred_depth(schedule, k->rounds);
    return deferred > 0 ? inlayi_multiply_step(schedule, k->rounds, deferred) : inlay_ok();
}

// Joins this rank's subtiles of tile (`i`, `j`), if any, from `*next` on. The caller releases
// `*tile`, even on failure.
static inline inlay_status inlayi_join_subtiles(inlayi_gemm_schedule *schedule, int64_t i,
                                                int64_t j, inlayi_subtile **next,
                                                inlayi_tile_handle **tile) {
    const inlayi_packing plain = INLAYI_ZERO;
    const inlayi_subtile *end = schedule->subtiles + schedule->subtile_count;
    const int64_t shape[] = {inlayi_tile_length(schedule, INLAYI_M, i),
                             inlayi_tile_length(schedule, INLAYI_N, j)};
    for (; *next < end && (*next)->tile[0] == i && (*next)->tile[1] == j; ++*next) {
        inlayi_subtile *subtile = *next;
        if (subtile->shape[0] == shape[0] && subtile->shape[1] == shape[1]) {
            *tile = subtile->handle;
            subtile->handle = NULL;
            continue;
        }
        INLAY_TRY(inlayi_copy_into_tile(&schedule->output.transfer, plain, subtile->handle,
                                        subtile->shape, tile, shape, subtile->start));
        inlayi_release_tile(schedule->engine, &subtile->handle);
    }
    return inlay_ok();
}

static inline inlay_status inlayi_reduce_tiles(inlayi_gemm_schedule *schedule) {
    const inlayi_partition *partitions = schedule->plan->partitions;
    inlayi_subtile *next = schedule->subtiles;
    for (int64_t j = 0; j < partitions[INLAYI_N].sweep; j++) {
        for (int64_t i = 0; i < partitions[INLAYI_M].sweep; i++) {
            const inlayi_part parts[] = {inlayi_tile_part(schedule, INLAYI_M, i),
                                         inlayi_tile_part(schedule, INLAYI_N, j),
                                         {0, 0}};
            inlayi_tile_handle *tile = NULL;
            inlay_status status = inlayi_join_subtiles(schedule, i, j, &next, &tile);
            if (status.code == INLAY_OK)
                status = inlayi_reduce_tile(&schedule->output, parts, tile);
            inlayi_release_tile(schedule->engine, &tile);
            INLAY_TRY(status);
        }
    }
    return inlay_ok();
}

// Releases every tile, even on failure. All ranks run the same sweeps, in the same order.
static inline inlay_status inlayi_run_sweep(inlayi_gemm_schedule *schedule, int64_t sweep) {
    const int64_t down = schedule->plan->partitions[INLAYI_M].rounds;
    schedule->round[INLAYI_M] = inlayi_remainder(sweep, down);
    schedule->round[INLAYI_N] = inlayi_quotient(sweep, down);
    schedule->begun = false;
    schedule->subtile_count = 0;
    inlay_status status = inlayi_run_steps(schedule);
    if (status.code == INLAY_OK && !schedule->plan->operands[INLAYI_C].stays)
        status = inlayi_reduce_tiles(schedule);
    inlayi_release_panels(schedule, 0);
    inlayi_release_panels(schedule, 1);
    if (schedule->deferred_steps > 0)
        inlayi_release_panels(schedule, schedule->plan->partitions[INLAYI_K].rounds);
    for (int64_t i = 0; i < schedule->subtile_count; i++)
        inlayi_release_tile(schedule->engine, &schedule->subtiles[i].handle);
    return inlayi_pass_on(&status);
}

static inline inlay_status inlayi_run_sweeps(inlayi_gemm_schedule *schedule) {
    for (int64_t sweep = 0; sweep < inlayi_sweep_count(schedule->plan); sweep++)
        INLAY_TRY(inlayi_run_sweep(schedule, sweep));
    return inlay_ok();
}

#endif
