// The engine that makes tasks and messages of a schedule. A sheet is a datum. The program's arrays
// need none for moves: nothing writes an input during the call, and each element of an output that
// is moved to is written once.
#ifndef INLAYI_GEMM_TASKS_H
#define INLAYI_GEMM_TASKS_H

#include "../task/data_api.h"
#include "bodies.h"
#include "plan.h"

typedef struct inlayi_tasker {
    inlayi_engine engine;
    inlay_context *context;
    const char *const *names; // of the operands' sheets
    int devices[3];           // where this rank's arrays are
    inlayi_class *product_class, *move_class;
    inlayi_reference last_store; // moves into an array on a GPU run one after another

    int64_t budget, limit; // on scratch in use, and on the pool
    int64_t log_budget;    // the context's own, which is lowered for the call
    int64_t held;          // scratch that has not been released

    // The latest products, if each must wait for an earlier one.
    inlayi_reference *recent;
    int64_t lead, products;
} inlayi_tasker;

static inline inlayi_datum *inlayi_datum_in(inlayi_sheet *sheet) {
    return (inlayi_datum *)sheet;
}

// Waits for earlier sheets to be done with, as long as there are any, until the new one has room.
static inline inlay_status inlayi_tasker_scratch(inlayi_engine *engine, int operand,
                                                 const int64_t shape[2], inlayi_sheet **made) {
    inlayi_tasker *tasker = (inlayi_tasker *)engine;
    inlay_context *context = tasker->context;
    inlayi_pool *pool = &context->scratch;
    inlay_type type = engine->matrices[operand]->type;
    int64_t bytes = inlayi_pool_footprint(shape[0] * shape[1] * inlay_type_size(type));
    inlayi_limit_backlog(context, inlayi_max(0, tasker->budget - tasker->held - bytes));
    while (!inlayi_pool_best_fit(pool, bytes) && pool->size + bytes > tasker->limit) {
        inlayi_pool_trim(pool, tasker->limit - bytes); // its free room is in pieces too small
        if (pool->size + bytes <= tasker->limit || context->retiring_bytes == 0)
            break;
        inlayi_limit_backlog(context, context->retiring_bytes - 1);
    }
    inlayi_datum *datum = NULL;
    pool->limit = inlayi_max(tasker->limit, pool->size + bytes);
    inlay_status status =
        inlayi_scratch_make(context, tasker->names[operand], type, shape[0], shape[1], &datum);
    pool->limit = INT64_MAX;
    tasker->held += status.code == INLAY_OK ? datum->scratch->bytes : 0;
    *made = (inlayi_sheet *)datum;
    return status;
}

static inline inlay_status inlayi_tasker_view(inlayi_engine *engine, const inlayi_site *corner,
                                              const int64_t shape[2], inlayi_sheet **made) {
    inlayi_tasker *tasker = (inlayi_tasker *)engine;
    int device = tasker->devices[corner->operand];
    inlayi_framed framed = inlayi_locate_site(engine, corner);
    inlayi_array array =
        inlayi_array_of(tasker->names[corner->operand], engine->matrices[corner->operand]->type,
                        shape[0], shape[1], framed.address, framed.ld);
    inlayi_datum *datum = NULL;
    INLAY_TRY(device == INLAYI_CPU ? inlayi_datum_make(tasker->context, array, &datum)
                                   : inlayi_resident_make(tasker->context, device, array, &datum));
    *made = (inlayi_sheet *)datum;
    return inlay_ok();
}

static inline void inlayi_tasker_release(inlayi_engine *engine, inlayi_sheet *sheet) {
    inlayi_tasker *tasker = (inlayi_tasker *)engine;
    inlayi_datum *datum = inlayi_datum_in(sheet);
    tasker->held -= datum->scratch ? datum->scratch->bytes : 0;
    inlayi_retire(tasker->context, datum);
}

// If one end is an array on a GPU, the other is a sheet.
static inline inlay_status inlayi_tasker_move(inlayi_engine *engine, inlayi_move *move,
                                              const inlayi_site *to, const inlayi_site *from) {
    inlayi_tasker *tasker = (inlayi_tasker *)engine;
    size_t row_bytes = (size_t)move->rows.count * sizeof(inlayi_run);
    size_t column_bytes = (size_t)move->columns.count * sizeof(inlayi_run);
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_task_make(tasker->context, tasker->move_class, 2, 1,
                               sizeof(inlayi_move_arguments) + row_bytes + column_bytes, &node));
    inlayi_move_arguments *arguments = (inlayi_move_arguments *)node->task.arguments;
    const inlayi_site *sites[] = {to, from};
    inlayi_framed *ends[] = {&move->to, &move->from};
    const inlay_mode modes[] = {
        inlayi_scalar_is_zero(move->beta) ? INLAY_COMMUTE : INLAY_READ_WRITE, INLAY_READ};
    arguments->device = NULL;
    for (int i = 0; i < INLAYI_LENGTH(sites); i++) {
        inlayi_framed in_buffer = {sites[i]->frame, NULL, 0};
        *ends[i] = sites[i]->sheet ? in_buffer : inlayi_locate_site(engine, sites[i]);
        if (sites[i]->sheet)
            inlayi_task_access(node, inlayi_datum_in(sites[i]->sheet), modes[i]);
        else if (engine->on_device[sites[i]->operand])
            arguments->device =
                tasker->context->machine.devices[tasker->devices[sites[i]->operand]];
    }
    bool stores = arguments->device && !to->sheet;
    if (stores && tasker->last_store.node)
        inlayi_node_follow(node, tasker->last_store);
    arguments->move = *move;
    memcpy(arguments + 1, move->rows.runs, row_bytes);
    memcpy((char *)(arguments + 1) + row_bytes, move->columns.runs, column_bytes);
    node->priority = 1; // other ranks may be waiting for it
    inlayi_reference admitted = inlayi_admit(tasker->context, node);
    if (stores)
        tasker->last_store = admitted;
    return inlay_ok();
}

static inline inlay_status inlayi_tasker_multiply(inlayi_engine *engine,
                                                  const inlayi_tile_product *update,
                                                  inlayi_sheet *c, inlayi_sheet *a,
                                                  inlayi_sheet *b) {
    inlayi_tasker *tasker = (inlayi_tasker *)engine;
    const inlay_product *product = &update->product;
    inlayi_node *node = NULL;
    INLAY_TRY(
        inlayi_task_make(tasker->context, tasker->product_class, 3, 1, sizeof *update, &node));
    memcpy(node->task.arguments, update, sizeof *update);
    node->task.work = (inlayi_type_is_complex(product->type) ? 8.0 : 2.0) * (double)product->m *
                      (double)product->n * (double)inlayi_max(1, product->k);
    inlayi_task_access(node, inlayi_datum_in(c),
                       inlayi_scalar_is_zero(product->beta) ? INLAY_WRITE : INLAY_READ_WRITE);
    if (a && b) {
        inlayi_task_access(node, inlayi_datum_in(a), INLAY_READ);
        inlayi_task_access(node, inlayi_datum_in(b), INLAY_READ);
    }
    inlayi_reference *earlier =
        tasker->recent ? &tasker->recent[tasker->products++ % tasker->lead] : NULL;
    if (earlier && earlier->node)
        inlayi_node_follow(node, *earlier);
    inlayi_reference admitted = inlayi_admit(tasker->context, node);
    if (earlier)
        *earlier = admitted;
    return inlay_ok();
}

static inline inlay_status inlayi_tasker_send(inlayi_engine *engine, int peer, uint64_t key,
                                              inlayi_sheet *sheet) {
    inlay_context *context = ((inlayi_tasker *)engine)->context;
    return inlayi_transfer(context, INLAYI_SEND, inlayi_program_route(context, peer, key),
                           inlayi_datum_in(sheet));
}

static inline inlay_status inlayi_tasker_receive(inlayi_engine *engine, int peer, uint64_t key,
                                                 inlayi_sheet *sheet) {
    inlay_context *context = ((inlayi_tasker *)engine)->context;
    return inlayi_transfer(context, INLAYI_RECEIVE, inlayi_program_route(context, peer, key),
                           inlayi_datum_in(sheet));
}

// A rank that started on panels of its own would not see its peers' first requests until that
// product was over, and they would sit idle meanwhile.
static inline void inlayi_tasker_prime(inlayi_engine *engine) {
    inlay_context *context = ((inlayi_tasker *)engine)->context;
    if (context->transport.size > 1)
        inlayi_drain(context);
}

// `tasker` starts zeroed, and has been given its matrices and their devices. Close it even on
// failure.
static inline inlay_status inlayi_tasker_open(inlayi_tasker *tasker, inlay_context *context,
                                              const inlayi_plan *plan) {
    static const inlayi_engine_ops ops = {
        inlayi_tasker_scratch,  inlayi_tasker_view, inlayi_tasker_release, inlayi_tasker_move,
        inlayi_tasker_multiply, inlayi_tasker_send, inlayi_tasker_receive, inlayi_tasker_prime};
    inlay_incarnation on_cpu = INLAYI_ZERO;
    on_cpu.backend = "cpu";
    on_cpu.body = inlayi_move_body;
    tasker->engine.ops = &ops;
    tasker->engine.rank = context->transport.rank;
    tasker->context = context;
    tasker->budget = plan->workspace;
    tasker->limit = inlayi_pool_limit(plan);
    tasker->log_budget = context->journal.budget;
    if (!context->machine.options.recovery_memory)
        context->journal.budget =
            inlayi_min(tasker->log_budget, inlayi_max(0, tasker->limit - tasker->budget));
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        tasker->engine.on_device[i] = tasker->devices[i] != INLAYI_CPU;
    INLAY_TRY(inlayi_internal_class(context, "move", &on_cpu, &tasker->move_class));
    tasker->move_class->uncounted = true;
    return inlay_ok();
}

// For a schedule that has products.
static inline inlay_status inlayi_tasker_expect_products(inlayi_tasker *tasker,
                                                         const inlayi_plan *plan) {
    inlay_context *context = tasker->context;
    const inlayi_cut *m = &plan->cuts[INLAYI_M], *n = &plan->cuts[INLAYI_N];
    inlay_type type = tasker->engine.matrices[INLAYI_C]->type;
    char name[] = "?gemm";
    name[0] = inlayi_type_letter(type);
    inlay_incarnation anywhere = INLAYI_ZERO;
    anywhere.body = inlayi_product_body;
    anywhere.needs_fp64 = inlayi_type_is_fp64(type);
    anywhere.needs_gemm = type;
    INLAY_TRY(inlayi_internal_class(context, name, &anywhere, &tasker->product_class));
    bool gpus = inlayi_has_working_gpu(context, tasker->product_class);
    tasker->engine.workers = gpus ? 1 : context->machine.threads;
    if (!gpus || plan->gpus == 0 || m->rounds * n->rounds == 1)
        return inlay_ok();
    // The next sweep's tiles are ready at once, and would push this one's off the GPUs.
    tasker->lead = m->sweep * n->sweep + plan->gpus;
    tasker->recent = INLAYI_NEW(inlayi_reference, tasker->lead);
    return tasker->recent ? inlay_ok() : inlayi_no_memory("the plan of a GEMM");
}

static inline void inlayi_tasker_close(inlayi_tasker *tasker) {

    if (tasker->context)
        tasker->context->journal.budget = tasker->log_budget;
    free(tasker->recent);
}

#endif
