// Turning a plan into this rank's tasks: for each sweep, the panels of one step and then the
// products of the step before.
#ifndef INLAYI_GEMM_SWEEP_H
#define INLAYI_GEMM_SWEEP_H

#include "panel.h"
#include "product.h"

// The part of a tile of C that one task updates; usually all of it.
typedef struct inlayi_patch {
    inlayi_datum *datum;
    int64_t tile[2];  // its tile's place in the sweep
    int64_t start[2]; // its first row and column in that
} inlayi_patch;

// One rank's state while it submits a GEMM. It owns the data in `patches` and `panels`.
typedef struct inlayi_sweeper {
    inlay_context *context;
    const inlay_gemm_desc *desc;
    inlayi_plan plan;
    int64_t patch_size[2];
    inlayi_steps steps;
    inlayi_feeder feeders[2];
    inlayi_class *product_class;
    uint64_t panels_seen; // by every rank; names their messages

    // This sweep, for each side: its first tile, and how many of its tiles this rank has.
    int64_t first[2], count[2];
    inlayi_patch *patches;
    int64_t patch_count;
    inlayi_datum **panels[2][2]; // by the parity of the step, then by side
} inlayi_sweeper;

static inline void inlayi_retire_panels(inlayi_sweeper *sweeper, int parity) {
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        for (int64_t i = 0; i < sweeper->count[side]; i++) {
            inlayi_retire(sweeper->context, sweeper->panels[parity][side][i]);
            sweeper->panels[parity][side][i] = NULL;
        }
    }
}

static inline void inlayi_sweeper_close(inlayi_sweeper *sweeper) {
    inlayi_steps_close(&sweeper->steps);
    free(sweeper->patches);
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        free(sweeper->feeders[side].outer.runs);
        free(sweeper->feeders[side].inner.runs);
        free(sweeper->panels[0][side]);
        free(sweeper->panels[1][side]);
    }
}

static inline inlay_status inlayi_gemm_classes(inlayi_sweeper *sweeper, inlayi_class **gather) {
    inlay_type type = sweeper->desc->c.type;
    char name[] = "?gemm";
    name[0] = inlayi_type_letter(type);
    inlay_incarnation anywhere = INLAYI_ZERO, on_cpu = INLAYI_ZERO;
    anywhere.body = inlayi_product_body;
    anywhere.needs_fp64 = inlayi_type_is_fp64(type);
    anywhere.needs_gemm = type;
    on_cpu.backend = "cpu";
    on_cpu.body = inlayi_gather_body;
    INLAY_TRY(inlayi_internal_class(sweeper->context, name, &anywhere, &sweeper->product_class));
    INLAY_TRY(inlayi_internal_class(sweeper->context, "gather", &on_cpu, gather));
    (*gather)->uncounted = true;
    return inlay_ok();
}

// Submits nothing yet. On failure, close it.
static inline inlay_status inlayi_sweeper_open(inlayi_sweeper *sweeper, inlay_context *context,
                                               const inlay_gemm_desc *desc) {
    inlayi_resources resources = {context->fleet.most_threads, context->fleet.most_gpus,
                                  context->fleet.least_gpu_memory, context->fleet.most_depth};
    inlayi_class *gather_class = NULL;
    sweeper->context = context;
    sweeper->desc = desc;
    sweeper->plan = inlayi_plan_gemm(desc, &resources);
    INLAY_TRY(inlayi_gemm_classes(sweeper, &gather_class));
    INLAY_TRY(inlayi_steps_open(&sweeper->steps, &sweeper->plan));

    const inlayi_operand *operands = sweeper->plan.operands;
    bool alone = !inlayi_has_working_gpu(context, sweeper->product_class);
    inlayi_plan_patches(&sweeper->plan, alone ? context->machine.threads : 1, sweeper->patch_size);
    int64_t patches = 1;
    for (int side = INLAYI_A; side <= INLAYI_B; side++)
        patches *=
            operands[side].sweep * inlayi_divide_up(operands[side].tile, sweeper->patch_size[side]);
    sweeper->patches = INLAYI_NEW(inlayi_patch, patches);
    bool allocated = sweeper->patches != NULL;
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        inlayi_feeder *feeder = &sweeper->feeders[side];
        feeder->context = context;
        feeder->name = side == INLAYI_A ? "panel of A" : "panel of B";
        feeder->matrix = side == INLAYI_A ? &desc->a : &desc->b;
        feeder->operand = &operands[side];
        feeder->opposite = &operands[!side];
        feeder->gather_class = gather_class;
        feeder->steps = &sweeper->steps;
        feeder->outer.runs = INLAYI_NEW(inlayi_run, operands[side].tile);
        feeder->inner.runs = INLAYI_NEW(inlayi_run, sweeper->plan.depth);
        sweeper->panels[0][side] = INLAYI_NEW(inlayi_datum *, operands[side].sweep);
        sweeper->panels[1][side] = INLAYI_NEW(inlayi_datum *, operands[side].sweep);
        allocated = allocated && feeder->outer.runs && feeder->inner.runs &&
                    sweeper->panels[0][side] && sweeper->panels[1][side];
    }
    return allocated ? inlay_ok() : inlayi_no_memory("the plan of a GEMM");
}

static inline int inlayi_own_position(const inlayi_sweeper *sweeper, int side) {
    return inlayi_axis_position(sweeper->plan.operands[side].target,
                                sweeper->context->transport.rank);
}

// Makes data of the patches of one of the sweep's tiles.
static inline inlay_status inlayi_register_patches(inlayi_sweeper *sweeper, int64_t i, int64_t j) {
    const inlay_matrix *c = &sweeper->desc->c;
    const inlayi_operand *a = &sweeper->plan.operands[INLAYI_A], *b = a + 1;
    const int64_t *size = sweeper->patch_size;
    int rank = sweeper->context->transport.rank;
    int64_t top = (sweeper->first[INLAYI_A] + i) * a->tile,
            left = (sweeper->first[INLAYI_B] + j) * b->tile;
    int64_t rows = inlayi_min(a->tile, inlay_local_rows(c, rank) - top);
    int64_t columns = inlayi_min(b->tile, inlay_local_columns(c, rank) - left);
    int64_t ld = inlayi_matrix_ld(c, rank);
    for (int64_t column = 0; column < columns; column += size[INLAYI_B]) {
        for (int64_t row = 0; row < rows; row += size[INLAYI_A]) {
            inlayi_patch patch = {NULL, {i, j}, {row, column}};
            int64_t offset = top + row + (left + column) * ld;
            inlayi_array array =
                inlayi_array_of("tile of C", c->type, inlayi_min(size[INLAYI_A], rows - row),
                                inlayi_min(size[INLAYI_B], columns - column),
                                (char *)c->local + offset * inlay_type_size(c->type), ld);
            INLAY_TRY(inlayi_datum_make(sweeper->context, array, &patch.datum));
            sweeper->patches[sweeper->patch_count++] = patch;
        }
    }
    return inlay_ok();
}

// Finds this rank's tiles in the sweep that starts at `first`, and makes data of them.
static inline inlay_status inlayi_register_tiles(inlayi_sweeper *sweeper) {
    const inlay_matrix *c = &sweeper->desc->c;
    const inlayi_operand *a = &sweeper->plan.operands[INLAYI_A], *b = a + 1;
    int rank = sweeper->context->transport.rank;
    int64_t rows = inlay_local_rows(c, rank) - sweeper->first[INLAYI_A] * a->tile;
    int64_t columns = inlay_local_columns(c, rank) - sweeper->first[INLAYI_B] * b->tile;
    bool any = rows > 0 && columns > 0;
    sweeper->count[INLAYI_A] = any ? inlayi_min(a->sweep, inlayi_divide_up(rows, a->tile)) : 0;
    sweeper->count[INLAYI_B] = any ? inlayi_min(b->sweep, inlayi_divide_up(columns, b->tile)) : 0;

    for (int64_t j = 0; j < sweeper->count[INLAYI_B]; j++)
        for (int64_t i = 0; i < sweeper->count[INLAYI_A]; i++)
            INLAY_TRY(inlayi_register_patches(sweeper, i, j));
    return inlay_ok();
}

static inline inlay_status inlayi_submit_panels(inlayi_sweeper *sweeper, int parity) {
    for (int side = INLAYI_A; side <= INLAYI_B; side++) {
        inlayi_feeder *feeder = &sweeper->feeders[side];
        feeder->opposite_tile = sweeper->first[!side];
        for (int64_t i = 0; i < feeder->operand->sweep; i++) {
            feeder->tile = sweeper->first[side] + i;
            feeder->key = sweeper->panels_seen++;
            feeder->target = i < sweeper->count[side] ? inlayi_own_position(sweeper, side) : -1;
            inlay_status status = inlayi_submit_panel(feeder);
            sweeper->panels[parity][side][i] = feeder->panel;
            INLAY_TRY(status);
        }
    }
    return inlay_ok();
}

// A product that only scales has no panels.
static inline inlay_status inlayi_submit_product(inlayi_sweeper *sweeper, const inlayi_patch *patch,
                                                 int64_t step) {
    inlayi_datum *a = sweeper->panels[step % 2][INLAYI_A][patch->tile[INLAYI_A]];
    inlayi_datum *b = sweeper->panels[step % 2][INLAYI_B][patch->tile[INLAYI_B]];
    const inlay_gemm_desc *desc = sweeper->desc;
    const inlay_scalar one = {1, 0};
    inlay_product product = INLAYI_ZERO;
    product.type = desc->c.type;
    product.transpose_a = desc->transpose_a;
    product.transpose_b = desc->transpose_b;
    product.m = patch->datum->array.rows;
    product.n = patch->datum->array.columns;
    if (a)
        product.k = desc->transpose_a == INLAY_NO_TRANSPOSE ? a->array.columns : a->array.rows;
    product.alpha = desc->alpha;
    product.beta = step == 0 ? desc->beta : one;

    inlayi_product_arguments arguments = {product,
                                          {patch->start[INLAYI_A], patch->start[INLAYI_B]}};
    inlayi_node *node = NULL;
    INLAY_TRY(
        inlayi_task_make(sweeper->context, sweeper->product_class, 3, 0, sizeof arguments, &node));
    memcpy(node->task.arguments, &arguments, sizeof arguments);
    node->task.work = (inlayi_type_is_complex(product.type) ? 8.0 : 2.0) * (double)product.m *
                      (double)product.n * (double)inlayi_max(1, product.k);
    inlayi_task_access(node, patch->datum,
                       inlayi_scalar_is_zero(product.beta) ? INLAY_WRITE : INLAY_READ_WRITE);
    if (a) {
        inlayi_task_access(node, a, INLAY_READ);
        inlayi_task_access(node, b, INLAY_READ);
    }
    inlayi_admit(sweeper->context, node);
    return inlay_ok();
}

static inline inlay_status inlayi_submit_products(inlayi_sweeper *sweeper, int64_t step) {
    for (int64_t i = 0; i < sweeper->patch_count; i++)
        INLAY_TRY(inlayi_submit_product(sweeper, &sweeper->patches[i], step));
    inlayi_retire_panels(sweeper, (int)(step % 2));
    return inlay_ok();
}

static inline inlay_status inlayi_submit_steps(inlayi_sweeper *sweeper) {
    inlay_context *context = sweeper->context;
    bool opening = sweeper->panels_seen == 0;
    bool more = !inlayi_scalar_is_zero(sweeper->desc->alpha);
    inlayi_steps_rewind(&sweeper->steps);
    for (int64_t step = 0; more || step < 2; step++) {
        more = more && inlayi_next_step(&sweeper->steps);
        if (more) {
            inlayi_limit_backlog(context, (INLAYI_STEPS_IN_FLIGHT - 2) * sweeper->plan.step_bytes);
            INLAY_TRY(inlayi_submit_panels(sweeper, (int)(step % 2)));
        }
        // A rank that started on panels of its own would not see its peers' first requests until
        // that product was over, and they would sit idle meanwhile.
        if (opening && step == 1 && context->transport.size > 1)
            inlayi_drain(context);
        if (step > 0)
            INLAY_TRY(inlayi_submit_products(sweeper, step - 1));
    }
    return inlay_ok();
}

static inline inlay_status inlayi_submit_sweep(inlayi_sweeper *sweeper) {
    inlay_status status = inlayi_register_tiles(sweeper);
    if (status.code == INLAY_OK)
        status = inlayi_submit_steps(sweeper);
    inlayi_retire_panels(sweeper, 0);
    inlayi_retire_panels(sweeper, 1);
    for (int64_t i = 0; i < sweeper->patch_count; i++)
        inlayi_retire(sweeper->context, sweeper->patches[i].datum);
    sweeper->patch_count = 0;
    return status;
}

static inline inlay_status inlayi_submit_sweeps(inlayi_sweeper *sweeper) {
    const inlayi_operand *a = &sweeper->plan.operands[INLAYI_A], *b = a + 1;
    int64_t *first = sweeper->first;
    for (first[INLAYI_B] = 0; first[INLAYI_B] < b->tiles; first[INLAYI_B] += b->sweep)
        for (first[INLAYI_A] = 0; first[INLAYI_A] < a->tiles; first[INLAYI_A] += a->sweep)
            INLAY_TRY(inlayi_submit_sweep(sweeper));
    return inlay_ok();
}

#endif
