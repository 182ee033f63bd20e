#include "tools/cli/product/job.h"

#include <libgen.h>
#include <sys/stat.h>

#include "tools/cli/product/output.h"
#include "tools/cli/product/progress.h"

static bool are_same_existing_file(const char *one, const char *other) {
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && is_same_inode(&a, &b);
}

// Neither file needs to exist yet.
static bool same_file(const char *one, const char *other) {
    char a[INLAYI_MAX_PATH], b[INLAYI_MAX_PATH];
    if (!one || !*one || !other || !inlayi_path_follow(one, a) || !inlayi_path_follow(other, b))
        return false;
    if (are_same_existing_file(a, b))
        return true;
    const char *leaf_a = strrchr(a, '/'), *leaf_b = strrchr(b, '/');
    return strcmp(leaf_a ? leaf_a + 1 : a, leaf_b ? leaf_b + 1 : b) == 0 &&
           are_same_existing_file(dirname(a), dirname(b));
}

// Opening a context overwrites the files that these settings name, so they must not be a matrix.
static inlay_status check_not_a_trace_file(const char *matrix) {
    static const char *const settings[] = {"INLAY_TRACE", "INLAY_GRAPH"};
    for (int i = 0; i < LENGTH(settings); i++)
        if (same_file(getenv(settings[i]), matrix))
            return inlay_error(INLAY_INVALID, "%s names the matrix %s; give it a file of its own",
                               settings[i], matrix);
    return inlay_ok();
}

inlay_status job_open(session *session, const arguments *arguments, problem *problem) {
    const gemm_request *request = arguments->request;
    const inlayi_transport *ranks = &session->ranks;
    INLAY_TRY(problem_define(problem, ranks, ranks->size, arguments));
    INLAY_TRY(problem_check_files(problem, ranks));
    if (request->output)
        INLAY_TRY(output_check(ranks, request->output, problem));
    inlay_status apart = check_not_a_trace_file(request->output);
    for (int i = 0; i < problem->file_count && apart.code == INLAY_OK; i++)
        apart = check_not_a_trace_file(problem->files[i].file.name);
    INLAY_TRY(inlayi_agree(ranks, apart));
    return session_open(session, &request->options);
}

// Measures from when all ranks are ready until the last has finished.
static inlay_status time_one_run(const inlayi_transport *ranks, timed_product product,
                                 bool is_first, int64_t *nanoseconds) {
    INLAY_TRY(inlayi_agree(ranks, is_first ? inlay_ok() : product.restore(product.state)));
    double start = inlayi_now();
    INLAY_TRY(product.run(product.state));
    *nanoseconds = (int64_t)(1e9 * (inlayi_now() - start));
    return inlayi_reduce(ranks, INLAYI_MAX_INT64, nanoseconds, 1);
}

static int compare_times(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

inlay_status job_time(const session *session, const gemm_request *request, timed_product product,
                      outcome *outcome) {
    int runs = outcome->runs = request->runs ? request->runs : 1;
    int64_t *times = calloc(runs, sizeof(int64_t));
    inlay_status status =
        inlayi_agree(&session->ranks, times ? inlay_ok() : out_of_memory("the times of --runs"));
    for (int run = 0; times && run < runs && status.code == INLAY_OK; run++)
        status = time_one_run(&session->ranks, product, run == 0, &times[run]);
    if (times && status.code == INLAY_OK) {
        qsort(times, (size_t)runs, sizeof *times, compare_times);
        int64_t lower = times[(runs - 1) / 2], upper = times[runs / 2];
        outcome->seconds = 0.5e-9 * (double)(lower + upper);
    }
    free(times);
    return status;
}

inlay_status job_finish(const session *session, const gemm_request *request, const problem *problem,
                        outcome *outcome) {
    inlay_status verdict = outcome->check ? outcome->check->verdict : inlay_ok();
    if (request->output && verdict.code == INLAY_OK) {
        progress_phase("writing", NULL, 0);
        INLAY_TRY(output_write(session, request->output, problem));
        outcome->output = request->output;
    }
    progress_stop();
    if (request->output)
        output_move_report(request->output);
    INLAY_TRY(report(session, problem, outcome, request));
    return verdict;
}
