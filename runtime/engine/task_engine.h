// The engine that submits a schedule as tasks and messages.
#ifndef INLAYI_ENGINE_TASK_ENGINE_H
#define INLAYI_ENGINE_TASK_ENGINE_H

#include "task_moves.h"

// Whether the tile's old values are uploaded with this product. The first cannot take them, since
// it overwrites the tile.
static inline bool inlayi_adds_old_values(const inlayi_task_engine *task_engine,
                                          const inlayi_tile_product *update,
                                          const inlayi_commit *commit) {
    if (task_engine->spread.tiles > 0)
        return commit->updates == commit->reads_old_at;
    return task_engine->adds_output_late && update->is_last && !update->is_first;
}

static inline inlay_status inlayi_task_engine_multiply(inlayi_engine *engine,
                                                       const inlayi_tile_product *update,
                                                       inlayi_tile_handle *c, inlayi_tile_handle *a,
                                                       inlayi_tile_handle *b) {
    inlayi_task_engine *task_engine = (inlayi_task_engine *)engine;
    const inlay_product *product = &update->product;
    inlayi_commit *commit = inlayi_commit_of(c);
    if (commit && inlayi_is_committed(commit))
        return inlay_ok();
    inlay_task_desc desc = INLAYI_ZERO;
    desc.access_count = 4;
    desc.after_count = 1;
    inlayi_array *tile = &inlayi_datum_in(c)->array;
    inlayi_product_arguments arguments = {*update, false, NULL, task_engine->adds_output_late};
    // If the host must copy the tile to the user's array anyway, it adds beta C in the same pass.
    arguments.defers_beta = update->is_first && a && commit && !inlayi_datum_in(c)->on_gpu &&
                            !inlayi_scalar_is_zero(product->beta) &&
                            (!engine->pinned[INLAYI_C] || task_engine->adds_output_late);
    if (arguments.defers_beta)
        inlayi_array_add_to_home(tile, product->beta);
    inlayi_datum *old = NULL;
    if (commit && a && b && inlayi_adds_old_values(task_engine, update, commit)) {
        arguments.sum = tile;
        INLAY_TRY(
            inlayi_datum_make(&task_engine->context->graph, inlayi_array_alias(tile), 0, &old));
    }
    desc.arguments = &arguments;
    desc.argument_bytes = sizeof arguments;
    desc.flops = (inlay_type_is_complex(product->type) ? 8.0 : 2.0) * (double)product->m *
                 (double)product->n * (double)inlayi_max(1, product->k);
    inlayi_task *task = NULL;
    const inlay_status status =
        inlayi_task_make(&task_engine->context->sched, task_engine->product_class, &desc, 0, &task);
    if (status.code != INLAY_OK) {
        inlayi_retire(&task_engine->context->graph, old);
        return status;
    }
    const bool overwrites = inlayi_scalar_is_zero(product->beta) && product->m == tile->rows &&
                            product->n == tile->columns;
    inlayi_task_access(task, inlayi_datum_in(c), overwrites ? INLAY_WRITE : INLAY_READ_WRITE);
    if (a && b) {
        inlayi_task_access(task, inlayi_datum_in(a), INLAY_READ);
        inlayi_task_access(task, inlayi_datum_in(b), INLAY_READ);
    }
    if (old)
        inlayi_task_access(task, old, INLAY_READ);
    inlayi_task_confine(task, task_engine->gpus);
    inlayi_reference *earlier =
        task_engine->recent ? &task_engine->recent[task_engine->products % task_engine->lead]
                            : NULL;
    if (earlier && earlier->node)
        inlayi_node_follow(&task->node, *earlier);
    inlayi_reference admitted = inlayi_admit(task_engine->context, &task->node);
    inlayi_retire(&task_engine->context->graph, old);
    task_engine->products++;
    if (earlier)
        *earlier = admitted;
    return inlay_ok();
}

// The GPU that receives a tile, or NULL for the host. Receives are spread over the GPUs if they
// have peer access; otherwise it is faster for each to upload the tile over its own link.
static inline inlayi_gpu *inlayi_receiving_gpu(const inlayi_task_engine *task_engine,
                                               uint64_t key) {
    inlay_context *context = task_engine->context;
    uint64_t gpus = task_engine->gpus;
    for (uint64_t skips = gpus ? key % (uint64_t)__builtin_popcountll(gpus) : 0; skips; skips--)
        gpus &= gpus - 1;
    inlayi_gpu *chosen = gpus ? &context->sched.gpus[__builtin_ctzll(gpus)] : NULL;
    for (gpus = task_engine->gpus; chosen && gpus; gpus &= gpus - 1) {
        const inlayi_gpu *other = &context->sched.gpus[__builtin_ctzll(gpus)];
        if (!inlayi_mpi_reaches(&context->machine, chosen->device) ||
            (other != chosen && !inlayi_copies_from(other->device, chosen->device)))
            return NULL;
    }
    return chosen;
}

static inline inlay_status inlayi_task_engine_message(inlayi_task_engine *task_engine,
                                                      inlayi_node_kind kind,
                                                      inlayi_tile_route route,
                                                      inlayi_tile_handle *handle) {
    inlay_context *context = task_engine->context;
    inlayi_node *node = NULL;
    INLAY_TRY(inlayi_message_make(&context->remote, kind,
                                  inlayi_program_route(&context->remote, route.peer, route.key),
                                  inlayi_datum_in(handle), 0, &node));
    if (context->recovery.restartable) {
        const bool receives = kind == INLAYI_RECEIVE;
        inlayi_gpu *reader = receives ? inlayi_receiving_gpu(task_engine, route.key) : NULL;
        inlayi_message_set_path(inlayi_message_of(node),
                                route.through_host || (receives && !reader) ? INLAYI_THROUGH_HOST
                                                                            : INLAYI_REPEATABLE,
                                reader);
    }
    inlayi_admit(context, node);
    return inlay_ok();
}

static inline inlay_status inlayi_task_engine_send(inlayi_engine *engine, inlayi_tile_route route,
                                                   inlayi_tile_handle *handle) {
    return inlayi_task_engine_message((inlayi_task_engine *)engine, INLAYI_SEND, route, handle);
}

static inline inlay_status inlayi_task_engine_receive(inlayi_engine *engine,
                                                      inlayi_tile_route route,
                                                      inlayi_tile_handle *handle) {
    return inlayi_task_engine_message((inlayi_task_engine *)engine, INLAYI_RECEIVE, route, handle);
}

// Starts the first transfers now. Otherwise a rank that begins with a product on local panels would
// leave its peers' first requests unanswered until that ended. A rank that uses GPUs polls
// continuously, and does not need this.
static inline void inlayi_task_engine_start_transfers(inlayi_engine *engine) {
    inlay_context *context = ((inlayi_task_engine *)engine)->context;
    if (context->transport.size > 1 && !engine->uses_gpus)
        inlayi_drain(context);
}

// `task_engine` starts zeroed, and has been given its matrices and their devices.
static inline void inlayi_task_engine_open(inlayi_task_engine *task_engine, inlay_context *context,
                                           const inlayi_plan *plan) {
    static const inlayi_engine_ops ops = {
        inlayi_task_engine_scratch, inlayi_task_engine_view,           inlayi_task_engine_release,
        inlayi_task_engine_move,    inlayi_task_engine_multiply,       inlayi_task_engine_send,
        inlayi_task_engine_receive, inlayi_task_engine_start_transfers};
    task_engine->engine.ops = &ops;
    task_engine->engine.rank = context->transport.rank;
    task_engine->context = context;
    task_engine->budget = plan->workspace;
    task_engine->limit = inlayi_pool_limit(plan);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        task_engine->engine.on_device[i] = task_engine->devices[i] != INLAYI_CPU;
}

// Uses the GPUs in `wanted` that can run the products or, if none can, any others that can.
static inline void inlayi_task_engine_use_gpus(inlayi_task_engine *task_engine, uint64_t wanted) {
    const uint64_t able =
        inlayi_working_gpus(&task_engine->context->sched, task_engine->product_class);
    task_engine->gpus = wanted & able ? wanted & able : able;
    task_engine->engine.uses_gpus = task_engine->gpus != 0;
}

// Prepares for a schedule's products, which run on the set `gpus` if possible. With an empty set,
// no GPU is started. May be called again before the first product.
static inline inlay_status inlayi_task_engine_expect_products(inlayi_task_engine *task_engine,
                                                              const inlayi_plan *plan,
                                                              uint64_t gpus) {
    inlay_context *context = task_engine->context;
    inlay_type type = task_engine->engine.matrices[INLAYI_C]->type;
    char name[] = "?gemm";
    name[0] = inlay_type_letter(type);
    inlay_incarnation incarnation = INLAYI_ZERO;
    // With no GPU at all, the class records why each backend is absent.
    incarnation.backend = gpus || context->machine.device_count == 1 ? NULL : "cpu";
    incarnation.body = inlayi_product_body;
    incarnation.needs_fp64 = inlayi_type_is_fp64(type);
    incarnation.needs_gemm = type;
    INLAY_TRY(
        inlayi_define_internal(context, name, &incarnation, false, &task_engine->product_class));
    inlayi_task_engine_use_gpus(task_engine, gpus);
    task_engine->engine.workers = task_engine->gpus ? 1 : context->machine.threads;
    free(task_engine->recent);
    task_engine->recent = NULL;
    const bool one_sweep = inlayi_sweep_count(plan) == 1;
    if (!task_engine->gpus || plan->gpus == 0 || (one_sweep && plan->operands[INLAYI_C].stays))
        return inlay_ok();
    // Limit the look-ahead. The next sweep's tiles are ready at once, and would evict this sweep's
    // from the GPUs. Also, a GPU runs tasks in order, so reductions that other ranks await would
    // queue behind every product.
    task_engine->lead = one_sweep ? 3 * plan->gpus : inlayi_sweep_tiles(plan) + plan->gpus;
    task_engine->recent = INLAYI_NEW(inlayi_reference, task_engine->lead);
    return task_engine->recent ? inlay_ok() : inlayi_no_memory("the plan of a GEMM");
}

// Call after a wait in which a GPU was lost. Other devices take over its products, and new tasks
// must not depend on cancelled ones.
static inline void inlayi_task_engine_restart(inlayi_task_engine *task_engine) {
    inlayi_task_engine_use_gpus(task_engine, task_engine->gpus);
    task_engine->spread.tiles = 0; // a restart makes no backups
    if (!task_engine->gpus) {      // the limit on products in flight would leave cores idle
        free(task_engine->recent);
        task_engine->recent = NULL;
    }
    if (task_engine->recent)
        memset(task_engine->recent, 0, (size_t)task_engine->lead * sizeof *task_engine->recent);
}

// Call after a wait. The engine need not have been opened.
static inline void inlayi_task_engine_close(inlayi_task_engine *task_engine) {
    if (task_engine->output_token) {
        inlayi_retire(&task_engine->context->graph, task_engine->output_token);
        inlayi_drain(task_engine->context);
    }
    free(task_engine->recent);
}

#endif
