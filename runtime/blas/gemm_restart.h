// Running a GEMM on ranks that have GPUs, and running its unfinished sweeps again if one is lost.
// recovery/restart.h says how each update of C is applied once.
#ifndef INLAYI_BLAS_GEMM_RESTART_H
#define INLAYI_BLAS_GEMM_RESTART_H

#include "../dist/arguments.h"
#include "../engine/task_engine.h"
#include "gemm_schedule.h"

// Managed pages may be lost with a GPU, and touching them may then crash.
static inline bool inlayi_has_managed_operand(const inlayi_task_engine *task_engine) {
    const inlayi_machine *machine = &task_engine->context->machine;
    for (int device = 1; device < machine->device_count; device++)
        for (int i = INLAYI_A; i <= INLAYI_C; i++)
            if (task_engine->engine.matrices[i]->local &&
                inlay_locate(machine->devices[device], task_engine->engine.matrices[i]->local) ==
                    INLAY_MEMORY_MANAGED)
                return true;
    return false;
}

// Runs the sweeps that are `unfinished`, or with NULL all of them.
static inline inlay_status inlayi_attempt_gemm(inlayi_task_engine *task_engine,
                                               inlayi_gemm_schedule *schedule,
                                               const int64_t *unfinished) {
    INLAY_TRY(inlayi_make_output_token(task_engine));
    for (int64_t sweep = 0; sweep < inlayi_sweep_count(schedule->plan); sweep++) {
        inlayi_commits_begin_block(task_engine->commits, sweep);
        if (!unfinished || unfinished[sweep])
            INLAY_TRY(inlayi_run_sweep(schedule, sweep));
    }
    return inlay_ok();
}

// Collective. Sets `*unfinished`, which the caller frees, for the sweeps that some rank has not
// committed. If the plan has no messages, each rank decides alone, since it may have tuned its own
// sweeps.
static inline inlay_status inlayi_agree_on_restart(inlayi_task_engine *task_engine,
                                                   const inlayi_plan *plan, int64_t **unfinished) {
    const int64_t sweeps = inlayi_sweep_count(plan);
    const inlayi_transport *transport = &task_engine->context->transport;
    inlay_status status = inlay_ok();
    free(*unfinished);
    *unfinished = sweeps <= INT_MAX ? INLAYI_NEW(int64_t, sweeps) : NULL;
    if (!*unfinished)
        status = inlayi_no_memory("restarting a GEMM");
    else if (!inlayi_commits_rewind(task_engine->commits, !task_engine->keeps_output, *unfinished))
        status =
            inlay_error(INLAY_DEVICE_LOST, "GEMM: a GPU was lost while a tile of C came home, and "
                                           "there was no pinned memory to protect its old values");
    INLAY_TRY(inlayi_agree(transport, status));
    if (inlayi_plan_is_local(plan))
        return inlay_ok();
    return inlayi_reduce(transport, INLAYI_MAX_INT64, *unfinished, (int)sweeps);
}

// For a job in which some rank has a GPU. It ends with a wait.
static inline inlay_status inlayi_run_with_restarts(inlayi_task_engine *task_engine,
                                                    inlayi_gemm_schedule *schedule) {
    inlay_context *context = task_engine->context;
    inlayi_commits commits = INLAYI_ZERO;
    task_engine->commits = &commits;
    task_engine->keeps_output =
        !inlayi_scalar_is_zero(schedule->output.beta) && !context->machine.options.no_recovery;
    inlayi_restartable_begin(&context->recovery, inlayi_has_managed_operand(task_engine));
    inlay_status status =
        inlayi_wait_after(context, "GEMM", inlayi_attempt_gemm(task_engine, schedule, NULL));
    inlayi_backups_close(&task_engine->backups);

    const int64_t products = task_engine->products;
    int64_t *unfinished = NULL;
    // Terminates, since each restart follows the loss of another GPU.
    while (status.code == INLAY_DECLINED) {
        status = inlayi_agree_on_restart(task_engine, schedule->plan, &unfinished);
        inlayi_task_engine_restart(task_engine);
        if (status.code == INLAY_OK)
            status = inlayi_wait_after(context, "GEMM",
                                       inlayi_attempt_gemm(task_engine, schedule, unfinished));
    }
    inlayi_sched_count_replays(&context->sched, task_engine->products - products);
    free(unfinished);
    inlayi_restartable_end(&context->recovery);
    task_engine->commits = NULL;
    inlayi_commits_close(&commits);
    return status;
}

#endif
