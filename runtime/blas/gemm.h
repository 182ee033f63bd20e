// inlay_gemm: checking its arguments on every rank before any touches C.
#ifndef INLAYI_BLAS_GEMM_H
#define INLAYI_BLAS_GEMM_H

#include "../dist/arguments.h"
#include "../engine/task_engine.h"
#include "../planner/gemm_planner.h"
#include "gemm_deferral.h"
#include "gemm_one_gpu.h"
#include "gemm_placement.h"
#include "gemm_registration.h"
#include "gemm_restart.h"
#include "gemm_tuning.h"

static inline const char *inlayi_operand_name(int operand) {
    static const char *const names[] = {"A", "B", "C"};
    return names[operand];
}

// Looks at nothing that differs between ranks.
static inline inlay_status inlayi_check_gemm(const inlay_gemm_desc *desc, int ranks) {
    const inlay_matrix *a = &desc->a, *b = &desc->b, *c = &desc->c;
    for (int i = INLAYI_C; i >= INLAYI_A; i--) {
        const inlay_matrix *matrix = inlayi_matrix_in(desc, i);
        if (!inlayi_type_letter(matrix->type))
            return inlay_error(
                INLAY_INVALID,
                "%s has type %s, but GEMM takes float, double and their complex forms",
                inlayi_operand_name(i), inlay_type_name(matrix->type));
        if (matrix->type != c->type)
            return inlay_error(INLAY_INVALID, "%s has type %s, but C has type %s",
                               inlayi_operand_name(i), inlay_type_name(matrix->type),
                               inlay_type_name(c->type));
        INLAY_TRY(inlayi_layout_check(matrix, inlayi_operand_name(i), ranks));
    }
    INLAY_TRY(inlayi_check_transpose(desc->transpose_a));
    INLAY_TRY(inlayi_check_transpose(desc->transpose_b));
    INLAY_TRY(inlayi_check_workspace(desc->workspace));
    if ((unsigned)desc->algorithm > INLAY_SPLIT_K)
        return inlay_error(INLAY_INVALID, "the algorithm is %d; use inlay_algorithm",
                           (int)desc->algorithm);
    bool real_alpha = inlayi_is_zero(desc->alpha.imaginary);
    if (!inlayi_type_is_complex(c->type) && !(real_alpha && inlayi_is_zero(desc->beta.imaginary)))
        return inlay_error(INLAY_INVALID, "%s has an imaginary part, but the matrices are %s",
                           real_alpha ? "beta" : "alpha", inlay_type_name(c->type));

    bool plain_b = desc->transpose_b == INLAY_NO_TRANSPOSE;
    int64_t m = desc->transpose_a == INLAY_NO_TRANSPOSE ? a->rows : a->columns,
            k_of_a = inlayi_inner_size(desc);
    int64_t k_of_b = plain_b ? b->rows : b->columns, n = plain_b ? b->columns : b->rows;
    if (m != c->rows || n != c->columns || k_of_a != k_of_b)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: op(A) is %" PRId64 " x %" PRId64
                           ", op(B) is %" PRId64 " x %" PRId64 " and C is %" PRId64 " x %" PRId64,
                           m, k_of_a, k_of_b, n, c->rows, c->columns);
    return inlay_ok();
}

static inline inlay_status inlayi_find_gemm_arrays(const inlay_context *context,
                                                   const inlay_gemm_desc *desc, int devices[3]) {
    INLAY_TRY(inlayi_find_array(context, &desc->c, "C", &devices[INLAYI_C]));
    for (int i = INLAYI_A; inlayi_gemm_adds(desc) && i <= INLAYI_B; i++) {
        const char *name = inlayi_operand_name(i);
        INLAY_TRY(inlayi_find_array(context, inlayi_matrix_in(desc, i), name, &devices[i]));
        if (inlayi_overlaps(inlayi_matrix_in(desc, i), &desc->c, context->transport.rank))
            return inlay_error(INLAY_INVALID, "C overlaps %s", name);
    }
    return inlay_ok();
}

typedef struct inlayi_gemm_plans {
    inlayi_attachment attachment;
    inlay_resources resources; // of the plans in the cache
    inlayi_plan_cache cache;
    inlayi_call_history history, level3_history;
} inlayi_gemm_plans;

static inline void inlayi_gemm_plans_close(inlay_context *context) {
    free(inlayi_attached(context, INLAYI_GEMM_PLANS));
}

// Made at first use. NULL if there is no memory.
static inline inlayi_gemm_plans *inlayi_gemm_plans_of(inlay_context *context) {
    static const inlayi_attachment_ops ops = {inlayi_gemm_plans_close, NULL, NULL, NULL};
    inlayi_gemm_plans *plans = (inlayi_gemm_plans *)inlayi_attached(context, INLAYI_GEMM_PLANS);
    if (!plans && (plans = INLAYI_NEW(inlayi_gemm_plans, 1)))
        inlayi_attach(context, INLAYI_GEMM_PLANS, &plans->attachment, &ops);
    if (!plans)
        return NULL;
    // They change when the context is connected to other ranks.
    const inlay_resources *now = &context->resources, *then = &plans->resources;
    if (now->ranks != then->ranks || now->threads != then->threads || now->gpus != then->gpus ||
        now->device_memory != then->device_memory || now->kernel_depth != then->kernel_depth ||
        now->host_memory != then->host_memory || now->gpu_gflops != then->gpu_gflops ||
        now->gpu_gflops_fp32 != then->gpu_gflops_fp32)
        memset(plans->cache.signatures, 0, sizeof plans->cache.signatures);
    plans->resources = *now;
    return plans;
}

static inline void inlayi_record_gemm(inlay_context *context, const inlay_gemm_desc *desc) {
    inlayi_record_call(context, "inlay_gemm");
    inlayi_record_type(context, "type", desc->c.type);
    inlayi_record_integer(context, "transpose_a", desc->transpose_a);
    inlayi_record_integer(context, "transpose_b", desc->transpose_b);
    inlayi_record_real(context, "alpha", desc->alpha.real);
    inlayi_record_real(context, "beta", desc->beta.real);
    if (inlayi_type_is_complex(desc->c.type)) {
        inlayi_record_real(context, "alpha.imaginary", desc->alpha.imaginary);
        inlayi_record_real(context, "beta.imaginary", desc->beta.imaginary);
    }
    inlayi_record_integer(context, "algorithm", desc->algorithm);
    inlayi_record_integer(context, "workspace", desc->workspace);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        inlayi_record_layout(context, inlayi_operand_name(i), inlayi_matrix_in(desc, i));
}

static inline inlay_algorithm inlayi_with_inputs_exchanged(inlay_algorithm algorithm) {
    if (algorithm == INLAY_KEEP_A)
        return INLAY_KEEP_B;
    return algorithm == INLAY_KEEP_B ? INLAY_KEEP_A : algorithm;
}

// The same product, on the matrices as they are stored. A row-major C holds op(B)^T op(A)^T, so A
// and B then change places.
static inline inlay_gemm_desc inlayi_gemm_as_stored(const inlay_gemm_desc *given) {
    inlay_gemm_desc desc = *given;
    if (inlayi_is_row_major(&given->c)) {
        desc.a = given->b;
        desc.b = given->a;
        desc.transpose_a = given->transpose_b;
        desc.transpose_b = given->transpose_a;
        desc.algorithm = inlayi_with_inputs_exchanged(given->algorithm);
    }
    inlayi_input_as_stored(&desc.a, &desc.transpose_a, &given->c);
    inlayi_input_as_stored(&desc.b, &desc.transpose_b, &given->c);
    desc.c = inlayi_as_stored(&given->c);
    return desc;
}

// Leaves `desc` in terms of the matrices as they are stored, and the schedule without a plan if
// there is nothing to do.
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

// Of the CPU's kernel, for A and B; 0 if it takes no packed panels.
static inline void inlayi_cpu_panel_widths(inlay_context *context, inlay_type type,
                                           int64_t widths[2]) {
    inlay_device *cpu = context->machine.devices[INLAYI_CPU];
    widths[INLAYI_A] = widths[INLAYI_B] = 0;
    if (!inlayi_custom_gemm(cpu, type).multiply)
        cpu->internal.micro_panel_widths(cpu, type, widths);
}

// For ranks that have no GPU. Panels are packed if every product of every rank will go to the same
// CPU kernel, whose `widths` these then are; otherwise they are 0. That can change between calls,
// so the ranks compare each time. Nothing is in flight.
static inline inlay_status inlayi_agree_on_micro_panels(inlay_context *context, inlay_type type,
                                                        int64_t widths[2]) {
    inlayi_cpu_panel_widths(context, type, widths);
    int64_t least[] = {widths[0], widths[1], -widths[0], -widths[1]};
    INLAY_TRY(inlayi_reduce(&context->transport, INLAYI_MIN_INT64, least, INLAYI_LENGTH(least)));
    if (least[0] != -least[2] || least[1] != -least[3])
        widths[0] = widths[1] = 0;
    return inlay_ok();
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

// Puts a plan that this rank has tuned in place of the one that the schedule has begun with.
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

// For a rank that runs its products on the CPU, in a job that has GPUs. The plan suits those, and
// must stay if any panel travels. `own` is room for another.
static inline inlay_status inlayi_adapt_to_cpu(inlayi_task_engine *task_engine,
                                               inlayi_gemm_schedule *schedule, inlayi_plan *own) {
    if (inlayi_nothing_travels(schedule->plan)) {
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
        inlayi_gpu_plan(costs.gpu, tuned.pool);
        status = inlayi_change_plan(task_engine, schedule, &tuned);
    }
    schedule->deferred_steps = inlayi_steps_to_defer(context, schedule->plan, &costs);
    task_engine->deferred = schedule->deferred_steps * inlayi_step_bytes(schedule->plan);
    inlayi_register_operands(context, schedule, &costs);
    for (int i = INLAYI_A; i <= INLAYI_C; i++)
        task_engine->engine.pinned[i] = costs.operands[i].direct;
    status = status.code == INLAY_OK ? inlayi_run_with_restarts(task_engine, schedule)
                                     : inlayi_wait_after(context, "GEMM", status);
    if (costs.gpu)
        inlayi_gpu_plan(costs.gpu, 0);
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

// inlay_gemm, for which `own` is NULL. Otherwise it has this rank's scalars, and those of `given`
// stand for every rank's: alpha is 0 only if all are, and finite only if all are; beta is 1 only if
// all are.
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
