// inlay_gemm: preparing the call on every rank before any touches C, and then running it.
#ifndef INLAYI_BLAS_GEMM_H
#define INLAYI_BLAS_GEMM_H

#include "../dist/packing.h"
#include "../engine/task_engine.h"
#include "gemm_arguments.h"
#include "gemm_downloads.h"
#include "gemm_one_gpu.h"
#include "gemm_placement.h"
#include "gemm_registration.h"
#include "gemm_restart.h"
#include "gemm_tuning.h"
#include "plan_cache.h"

// Rewrites `desc` in terms of the stored matrices. The schedule gets no plan if there is nothing to
// do.
static inline inlay_status inlayi_prepare_gemm(inlay_context *context, inlay_gemm_desc *desc,
                                               inlayi_task_engine *task_engine,
                                               inlayi_gemm_schedule *schedule,
                                               inlayi_gemm_placement *placement) {
    static const char *const names[][3] = {{"panel of A", "panel of B", "tile of C"},
                                           {"panel of B", "panel of A", "tile of C"}};
    if (!desc)
        return inlayi_null_argument("desc");
    INLAY_TRY(inlayi_check_gemm(desc, context->transport.size));
    INLAY_TRY(inlayi_find_gemm_arrays(context, desc, task_engine->devices));
    inlayi_record_gemm(context, desc);
    INLAY_TRY(inlayi_await_stream(desc->stream));
    if (!inlayi_gemm_changes_c(desc))
        return inlay_ok();
    const bool exchanged = inlayi_is_row_major(&desc->c);
    const int devices[] = {task_engine->devices[INLAYI_A], task_engine->devices[INLAYI_B]};
    task_engine->devices[INLAYI_A] = devices[exchanged];
    task_engine->devices[INLAYI_B] = devices[!exchanged];
    task_engine->names = names[exchanged];
    *desc = inlayi_gemm_as_stored(desc);
    inlayi_gemm_plans *plans = inlayi_gemm_plans_of(context);
    if (!plans)
        return inlayi_no_memory("the plan of a GEMM");
    const inlayi_plan *plan = inlayi_plan_cached(&plans->cache, desc, &context->resources);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        task_engine->engine.matrices[i] = inlayi_matrix_in(desc, i);
    inlayi_task_engine_open(task_engine, context, plan);
    const uint64_t gpus = inlayi_place_gemm(placement, &plans->history, task_engine, plan, desc);
    INLAY_TRY(inlayi_task_engine_expect_products(task_engine, plan, gpus));
    placement->on_gpus = gpus != 0;
    return inlayi_gemm_schedule_begin(schedule, &task_engine->engine, desc, plan);
}

static inline inlay_status inlayi_agree_on_packing(inlay_context *context,
                                                   inlayi_gemm_schedule *schedule) {
    const inlayi_plan *plan = schedule->plan;
    int64_t widths[2];
    if (!inlayi_can_pack(plan, &plan->operands[INLAYI_A]) &&
        !inlayi_can_pack(plan, &plan->operands[INLAYI_B]))
        return inlay_ok();
    INLAY_TRY(inlayi_agree_on_micro_panels(context, schedule->desc->c.type, widths));
    inlayi_gemm_schedule_pack(schedule, widths);
    return inlay_ok();
}

// Replaces the schedule's initial plan with one that this rank has tuned.
static inline inlay_status inlayi_change_plan(inlayi_task_engine *task_engine,
                                              inlayi_gemm_schedule *schedule,
                                              const inlayi_plan *plan) {
    const inlayi_scalars scalars = {schedule->output.alpha, schedule->output.beta};
    if (task_engine->gpus)
        INLAY_TRY(inlayi_task_engine_expect_products(task_engine, plan, task_engine->gpus));
    INLAY_TRY(inlayi_gemm_schedule_begin(schedule, &task_engine->engine, schedule->desc, plan));
    inlayi_gemm_schedule_scale(schedule, &scalars);
    return inlay_ok();
}

// Adapts a plan made for GPUs to a rank that runs its products on the CPU. The plan cannot change
// if any panel is sent. `own` is storage for the new plan.
static inline inlay_status inlayi_adapt_to_cpu(inlayi_task_engine *task_engine,
                                               inlayi_gemm_schedule *schedule, inlayi_plan *own) {
    if (inlayi_plan_is_local(schedule->plan)) {
        *own = *schedule->plan;
        inlayi_fit_for(own, &task_engine->context->resources, 0);
        return inlayi_change_plan(task_engine, schedule, own);
    }
    int64_t widths[2];
    inlayi_cpu_panel_widths(task_engine->context, schedule->desc->c.type, widths);
    inlayi_gemm_schedule_repack(schedule, widths);
    return inlay_ok();
}

// For a job in which some rank has a GPU. It ends with a wait.
static inline inlay_status inlayi_run_with_gpus(inlayi_task_engine *task_engine,
                                                inlayi_gemm_schedule *schedule) {
    inlay_context *context = task_engine->context;
    inlayi_rank_costs costs = inlayi_rank_costs_of(context, schedule, task_engine->gpus);
    inlayi_choose_direct_operands(context, schedule, &costs);
    inlay_status status = inlay_ok();
    inlayi_plan tuned;
    if (!task_engine->gpus) {
        status = inlayi_adapt_to_cpu(task_engine, schedule, &tuned);
    } else if (inlayi_tune_plan(schedule, &costs, &tuned)) {
        // With one step, the panels of A stay on the GPU longest, rather than the tiles of C.
        inlayi_gpu_plan(costs.gpu, tuned.pool, costs.streams,
                        tuned.partitions[INLAYI_K].rounds == 1);
        task_engine->adds_output_late = tuned.adds_c_last;
        status = inlayi_change_plan(task_engine, schedule, &tuned);
    } else if (costs.timings && costs.gpus == 1 && !inlayi_plan_is_local(schedule->plan)) {
        inlayi_gpu_plan(costs.gpu, 0,
                        inlayi_time_side_by_side(&costs.timings->side_by_side, costs.gpu,
                                                 schedule->desc->c.type),
                        false);
    }
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        task_engine->engine.pinned[i] = costs.operands[i].direct;
    if (status.code == INLAY_OK)
        inlayi_overlap_downloads(task_engine, schedule, &costs);
    if (status.code == INLAY_OK && schedule->plan != &tuned)
        inlayi_spread_old_values(task_engine, schedule, &costs);
    inlayi_register_operands(context, schedule, &costs);
    status = status.code == INLAY_OK ? inlayi_run_with_restarts(task_engine, schedule)
                                     : inlayi_wait_after(context, "GEMM", status);
    if (costs.gpu)
        inlayi_gpu_plan(costs.gpu, 0, 1, false);
    inlayi_registrations_end(&context->memory.registrations);
    return status;
}

// Ends with a wait.
static inline inlay_status inlayi_run_gemm(inlayi_task_engine *task_engine,
                                           inlayi_gemm_schedule *schedule) {
    if (inlayi_is_all_on_one_gpu(schedule->plan, task_engine->devices)) {
        inlay_gemm_desc own = *schedule->desc;
        own.alpha = schedule->output.alpha;
        own.beta = schedule->output.beta;
        inlay_status status =
            inlayi_multiply_on_one_gpu(task_engine->context, &own, task_engine->devices[INLAYI_C]);
        if (status.code != INLAY_DECLINED)
            return inlayi_wait_after(task_engine->context, "GEMM", status);
    }
    if (task_engine->context->resources.gpus > 0)
        return inlayi_run_with_gpus(task_engine, schedule);
    inlay_status status = inlayi_agree_on_packing(task_engine->context, schedule);
    return inlayi_wait_after(task_engine->context, "GEMM",
                             status.code == INLAY_OK ? inlayi_run_sweeps(schedule) : status);
}

// Implements inlay_gemm, which passes NULL for `own`. Otherwise `own` has this rank's scalars, and
// those of `given` summarize all ranks': alpha is 0 only if all are, and finite only if all are;
// beta is 1 only if all are.
INLAYI_TOOL_API inlay_status inlayi_gemm_as_tasks(inlay_context *context,
                                                  const inlay_gemm_desc *given,
                                                  const inlayi_scalars *own) {
    INLAY_TRY(inlayi_enter_to_wait(context, "inlay_gemm"));
    inlayi_task_engine task_engine = INLAYI_ZERO;
    inlayi_gemm_schedule schedule = INLAYI_ZERO;
    inlayi_gemm_placement placement = INLAYI_ZERO;
    inlay_gemm_desc desc = INLAYI_ZERO;
    if (given) {
        desc = *given;
        desc.alpha = inlayi_scalar_in(desc.c.type, desc.alpha);
        desc.beta = inlayi_scalar_in(desc.c.type, desc.beta);
    }
    inlay_status status = inlayi_wait_after(
        context, "GEMM",
        inlayi_prepare_gemm(context, given ? &desc : NULL, &task_engine, &schedule, &placement));
    if (own)
        inlayi_gemm_schedule_scale(&schedule, own);
    const double start = placement.history ? inlayi_working_time(context) : 0;
    if (status.code == INLAY_OK && schedule.plan)
        status = inlayi_run_gemm(&task_engine, &schedule);
    if (status.code == INLAY_OK && placement.history)
        inlayi_record_time(placement.history, &placement.estimate, placement.on_gpus,
                           inlayi_working_time(context) - start);
    inlayi_gemm_schedule_close(&schedule);
    inlayi_task_engine_close(&task_engine);
    inlayi_leave(context);
    return status;
}

INLAY_API inlay_status inlay_gemm(inlay_context *context, const inlay_gemm_desc *desc) {
    return inlayi_gemm_as_tasks(context, desc, NULL);
}

#endif
