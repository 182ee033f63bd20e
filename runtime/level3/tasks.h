// A call of level 3 as tasks: check on every rank, enqueue, and wait. The routines overwrite their
// inputs, so they cannot restart after the loss of a GPU, and recover through the task log instead.
#ifndef INLAYI_LEVEL3_TASKS_H
#define INLAYI_LEVEL3_TASKS_H

#include "../blas/gemm_placement.h"
#include "../blas/plan_cache.h"
#include "../dist/packing.h"
#include "../tile/operation_tasks.h"
#include "check.h"
#include "run.h"

// Starts zeroed.
typedef struct inlayi_level3_job {
    inlayi_level3_call call;
    inlayi_operation_engine engine;
    inlayi_routine routine;
    inlayi_gemm_placement placement;
} inlayi_level3_job;

// Chooses the GPUs as for a GEMM of equal work, using the timings of earlier calls of level 3.
static inline inlay_status inlayi_place_level3(inlayi_level3_job *job, const inlayi_plan *sizes) {
    inlayi_task_engine *tasks = &job->engine.tasks;
    inlayi_gemm_plans *plans = inlayi_gemm_plans_of(tasks->context);
    if (!plans)
        return inlayi_no_memory("the plan of a routine");
    inlay_gemm_desc gemm = INLAYI_ZERO;
    gemm.alpha.real = inlayi_level3_adds(&job->call);
    gemm.beta = job->call.beta;
    gemm.c = job->call.c;
    gemm.a.columns = 1 + (int64_t)inlayi_level3_terms(&job->call);
    inlayi_plan plan = *sizes;
    plan.partitions[INLAYI_M].axis = inlayi_row_axis(&gemm.c);
    plan.partitions[INLAYI_N].axis = inlayi_column_axis(&gemm.c);
    plan.partitions[INLAYI_K].axis = inlayi_make_axis(gemm.a.columns, 0, 0, 1, 0);
    const uint64_t gpus =
        inlayi_place_gemm(&job->placement, &plans->level3_history, tasks, &plan, &gemm);
    job->placement.on_gpus = gpus != 0;
    return inlayi_operation_engine_use(&job->engine, gpus);
}

// Makes enough tiles for every worker to have several, even in a triangle. With GPUs, tiles are
// small enough that many fit on one, and temporaries are cut no further. On a single rank, a result
// that is already on the GPU has no transfers to overlap, and is not cut.
static inline void inlayi_choose_tilings(inlayi_routine *routine, const inlayi_task_engine *tasks,
                                         int64_t element) {
    const inlay_context *context = tasks->context;
    const int64_t gpus = __builtin_popcountll(tasks->gpus), threads = context->machine.threads;
    const inlayi_tile_limits whole = {routine->plan.block, 1,
                                      routine->plan.one_tile ? INT64_MAX : INT32_MAX};
    inlayi_tile_limits result = whole, temporary = whole;
    if (gpus > 0) {
        temporary.most_elements =
            inlayi_min(1 << 25, context->resources.device_memory / 16 / element);
        if (context->transport.size > 1 || tasks->gpus != inlayi_bit(tasks->devices[INLAYI_C])) {
            result = temporary;
            result.parts = 16 * gpus;
        }
    } else if (threads > 1) {
        result.parts = 8 * threads;
        temporary.parts = 2 * threads;
    }
    routine->tiling[0] = result;
    routine->tiling[1] = temporary;
}

static inline inlay_status inlayi_prepare_level3(inlay_context *context, inlayi_level3_job *job,
                                                 bool strict) {
    static const char *const names[] = {"panel of A", "panel of B", "tile"};
    const inlayi_level3_call *call = &job->call;
    inlayi_task_engine *tasks = &job->engine.tasks;
    INLAY_TRY(inlayi_check_level3(call, context->transport.size));
    for (int i = INLAYI_C; i >= INLAYI_A; i--)
        if (inlayi_level3_operand(call, i) && (i == INLAYI_C || inlayi_level3_adds(call)))
            INLAY_TRY(inlayi_find_array(context, inlayi_level3_operand(call, i),
                                        inlayi_level3_operand_name(call, i), &tasks->devices[i]));
    inlayi_record_level3(context, call);
    if (strict)
        INLAY_TRY(inlayi_check_strictly(context, call));
    INLAY_TRY(inlayi_await_stream(call->stream));
    if (!inlayi_level3_changes_c(call))
        return inlay_ok();
    job->routine.plan = inlayi_plan_level3(call, &context->resources);
    inlayi_plan sizes = INLAYI_ZERO;
    sizes.element = inlay_type_size(call->c.type);
    sizes.limit = job->routine.plan.limit;
    sizes.workspace = job->routine.plan.in_flight;
    tasks->names = names;
    tasks->engine.matrices[INLAYI_A] = &call->a;
    tasks->engine.matrices[INLAYI_B] = &call->b;
    tasks->engine.matrices[INLAYI_C] = &call->c;
    for (int i = inlayi_level3_adds(call) ? INLAYI_A : INLAYI_C; i <= INLAYI_C; i++)
        tasks->masked[i] = inlayi_operand_mask(call, tasks->engine.matrices[i],
                                               context->transport.rank, &tasks->masks[i]);
    inlayi_task_engine_open(tasks, context, &sizes);
    INLAY_TRY(inlayi_place_level3(job, &sizes));
    inlayi_choose_tilings(&job->routine, tasks, sizes.element);
    return inlay_ok();
}

static inline inlay_status inlayi_enqueue_level3(inlayi_level3_job *job) {
    inlayi_routine *routine = &job->routine;
    inlay_context *context = job->engine.tasks.context;
    // A packed panel cannot be cut.
    if (routine->plan.one_tile && context->transport.size > 1 &&
        inlayi_level3_terms(&job->call) > 0)
        INLAY_TRY(inlayi_agree_on_micro_panels(context, job->call.c.type, routine->packing));
    return inlayi_level3_run(routine, &job->engine.tasks.engine, inlayi_submit_operation,
                             &job->call);
}

// Collective. Sets `*minor` to the smallest failing minor on any rank, or 0.
static inline inlay_status inlayi_agree_on_minor(const inlay_context *context, int64_t *minor) {
    int64_t least = *minor > 0 ? *minor : INT64_MAX;
    INLAY_TRY(inlayi_reduce(&context->transport, INLAYI_MIN_INT64, &least, 1));
    *minor = least < INT64_MAX ? least : 0;
    return inlay_ok();
}

// `given` is NULL if the user passed a NULL descriptor.
static inline inlay_status inlayi_level3(inlay_context *context, inlayi_level3_kind kind,
                                         const inlayi_level3_call *given, bool strict,
                                         int64_t *minor) {
    const char *function = inlayi_level3_function(kind), *name = function + strlen("inlay_");
    INLAY_TRY(inlayi_enter_to_wait(context, function));
    inlayi_level3_job job = INLAYI_ZERO;
    if (given) {
        job.call = *given;
        job.call.alpha = inlayi_scalar_in(given->c.type, given->alpha);
        job.call.beta = inlayi_scalar_in(given->c.type, given->beta);
    }
    inlay_status status = inlayi_wait_after(context, name,
                                            given ? inlayi_prepare_level3(context, &job, strict)
                                                  : inlayi_null_argument("desc"));
    const double start = job.placement.history ? inlayi_working_time(context) : 0;
    if (status.code == INLAY_OK)
        status = inlayi_wait_after(
            context, name, job.engine.tasks.context ? inlayi_enqueue_level3(&job) : inlay_ok());
    if (status.code == INLAY_OK && job.placement.history)
        inlayi_record_time(job.placement.history, &job.placement.estimate, job.placement.on_gpus,
                           inlayi_working_time(context) - start);
    if (status.code == INLAY_OK && kind == INLAYI_POTRF)
        status = inlayi_agree_on_minor(context, &job.routine.minor);
    if (status.code == INLAY_OK && minor)
        *minor = job.routine.minor;
    inlayi_routine_close(&job.routine);
    inlayi_task_engine_close(&job.engine.tasks);
    inlayi_leave(context);
    return status;
}

// As the public calls, but accepts overlapping operands, and a minor that is not positive is not an
// error. The ranks need only agree on whether alpha is 0, and whether it is finite. `minor` may be
// NULL.
INLAYI_TOOL_API inlay_status inlayi_level3_as_tasks(inlay_context *context,
                                                    const inlayi_level3_call *call,
                                                    int64_t *minor) {
    return inlayi_level3(context, call->kind, call, false, minor);
}

#endif
