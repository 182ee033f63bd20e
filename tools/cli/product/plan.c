// `inlay plan`: what `inlay gemm` would do, as text or as JSON.
#include <limits.h>
#include <math.h>

#include "tools/cli/product/report.h"
#include "tools/cli/text.h"

typedef struct comparison {
    inlay_gemm_plan chosen;
    inlay_gemm_plan by_algorithm[INLAY_SPLIT_K + 1]; // the first is zero
} comparison;

static inlay_status count_ranks(const gemm_request *request, int launched, int *ranks) {
    int64_t grid = (int64_t)request->grid_rows * request->grid_columns;
    if (!request->ranks && grid > INT_MAX)
        return inlay_error(INLAY_INVALID, "the %d x %d grid has more than %d ranks",
                           request->grid_rows, request->grid_columns, INT_MAX);
    *ranks = request->ranks ? request->ranks : grid ? (int)grid : launched;
    return inlay_ok();
}

static inlay_status describe_rank(const gemm_request *request, inlay_resources *rank) {
    const inlay_options *options = &request->options;
    if (options->max_threads > INLAY_MAX_THREADS || options->max_gpus > INLAY_MAX_GPUS)
        return inlay_error(
            INLAY_INVALID,
            "a rank can use at most %d cores (-c) and %d GPUs (-g); model more ranks",
            INLAY_MAX_THREADS, INLAY_MAX_GPUS);
    rank->threads = options->max_threads;
    rank->gpus = options->max_gpus ? (int)max64(0, options->max_gpus) : options->device_memory > 0;
    rank->device_memory = options->device_memory;
    rank->kernel_depth = request->kernel_depth;
    rank->gpu_gflops = rank->gpu_gflops_fp32 = request->gpu_gflops;
    return inlay_ok();
}

// NaN if nothing needs to be sent.
static double over_bound(const comparison *plans, const inlay_gemm_plan *figures) {
    return plans->chosen.lower_bound > 0 ? figures->bytes / plans->chosen.lower_bound : NAN;
}

static double relative_time(const comparison *plans, const inlay_gemm_plan *figures) {
    double chosen = plans->chosen.seconds;
    return chosen > 0 ? figures->seconds / chosen : 1;
}

static void print_figures_json(json *json, const comparison *plans, inlay_algorithm algorithm) {
    const inlay_gemm_plan *figures = &plans->by_algorithm[algorithm];
    json_string(json, "algorithm", algorithm ? algorithm_name(algorithm) : NULL);
    json_open(json, "work_grid", '[');
    for (int i = 0; algorithm && i < LENGTH(figures->grid); i++)
        json_integer(json, NULL, figures->grid[i]);
    json_close(json, ']');
    json_number(json, "bytes_per_rank", figures->bytes);
    json_number(json, "messages_per_rank", figures->messages);
    report_memory_json(json, figures->host_memory, figures->device_memory);
    json_number(json, "bytes_over_bound", over_bound(plans, figures));
    json_number(json, "imbalance", figures->imbalance);
    json_number(json, "relative_time", relative_time(plans, figures));
}

static void print_near_bound_json(json *json, const inlay_gemm_plan *chosen) {
    if (chosen->near_bound.seconds == 0) {
        json_string(json, "near_bound", NULL);
        return;
    }
    json_open(json, "near_bound", '{');
    json_open(json, "work_grid", '[');
    for (int i = 0; i < LENGTH(chosen->near_bound.grid); i++)
        json_integer(json, NULL, chosen->near_bound.grid[i]);
    json_close(json, ']');
    json_integer(json, "device_memory", chosen->near_bound.memory);
    json_number(json, "relative_time", chosen->near_bound.seconds / chosen->seconds);
    json_close(json, '}');
}

static void print_json(const problem *problem, const inlay_resources *rank,
                       const comparison *plans) {
    json json = {0};
    json_open(&json, NULL, '{');
    report_problem_json(&json, problem);
    json_integer(&json, "threads", rank->threads);
    json_integer(&json, "gpus", rank->gpus);
    json_integer(&json, "device_memory", rank->device_memory);
    json_integer(&json, "kernel_depth", rank->kernel_depth);
    json_integer(&json, "matrix_memory", plans->chosen.matrix_memory);
    json_integer(&json, "workspace_limit", plans->chosen.workspace_limit);
    json_number(&json, "lower_bound", plans->chosen.lower_bound);
    print_figures_json(&json, plans, plans->chosen.algorithm);
    print_near_bound_json(&json, &plans->chosen);
    json_open(&json, "algorithms", '[');
    for (inlay_algorithm each = INLAY_KEEP_C; plans->chosen.algorithm && each <= INLAY_SPLIT_K;
         each++) {
        json_open(&json, NULL, '{');
        print_figures_json(&json, plans, each);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

// Formats an average count, which may be far below 1 or too wide for a column.
static amount_label label_count(double count) {
    amount_label label = {0};
    snprintf(label.text, sizeof label.text, count >= 100 && count < 1e8 ? "%.0f" : "%.3g", count);
    return label;
}

static void print_row(const comparison *plans, inlay_algorithm algorithm) {
    const inlay_gemm_plan *figures = &plans->by_algorithm[algorithm];
    char ratio[32] = "-";
    if (plans->chosen.lower_bound > 0)
        snprintf(ratio, sizeof ratio, "%.2f", over_bound(plans, figures));
    printf("%c %-7s %10s %9s %10s %10s %8s %9.3g %6.2f\n",
           algorithm == plans->chosen.algorithm ? '*' : ' ', algorithm_name(algorithm),
           label_bytes(figures->bytes).text, label_count(figures->messages).text,
           label_bytes((double)figures->host_memory).text,
           label_bytes((double)figures->device_memory).text, ratio, figures->imbalance,
           relative_time(plans, figures));
}

// Explains why the planner's choice is far from the lower bound.
static void print_near_bound(const inlay_gemm_plan *chosen) {
    const int *grid = chosen->near_bound.grid;
    if (chosen->near_bound.seconds == 0) {
        printf("         no plan was found that comes near the bound from this layout\n"
               "         sending only the bound would take at least %.2f times as long\n",
               chosen->least_seconds / chosen->seconds);
        return;
    }
    printf("         %d x %d x %d ranks could send under %g times the bound,\n"
           "         but would take %.2f times as long, with %s on a GPU\n",
           grid[0], grid[1], grid[2], INLAY_NEAR_BOUND,
           chosen->near_bound.seconds / chosen->seconds,
           label_bytes((double)chosen->near_bound.memory).text);
}

static void print_choice(const inlay_resources *rank, const comparison *plans, bool asked) {
    const inlay_gemm_plan *chosen = &plans->chosen;
    printf("plan     %s, %s, with %d x %d x %d ranks along M, N and K\n",
           algorithm_name(plans->chosen.algorithm), asked ? "as asked" : "the planner's choice",
           chosen->grid[0], chosen->grid[1], chosen->grid[2]);
    if (rank->gpus && !chosen->on_gpus)
        printf("         its tiles are cut for the CPU, since none fit the GPU's memory\n");
    printf("sent     %s in %s messages a rank, on average\n", label_bytes(chosen->bytes).text,
           label_count(chosen->messages).text);
    printf("memory   %s on the host and %s on a GPU at the peak, beside the matrices\n",
           label_bytes((double)chosen->host_memory).text,
           label_bytes((double)chosen->device_memory).text);
    if (plans->chosen.lower_bound > 0)
        printf("bound    %s a rank; the plan sends %.2f times that\n",
               label_bytes(plans->chosen.lower_bound).text, over_bound(plans, chosen));
    else
        printf("bound    0 bytes, so there is no ratio\n");
    if (over_bound(plans, chosen) > INLAY_NEAR_BOUND && chosen->on_gpus && !asked)
        print_near_bound(chosen);
    if (over_bound(plans, chosen) < 0.99 && chosen->imbalance > 1)
        printf("         the bound is for even work, and one rank has %.3g times its share\n",
               chosen->imbalance);
    printf("\n%9s %10s %9s %10s %10s %8s %9s %6s\n", "", "sent", "messages", "host", "GPU",
           "/ bound", "imbalance", "time");
    for (inlay_algorithm each = INLAY_KEEP_C; each <= INLAY_SPLIT_K; each++)
        print_row(plans, each);
}

static void print_text(const problem *problem, const inlay_resources *rank,
                       const comparison *plans) {
    report_problem_text(problem);
    printf("; modelled, not run\nrank     %d core%s, kernel depth %" PRId64 ", ", rank->threads,
           plural(rank->threads), rank->kernel_depth);
    if (rank->gpus)
        printf("%d GPU%s with %s\n", rank->gpus, plural(rank->gpus),
               label_bytes((double)rank->device_memory).text);
    else
        printf("no GPU\n");
    printf("matrices %s on the fullest rank; the workspace limit is %s\n",
           label_bytes((double)plans->chosen.matrix_memory).text,
           label_bytes((double)plans->chosen.workspace_limit).text);
    if (plans->chosen.algorithm)
        print_choice(rank, plans, problem->gemm.algorithm != INLAY_CHOOSE_ALGORITHM);
    else
        printf("plan     none: C does not change\n");
}

static inlay_status plan(const session *session, const arguments *arguments, problem *problem) {
    const gemm_request *request = arguments->request;
    inlay_resources rank = {0};
    comparison plans = {0};
    INLAY_TRY(count_ranks(request, session->ranks.size, &rank.ranks));
    INLAY_TRY(problem_define(problem, &session->ranks, rank.ranks, arguments));
    INLAY_TRY(inlayi_agree(&session->ranks, describe_rank(request, &rank)));
    INLAY_TRY(inlay_plan_gemm(&problem->gemm, &rank, &plans.chosen));
    inlay_gemm_desc each = problem->gemm;
    for (each.algorithm = INLAY_KEEP_C; each.algorithm <= INLAY_SPLIT_K; each.algorithm++)
        INLAY_TRY(inlay_plan_gemm(&each, &rank, &plans.by_algorithm[each.algorithm]));
    if (session->ranks.rank == 0)
        (request->json ? print_json : print_text)(problem, &plans.chosen.resources, &plans);
    return inlay_ok();
}

inlay_status plan_run(session *session, const arguments *arguments) {
    problem problem = {0};
    inlay_status status = plan(session, arguments, &problem);
    problem_free(&problem);
    return status;
}
