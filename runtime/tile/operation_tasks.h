// Operations on tiles as tasks of the task engine.
#ifndef INLAYI_TILE_OPERATION_TASKS_H
#define INLAYI_TILE_OPERATION_TASKS_H

#include "../engine/task_engine.h"
#include "operation.h"

// Starts zeroed.
typedef struct inlayi_operation_engine {
    inlayi_task_engine tasks;
    inlayi_class *classes[INLAYI_OPERATION_KINDS]; // each is defined on first use
} inlayi_operation_engine;

// The arguments are an inlayi_operation. The buffers are C, then A and B if it has them.
static inline inlay_status inlayi_operation_body(const inlay_job *job) {
    const inlay_buffer *const tiles[] = {job->buffer_count > 1 ? &job->buffers[1] : NULL,
                                         job->buffer_count > 2 ? &job->buffers[2] : NULL,
                                         &job->buffers[0]};
    const inlayi_operation *op = (const inlayi_operation *)job->arguments;
    const inlayi_host_model *model = inlayi_host_model_of(job->stream.device);
    if (model && model->compute && inlayi_is_cpu(job->stream.device)) {
        model->compute(inlayi_operation_flops(op));
        return inlay_ok();
    }
    return inlayi_decline_if_gpu_cannot(job,
                                        inlayi_run_operation(job->stream, op, tiles, job->poller));
}

static inline inlay_status inlayi_find_operation_class(inlayi_operation_engine *engine,
                                                       inlayi_operation_kind kind, bool on_gpus) {
    static const char *const names[] = {"gemm update", "geadd", "trmm", "trsm", "potrf"};
    inlay_context *context = engine->tasks.context;
    const inlay_type type = engine->tasks.engine.matrices[INLAYI_C]->type;
    char name[16];
    (void)snprintf(name, sizeof name, "%c%s", inlay_type_letter(type), names[kind]);
    inlay_incarnation incarnation = INLAYI_ZERO;
    incarnation.backend = on_gpus && kind != INLAYI_OP_POTRF ? NULL : "cpu";
    incarnation.body = inlayi_operation_body;
    incarnation.needs_fp64 = inlayi_type_is_fp64(type);
    incarnation.needs_gemm = type;
    return inlayi_define_internal(context, name, &incarnation, false, &engine->classes[kind]);
}

// Runs operations and moves on the set `gpus` where possible. With an empty set, no GPU is started.
static inline inlay_status inlayi_operation_engine_use(inlayi_operation_engine *engine,
                                                       uint64_t gpus) {
    // With no GPU at all, the class records why each backend is absent.
    INLAY_TRY(inlayi_find_operation_class(
        engine, INLAYI_OP_GEMM, gpus || engine->tasks.context->machine.device_count == 1));
    engine->tasks.product_class = engine->classes[INLAYI_OP_GEMM];
    inlayi_task_engine_use_gpus(&engine->tasks, gpus);
    return inlay_ok();
}

static inline inlay_status inlayi_submit_operation(inlayi_engine *base, const inlayi_operation *op,
                                                   inlayi_tile_handle *const tiles[3]) {
    inlayi_operation_engine *engine = (inlayi_operation_engine *)base;
    inlay_context *context = engine->tasks.context;
    if (!engine->classes[op->kind])
        INLAY_TRY(inlayi_find_operation_class(engine, op->kind, base->uses_gpus));
    inlayi_datum *c = inlayi_datum_in(tiles[INLAYI_C]);
    const bool overwrites =
        op->kind <= INLAYI_OP_GEADD && !op->masked && inlayi_scalar_is_zero(op->beta) &&
        op->extents[INLAYI_M] == c->array.rows && op->extents[INLAYI_N] == c->array.columns;
    inlay_task_desc desc = INLAYI_ZERO;
    desc.access_count = 3;
    desc.arguments = op;
    desc.argument_bytes = sizeof *op;
    desc.flops = inlayi_operation_flops(op);
    desc.priority = op->kind != INLAYI_OP_GEMM; // on the critical path
    inlayi_task *task = NULL;
    INLAY_TRY(inlayi_task_make(&context->sched, engine->classes[op->kind], &desc, 0, &task));
    inlayi_task_access(task, c, op->first || overwrites ? INLAY_WRITE : INLAY_READ_WRITE);
    for (int i = INLAYI_A; i <= INLAYI_B && tiles[i]; i++)
        inlayi_task_access(task, inlayi_datum_in(tiles[i]), INLAY_READ);
    inlayi_task_confine(task, engine->tasks.gpus);
    inlayi_admit(context, &task->node);
    return inlay_ok();
}

#endif
