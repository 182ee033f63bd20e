// inlay_plan_gemm: what a GEMM would move and hold on each rank.
#ifndef INLAYI_BLAS_GEMM_PLAN_API_H
#define INLAYI_BLAS_GEMM_PLAN_API_H

#include "gemm.h"

static inline int64_t inlayi_matrix_memory(const inlayi_plan *plan) {
    int64_t sum = 0;
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        const inlayi_axis *home = plan->operands[i].axes;
        int64_t bytes = inlayi_largest_share(home[0]) * inlayi_largest_share(home[1]);
        sum += inlayi_min(bytes * plan->element, INT64_MAX - sum);
    }
    return sum;
}

// A pool grows in slabs, by a quarter at a time, and only up to its limit.
static inline int64_t inlayi_pool_peak(double bytes, int64_t limit) {
    double size = bytes > 0 ? 1.25 * bytes + (double)INLAYI_LEAST_SLAB : 0;
    return size < (double)limit ? (int64_t)size : limit;
}

// With a GPU-aware MPI the whole workspace may be on a GPU, in addition to the tiles of a
// stationary matrix and the sources of gathered panels.
static inline double inlayi_device_peak(const inlayi_plan *plan) {
    if (plan->gpus == 0)
        return 0;
    int64_t bytes = plan->operands[INLAYI_C].stays ? inlayi_resident_bytes(plan) : 0;
    for (int i = INLAYI_A; i <= INLAYI_B; i++)
        bytes += (plan->operands[i].stays ? inlayi_min(2, plan->partitions[INLAYI_K].rounds) : 1) *
                 inlayi_panel_bytes(plan, i);
    return (double)bytes + (double)plan->workspace;
}

static inline inlay_status inlayi_resolve_resources(const inlay_resources *given,
                                                    inlay_resources *resources) {
    const inlay_resources none = INLAYI_ZERO;
    *resources = given ? *given : none;
    if (resources->ranks < 0 || resources->threads < 0 || resources->gpus < 0 ||
        resources->device_memory < 0 || resources->kernel_depth < 0 || resources->host_memory < 0 ||
        resources->gpu_gflops < 0 || resources->gpu_gflops_fp32 < 0)
        return inlay_error(INLAY_INVALID, "a member of the resources is negative");
    if (resources->threads > INLAY_MAX_THREADS || resources->gpus > INLAY_MAX_GPUS)
        return inlay_error(INLAY_INVALID, "a rank can use at most %d threads and %d GPUs",
                           INLAY_MAX_THREADS, INLAY_MAX_GPUS);
    if (resources->kernel_depth > INT32_MAX)
        return inlay_error(INLAY_INVALID, "the kernel depth is %" PRId64 ", over the limit of %d",
                           resources->kernel_depth, INT32_MAX);
    resources->ranks = (int)inlayi_max(1, resources->ranks);
    resources->threads = (int)inlayi_max(1, resources->threads);
    if (resources->gpus == 0 || resources->device_memory == 0)
        resources->device_memory = resources->gpus ? 16 * INLAYI_GIB : 0;
    resources->gpu_gflops_fp32 = resources->gpus ? inlayi_gpu_gflops(resources, false) : 0;
    resources->gpu_gflops = resources->gpus ? inlayi_gpu_gflops(resources, true) : 0;
    if (resources->kernel_depth == 0)
        resources->kernel_depth = inlayi_host_kernel_depth();
    return inlay_ok();
}

// A rank that tunes its plan may keep all of its operands on the GPU.
static inline double inlayi_tuned_peak(const inlayi_plan *plan) {
    const int64_t bytes = inlayi_matrix_memory(plan);
    const bool tuned =
        plan->gpus == 1 && inlayi_plan_is_local(plan) && bytes >= INLAYI_LEAST_TIMED_BYTES;
    return tuned ? (double)bytes : 0;
}

static inline void inlayi_report_near_bound(const inlay_gemm_desc *desc, inlay_gemm_plan *report) {
    const inlayi_plan_choice choice = inlayi_plan_near_bound(desc, &report->resources);
    if (!choice.has_near_bound)
        return;
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        report->near_bound.grid[i] = choice.near_bound.partitions[i].axis.positions;
    report->near_bound.memory = inlayi_pool_peak(inlayi_device_peak(&choice.near_bound), INT64_MAX);
    report->near_bound.seconds = choice.near_bound_seconds;
}

// For a GEMM that changes C. `report->resources` is already filled in.
static inline void inlayi_report_plan(const inlay_gemm_desc *desc, inlay_gemm_plan *report) {
    const int samples = 32768; // for bytes within about 1%
    const inlay_resources *resources = &report->resources;
    inlayi_plan plan = inlayi_plan_gemm(desc, resources);
    inlayi_plan_cost job = inlayi_estimate_plan_cost(&plan, resources, samples);
    report->algorithm = plan.algorithm;
    report->bytes = job.bytes / resources->ranks;
    report->messages = job.messages / resources->ranks;
    report->seconds = inlayi_plan_estimate(&plan, resources).seconds;
    const int64_t steps = inlayi_most_deferred(&plan, resources);
    const double deferred = (double)(steps * inlayi_step_bytes(&plan));
    const int64_t backups =
        inlayi_scalar_is_zero(desc->beta) ? 0 : inlayi_most_backed_up(&plan, resources);
    const int64_t old_values =
        inlayi_scalar_is_zero(desc->beta) ? 0 : inlayi_most_old_values(&plan, steps);
    report->host_memory = backups + inlayi_pool_peak((double)plan.workspace + deferred,
                                                     inlayi_pool_limit(&plan) - backups);
    report->device_memory =
        inlayi_pool_peak(inlayi_later(inlayi_device_peak(&plan) + deferred + (double)old_values,
                                      inlayi_tuned_peak(&plan)),
                         resources->device_memory);
    report->on_gpus = plan.gpus > 0;
    report->imbalance = inlayi_imbalance(&plan, resources->ranks);
    for (int i = INLAYI_M; i <= INLAYI_K; i++)
        report->grid[i] = plan.partitions[i].axis.positions;
    report->lower_bound = inlayi_least_sent(desc, resources->ranks);
    report->least_seconds = inlayi_least_seconds(&plan, resources, report->lower_bound);
    if (report->on_gpus && desc->algorithm == INLAY_CHOOSE_ALGORITHM &&
        report->bytes > INLAY_NEAR_BOUND * report->lower_bound)
        inlayi_report_near_bound(desc, report);
}

static inline void inlayi_transpose_grid(int grid[3]) {
    const int along_n = grid[INLAYI_M];
    grid[INLAYI_M] = grid[INLAYI_N];
    grid[INLAYI_N] = along_n;
}

INLAY_API inlay_status inlay_plan_gemm(const inlay_gemm_desc *desc,
                                       const inlay_resources *resources, inlay_gemm_plan *plan) {
    inlayi_may_write(plan);
    inlay_gemm_plan report = INLAYI_ZERO;
    if (!desc || !plan)
        return inlayi_null_argument(desc ? "plan" : "desc");
    INLAY_TRY(inlayi_resolve_resources(resources, &report.resources));
    INLAY_TRY(inlayi_check_gemm(desc, report.resources.ranks));
    const inlay_gemm_desc stored = inlayi_gemm_as_stored(desc);
    inlayi_plan operands = inlayi_plan_begin(&stored, &report.resources);
    report.matrix_memory = inlayi_matrix_memory(&operands);
    report.workspace_limit = operands.limit;
    if (inlayi_gemm_changes_c(desc))
        inlayi_report_plan(&stored, &report);
    if (inlayi_is_row_major(&desc->c)) {
        inlayi_transpose_grid(report.grid);
        inlayi_transpose_grid(report.near_bound.grid);
        report.algorithm = inlayi_with_inputs_exchanged(report.algorithm);
    }
    *plan = report;
    return inlay_ok();
}

#endif
