// Turning a plan into this rank's tasks: for each sweep, the panels of one step and then the
// products of the step before.
#ifndef INLAYI_GEMM_SWEEP_H
#define INLAYI_GEMM_SWEEP_H

#include "panel.h"

// The arguments are a product that lacks its arrays. The buffers are C, then A and B if it has any.
static inline inlay_status inlayi_product_body(const inlay_job *job) {
    inlay_product product = *(const inlay_product *)job->arguments;
    product.c = job->buffers[0].address;
    product.ldc = job->buffers[0].ld;
    product.lda = product.m;
    product.ldb = product.n;
    if (job->buffer_count > 1) {
        product.a = job->buffers[1].address;
        product.lda = job->buffers[1].ld;
        product.b = job->buffers[2].address;
        product.ldb = job->buffers[2].ld;
    }
    product.poller = job->poller;
    inlay_status status = inlay_device_gemm(job->stream, &product);
    // A GPU's library that lacks a kernel or workspace has written nothing, so the CPU can step in.
    if ((status.code == INLAY_UNSUPPORTED || status.code == INLAY_OUT_OF_MEMORY) &&
        strcmp(job->stream.device->info.backend, "cpu") != 0)
        status.code = INLAY_DECLINED;
    return status;
}

// One rank's state while it submits a GEMM. It owns the data in `tiles` and `panels`.
typedef struct inlayi_sweeper {
    inlay_context *context;
    const inlay_gemm_desc *desc;
    inlayi_plan plan;
    inlayi_steps steps;
    inlayi_feeder feeders[2];
    inlayi_class *product_class;
    uint64_t panels_seen; // by every rank; names their messages

    // This sweep, for each side: its first tile, and how many of its tiles this rank has.
    int64_t first[2], count[2];
    inlayi_datum **tiles;
    inlayi_datum **panels[2][2]; // by the parity of the step, then by side
} inlayi_sweeper;

static inline void inlayi_retire_all(inlay_context *context, inlayi_datum **data, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        inlayi_retire(context, data[i]);
        data[i] = NULL;
    }
}

static inline void inlayi_retire_panels(inlayi_sweeper *sweeper, int parity) {
    for (int side = INLAYI_A; side <= INLAYI_B; side++)
        inlayi_retire_all(sweeper->context, sweeper->panels[parity][side], sweeper->count[side]);
}

static inline void inlayi_sweeper_close(inlayi_sweeper *sweeper) {
    inlayi_steps_close(&sweeper->steps);
    free(sweeper->tiles);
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
    inlay_incarnation anywhere = {
        NULL, inlayi_product_body, inlayi_type_is_fp64(type), type, NULL, NULL, NULL};
    inlay_incarnation on_cpu = {"cpu", inlayi_gather_body, false, INLAY_UNTYPED, NULL, NULL, NULL};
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
    sweeper->tiles =
        INLAYI_NEW(inlayi_datum *, operands[INLAYI_A].sweep * operands[INLAYI_B].sweep);
    bool allocated = sweeper->tiles != NULL;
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

    inlayi_datum **next = sweeper->tiles;
    int64_t ld = inlayi_matrix_ld(c, rank);
    for (int64_t j = 0; j < sweeper->count[INLAYI_B]; j++) {
        for (int64_t i = 0; i < sweeper->count[INLAYI_A]; i++) {
            int64_t offset = (sweeper->first[INLAYI_A] + i) * a->tile +
                             (sweeper->first[INLAYI_B] + j) * b->tile * ld;
            inlayi_array tile =
                inlayi_array_of("tile of C", c->type, inlayi_min(a->tile, rows - i * a->tile),
                                inlayi_min(b->tile, columns - j * b->tile),
                                (char *)c->local + offset * inlay_type_size(c->type), ld);
            INLAY_TRY(inlayi_datum_make(sweeper->context, tile, next++));
        }
    }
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

// `a` and `b` are NULL for a product that only scales.
static inline inlay_status inlayi_submit_product(inlayi_sweeper *sweeper, inlayi_datum *tile,
                                                 inlayi_datum *a, inlayi_datum *b, bool first) {
    const inlay_gemm_desc *desc = sweeper->desc;
    const inlay_scalar one = {1, 0};
    inlay_product product = INLAYI_ZERO;
    product.type = desc->c.type;
    product.transpose_a = desc->transpose_a;
    product.transpose_b = desc->transpose_b;
    product.m = tile->array.rows;
    product.n = tile->array.columns;
    if (a)
        product.k = desc->transpose_a == INLAY_NO_TRANSPOSE ? a->array.columns : a->array.rows;
    product.alpha = desc->alpha;
    product.beta = first ? desc->beta : one;

    inlayi_node *node = NULL;
    INLAY_TRY(
        inlayi_task_make(sweeper->context, sweeper->product_class, 3, 0, sizeof product, &node));
    memcpy(node->task.arguments, &product, sizeof product);
    node->task.work = (inlayi_type_is_complex(product.type) ? 8.0 : 2.0) * (double)product.m *
                      (double)product.n * (double)inlayi_max(1, product.k);
    inlayi_task_access(node, tile,
                       inlayi_scalar_is_zero(product.beta) ? INLAY_WRITE : INLAY_READ_WRITE);
    if (a) {
        inlayi_task_access(node, a, INLAY_READ);
        inlayi_task_access(node, b, INLAY_READ);
    }
    inlayi_admit(sweeper->context, node);
    return inlay_ok();
}

static inline inlay_status inlayi_submit_products(inlayi_sweeper *sweeper, int64_t step) {
    int parity = (int)(step % 2);
    inlayi_datum **next = sweeper->tiles;
    for (int64_t j = 0; j < sweeper->count[INLAYI_B]; j++)
        for (int64_t i = 0; i < sweeper->count[INLAYI_A]; i++)
            INLAY_TRY(inlayi_submit_product(sweeper, *next++, sweeper->panels[parity][INLAYI_A][i],
                                            sweeper->panels[parity][INLAYI_B][j], step == 0));
    inlayi_retire_panels(sweeper, parity);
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
    inlayi_retire_all(sweeper->context, sweeper->tiles,
                      sweeper->count[INLAYI_A] * sweeper->count[INLAYI_B]);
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
