#include "tools/cli/model.h"

#include <math.h>

#include "runtime/gemm/gemm.h"

enum { SAMPLES = 32768 }; // for bytes within about 1%

// In elements: the least that a rank touches if it does its share of the multiplications, less its
// share of the matrices. Al Daas, Ballard, Grigori, Kumar and Rouse (2022); see docs/plans.md.
static double lower_bound(int64_t rows, int64_t columns, int64_t inner, double ranks) {
    double m = (double)inlayi_max(rows, inlayi_max(columns, inner));
    double n =
        (double)inlayi_max(inlayi_min(rows, columns), inlayi_min(inlayi_max(rows, columns), inner));
    double k = (double)inlayi_min(rows, inlayi_min(columns, inner));
    if (ranks <= m / n) // only the smallest matrix travels
        return n * k * (1 - 1 / ranks);
    if (ranks <= m * n / (k * k)) // the largest stays
        return 2 * k * sqrt(m * n / ranks) - (m + n) * k / ranks;
    return 3 * pow(m * n * k / ranks, 2.0 / 3) - (m * n + m * k + n * k) / ranks;
}

static int64_t matrix_memory(const inlayi_plan *plan) {
    int64_t sum = 0;
    for (int i = INLAYI_A; i <= INLAYI_C; i++) {
        const inlayi_axis *home = plan->operands[i].home;
        int64_t bytes = inlayi_largest_share(home[0]) * inlayi_largest_share(home[1]);
        sum += inlayi_min(bytes * plan->element, INT64_MAX - sum);
    }
    return sum;
}

// A pool grows in slabs, by a quarter at a time, and only up to its limit.
static int64_t pool_for(double bytes, int64_t limit) {
    double size = bytes > 0 ? 1.25 * bytes + INLAYI_LEAST_SLAB : 0;
    return size < (double)limit ? (int64_t)size : limit;
}

// Until a block of C comes home from a GPU, the log for recovery keeps the panels that made it.
static double logged_bytes(const inlayi_plan *plan) {
    double bytes = 0;
    int64_t steps = inlayi_max(0, plan->cuts[INLAYI_K].rounds - INLAYI_STEPS_IN_FLIGHT);
    for (int i = INLAYI_A; plan->gpus && i <= INLAYI_B; i++)
        if (!plan->operands[i].stays)
            bytes += (double)steps * (double)inlayi_panel_bytes(plan, i);
    return bytes;
}

static figures figures_of(const inlay_gemm_desc *gemm, int ranks, const inlayi_resources *rank,
                          inlay_algorithm algorithm) {
    inlayi_plan plan = inlayi_plan_by(gemm, rank, algorithm);
    inlayi_forecast job = inlayi_forecast_plan(&plan, gemm, rank, SAMPLES);
    figures made = {.bytes = job.bytes / ranks,
                    .messages = job.messages / ranks,
                    .host_memory = pool_for((double)plan.workspace + logged_bytes(&plan),
                                            inlayi_pool_limit(&plan)),
                    .device_memory = pool_for((double)inlayi_device_bytes(&plan), rank->gpu_memory),
                    .on_gpus = plan.gpus > 0,
                    .imbalance = ranks,
                    .seconds = job.seconds};
    for (int i = INLAYI_M; i <= INLAYI_K; i++) {
        inlayi_axis axis = plan.cuts[i].axis;
        made.grid[i] = axis.positions;
        if (axis.extent > 0)
            made.imbalance *= inlayi_busiest_share(&plan, i) / (double)axis.extent;
    }
    return made;
}

inlay_status model_gemm(const inlay_gemm_desc *gemm, int ranks, const inlayi_resources *rank,
                        model *made) {
    INLAY_TRY(inlayi_check_gemm(gemm, ranks));
    inlayi_plan operands = inlayi_plan_begin(gemm);
    *made = (model){.matrix_memory = matrix_memory(&operands), .workspace_limit = operands.limit};
    if (!inlayi_gemm_changes_c(gemm))
        return inlay_ok();
    made->algorithm = inlayi_plan_gemm(gemm, rank).algorithm;
    for (inlay_algorithm each = INLAY_KEEP_C; each <= INLAY_SPLIT_K; each++)
        made->by_algorithm[each] = figures_of(gemm, ranks, rank, each);
    if (inlayi_gemm_adds(gemm) && ranks > 1)
        made->lower_bound = (double)operands.element * lower_bound(gemm->c.rows, gemm->c.columns,
                                                                   inlayi_inner_size(gemm), ranks);
    return inlay_ok();
}
