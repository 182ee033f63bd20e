// One rank's schedule: for each sweep, the panels of one step and then the products of the step
// before, and at the end the sums.
#ifndef INLAYI_GEMM_SWEEP_H
#define INLAYI_GEMM_SWEEP_H

#include "panel.h"
#include "sum.h"

// The part of a tile of C that one product updates; usually all of it.
typedef struct inlayi_patch {
    inlayi_sheet *sheet;
    int64_t tile[2];  // its tile's place in the sweep
    int64_t start[2]; // its first row and column in that
    int64_t shape[2];
} inlayi_patch;

// It starts zeroed, and keeps its memory from one GEMM to the next.
typedef struct inlayi_sweeper {
    inlayi_engine *engine;
    const inlay_gemm_desc *desc;
    const inlayi_plan *plan;
    inlayi_courier inputs[2];
    inlayi_summer output;
    int turns[3]; // this rank's; -1 if it does no products
    int64_t patch_size[2];
    bool primed;

    // This sweep.
    int64_t round[2];
    bool begun; // its tiles have had a product
    inlayi_patch *patches;
    int64_t patch_count, patch_room;
    inlayi_sheet **panels; // by the parity of the step; those of A, then those of B
    int64_t panel_count, panel_room;
} inlayi_sweeper;

static inline void inlayi_sweeper_close(inlayi_sweeper *sweeper) {
    inlayi_courier_close(&sweeper->inputs[INLAYI_A]);
    inlayi_courier_close(&sweeper->inputs[INLAYI_B]);
    inlayi_courier_close(&sweeper->output.courier);
    free(sweeper->patches);
    free(sweeper->panels);
}

// Tiles that suit the GPUs of other ranks may be too few for the workers of a rank that has none.
// It cuts them into patches, which no other rank needs to know. Returns how many a sweep has.
static inline int64_t inlayi_size_patches(const inlayi_plan *plan, int64_t workers,
                                          int64_t size[2]) {
    const inlayi_cut *m = &plan->cuts[INLAYI_M], *n = &plan->cuts[INLAYI_N];
    size[0] = m->size;
    size[1] = n->size;
    for (int64_t count = m->sweep * n->sweep;
         plan->operands[INLAYI_C].stays && workers > 1 && count < 2 * workers; count *= 2) {
        int64_t *longer = &size[size[0] <= size[1]];
        if (*longer < 256)
            break;
        *longer = inlayi_round_up(inlayi_divide_up(*longer, 2), INLAYI_WHOLE_SLIVERS);
    }
    return m->sweep * inlayi_divide_up(m->size, size[0]) * n->sweep *
           inlayi_divide_up(n->size, size[1]);
}

// Calls nothing of the engine's yet.
static inline inlay_status inlayi_sweeper_begin(inlayi_sweeper *sweeper, inlayi_engine *engine,
                                                const inlay_gemm_desc *desc,
                                                const inlayi_plan *plan) {
    sweeper->engine = engine;
    sweeper->desc = desc;
    sweeper->plan = plan;
    sweeper->primed = false;
    sweeper->output.beta = desc->beta;
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        inlayi_courier_begin(i == INLAYI_C ? &sweeper->output.courier : &sweeper->inputs[i], engine,
                             plan, i);
    int slot = sweeper->output.courier.work_slot;
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        sweeper->turns[i] = slot < 0 ? -1 : inlayi_turn_in_slot(&plan->cuts[i], slot);

    int64_t patches = inlayi_size_patches(plan, engine->workers, sweeper->patch_size);
    sweeper->panel_count = plan->cuts[INLAYI_M].sweep + plan->cuts[INLAYI_N].sweep;
    if ((patches > sweeper->patch_room &&
         !INLAYI_RESIZE(inlayi_patch, &sweeper->patches, patches)) ||
        (sweeper->panel_count > sweeper->panel_room &&
         !INLAYI_RESIZE(inlayi_sheet *, &sweeper->panels, 2 * sweeper->panel_count)))
        return inlayi_no_memory("the plan of a GEMM");
    sweeper->patch_room = inlayi_max(sweeper->patch_room, patches);
    sweeper->panel_room = inlayi_max(sweeper->panel_room, sweeper->panel_count);
    for (int64_t i = 0; i < 2 * sweeper->panel_count; i++)
        sweeper->panels[i] = NULL;
    return inlay_ok();
}

// Has the panels packed that can be. All ranks have the same `widths`, for A and B.
static inline void inlayi_sweeper_pack(inlayi_sweeper *sweeper, const int64_t widths[2]) {
    for (int i = INLAYI_A; i <= INLAYI_B; i++) {
        const inlayi_operand *operand = &sweeper->plan->operands[i];
        inlayi_packing packing = {widths[i], operand->dimension[1] == INLAYI_K};
        if (inlayi_can_pack(sweeper->plan, operand))
            sweeper->inputs[i].packing = packing;
    }
}

static inline inlayi_cut_part inlayi_tile_part(const inlayi_sweeper *sweeper, int side,
                                               int64_t tile) {
    return inlayi_part_at(&sweeper->plan->cuts[side], sweeper->round[side], tile);
}

static inline int64_t inlayi_own_length(const inlayi_sweeper *sweeper, int dimension,
                                        inlayi_cut_part part) {
    int turn = sweeper->turns[dimension];
    return turn < 0 ? 0 : inlayi_part_length(&sweeper->plan->cuts[dimension], turn, part);
}

static inline inlayi_sheet **inlayi_panel_at(const inlayi_sweeper *sweeper, int64_t step, int side,
                                             int64_t tile) {
    return &sweeper->panels[step % 2 * sweeper->panel_count +
                            side * sweeper->plan->cuts[INLAYI_M].sweep + tile];
}

static inline void inlayi_release_panels(inlayi_sweeper *sweeper, int64_t step) {
    for (int64_t i = 0; i < sweeper->panel_count; i++)
        inlayi_release_sheet(sweeper->engine, inlayi_panel_at(sweeper, step, INLAYI_A, i));
}

static inline inlay_status inlayi_make_patches(inlayi_sweeper *sweeper, int64_t i, int64_t j) {
    inlayi_engine *engine = sweeper->engine;
    inlayi_cut_part down = inlayi_tile_part(sweeper, INLAYI_M, i),
                    across = inlayi_tile_part(sweeper, INLAYI_N, j);
    int64_t rows = inlayi_own_length(sweeper, INLAYI_M, down),
            columns = inlayi_own_length(sweeper, INLAYI_N, across);
    const int64_t *size = sweeper->patch_size;
    for (int64_t column = 0; column < columns; column += size[1]) {
        for (int64_t row = 0; row < rows; row += size[0]) {
            inlayi_patch patch = {
                NULL,
                {i, j},
                {row, column},
                {inlayi_min(size[0], rows - row), inlayi_min(size[1], columns - column)}};
            inlayi_site corner = inlayi_in_array(INLAYI_C, down.start + row, across.start + column);
            INLAY_TRY(sweeper->plan->operands[INLAYI_C].stays
                          ? engine->ops->view(engine, &corner, patch.shape, &patch.sheet)
                          : engine->ops->scratch(engine, INLAYI_C, patch.shape, &patch.sheet));
            sweeper->patches[sweeper->patch_count++] = patch;
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_fetch_panels(inlayi_sweeper *sweeper, int64_t step) {
    const inlayi_cut *cuts = sweeper->plan->cuts;
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        inlayi_cut_part parts[3];
        parts[!side] = inlayi_tile_part(sweeper, !side, 0); // a rank that lacks it has no tiles
        parts[INLAYI_K] = inlayi_part_at(&cuts[INLAYI_K], step, 0);
        for (int64_t tile = 0; tile < cuts[side].sweep; tile++) {
            parts[side] = inlayi_tile_part(sweeper, side, tile);
            INLAY_TRY(inlayi_fetch_panel(&sweeper->inputs[side], parts,
                                         inlayi_panel_at(sweeper, step, side, tile)));
        }
    }
    return inlay_ok();
}

// With a `depth` of 0 it only scales.
static inline inlay_status inlayi_multiply_step(inlayi_sweeper *sweeper, int64_t step,
                                                int64_t depth) {
    const inlay_gemm_desc *desc = sweeper->desc;
    const inlay_scalar zero = {0, 0}, one = {1, 0};
    const inlayi_cut *cuts = sweeper->plan->cuts;
    for (int64_t j = 0; !sweeper->begun && j < cuts[INLAYI_N].sweep; j++)
        for (int64_t i = 0; i < cuts[INLAYI_M].sweep; i++)
            INLAY_TRY(inlayi_make_patches(sweeper, i, j));
    inlayi_tile_product update = INLAYI_ZERO;
    update.product.type = desc->c.type;
    update.product.transpose_a = desc->transpose_a;
    update.product.transpose_b = desc->transpose_b;
    update.product.k = depth;
    update.product.alpha = desc->alpha;
    update.product.beta = sweeper->plan->operands[INLAYI_C].stays ? desc->beta : zero;
    for (int i = INLAYI_A; i <= INLAYI_B; i++)
        update.packed[i] = sweeper->inputs[i].packing.width > 0;
    if (sweeper->begun)
        update.product.beta = one;
    sweeper->begun = true;
    for (int64_t i = 0; i < sweeper->patch_count; i++) {
        const inlayi_patch *patch = &sweeper->patches[i];
        update.product.m = patch->shape[0];
        update.product.n = patch->shape[1];
        memcpy(update.start, patch->start, sizeof update.start);
        INLAY_TRY(sweeper->engine->ops->multiply(
            sweeper->engine, &update, patch->sheet,
            *inlayi_panel_at(sweeper, step, INLAYI_A, patch->tile[0]),
            *inlayi_panel_at(sweeper, step, INLAYI_B, patch->tile[1])));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_run_steps(inlayi_sweeper *sweeper) {
    const inlayi_cut *k = &sweeper->plan->cuts[INLAYI_K];
    if (k->rounds == 0)
        return inlayi_multiply_step(sweeper, 0, 0);
    INLAY_TRY(inlayi_fetch_panels(sweeper, 0));
    for (int64_t step = 0; step < k->rounds; step++) {
        if (step + 1 < k->rounds)
            INLAY_TRY(inlayi_fetch_panels(sweeper, step + 1));
        if (!sweeper->primed)
            sweeper->engine->ops->prime(sweeper->engine);
        sweeper->primed = true;
        int64_t depth = inlayi_own_length(sweeper, INLAYI_K, inlayi_part_at(k, step, 0));
        if (depth > 0)
            INLAY_TRY(inlayi_multiply_step(sweeper, step, depth));
        inlayi_release_panels(sweeper, step);
    }
    return inlay_ok();
}

// Each tile is one patch.
static inline inlay_status inlayi_sum_tiles(inlayi_sweeper *sweeper) {
    const inlayi_cut *cuts = sweeper->plan->cuts;
    inlayi_patch *patch = sweeper->patches, *end = patch + sweeper->patch_count;
    for (int64_t j = 0; j < cuts[INLAYI_N].sweep; j++) {
        for (int64_t i = 0; i < cuts[INLAYI_M].sweep; i++) {
            const inlayi_cut_part parts[] = {inlayi_tile_part(sweeper, INLAYI_M, i),
                                             inlayi_tile_part(sweeper, INLAYI_N, j),
                                             {0, 0}};
            bool mine = patch < end && patch->tile[0] == i && patch->tile[1] == j;
            INLAY_TRY(inlayi_sum_tile(&sweeper->output, parts, mine ? patch->sheet : NULL));
            if (mine)
                inlayi_release_sheet(sweeper->engine, &patch++->sheet);
        }
    }
    return inlay_ok();
}

static inline inlay_status inlayi_multiply_and_sum(inlayi_sweeper *sweeper) {
    INLAY_TRY(inlayi_run_steps(sweeper));
    return sweeper->plan->operands[INLAYI_C].stays ? inlay_ok() : inlayi_sum_tiles(sweeper);
}

static inline inlay_status inlayi_run_sweep(inlayi_sweeper *sweeper) {
    sweeper->begun = false;
    sweeper->patch_count = 0;
    inlay_status status = inlayi_multiply_and_sum(sweeper);
    inlayi_release_panels(sweeper, 0);
    inlayi_release_panels(sweeper, 1);
    for (int64_t i = 0; i < sweeper->patch_count; i++)
        inlayi_release_sheet(sweeper->engine, &sweeper->patches[i].sheet);
    return inlayi_pass_on(&status);
}

// Leaves no sheet unreleased.
static inline inlay_status inlayi_run_sweeps(inlayi_sweeper *sweeper) {
    const inlayi_cut *cuts = sweeper->plan->cuts;
    int64_t *round = sweeper->round;
    for (round[INLAYI_N] = 0; round[INLAYI_N] < cuts[INLAYI_N].rounds; round[INLAYI_N]++)
        for (round[INLAYI_M] = 0; round[INLAYI_M] < cuts[INLAYI_M].rounds; round[INLAYI_M]++)
            INLAY_TRY(inlayi_run_sweep(sweeper));
    return inlay_ok();
}

#endif
