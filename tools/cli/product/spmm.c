// `inlay spmm`: as `inlay gemm`, with a sparse A.
#ifndef INLAYI_WITH_MPI
// The library without MPI has no sparse matrices, so this file compiles them, for one rank. It
// leaves the calls that need MPI undefined.
#undef INLAY_LINKED
#define INLAYI_ONE_RANK
#pragma GCC diagnostic ignored "-Wunused-function"
#endif

#include "tools/cli/check/exact.h"
#include "tools/cli/check/sparse_check.h"
#include "tools/cli/product/gemm.h"
#include "tools/cli/product/job.h"
#include "tools/cli/product/progress.h"

enum { A, B, C };

typedef struct spmm_job {
    session *session;
    problem problem;
    sparse_devices devices;
    inlay_stream stream;          // a GPU's, or none
    inlay_multiply_desc multiply; // for a dense B; on a GPU the vectors are copies
} spmm_job;

static void use_cpu(spmm_job *job, inlay_status why) {
    job->devices.unused = job->devices.used;
    job->devices.why_unused = why;
    job->devices.used = inlay_device_at(job->session->context, 0);
}

static inlay_status choose_device(spmm_job *job, const gemm_request *request) {
    inlay_context *context = job->session->context;
    if (inlay_get_options(context)->placement != INLAY_PLACE_GPU &&
        inlay_device_count(context) > 1 &&
        !problem_suits_gpu(&job->problem, request->runs, inlay_thread_count(context))) {
        job->devices.used = inlay_device_at(context, 1); // inlay_best_device would build a kernel
        use_cpu(job,
                inlay_error(INLAY_UNSUPPORTED,
                            "the CPU should finish sooner; --placement gpu uses the GPU anyway"));
        return inlay_ok();
    }
    INLAY_TRY(inlay_best_device(context, job->problem.gemm.c.type, &job->devices.used));
    if (job->devices.used == inlay_device_at(context, 0))
        return inlay_ok();
    const inlay_status status = inlay_stream_create(job->devices.used, &job->stream);
    if (status.code != INLAY_OK)
        use_cpu(job, status);
    return inlay_ok();
}

static void free_vectors(spmm_job *job) {
    if (job->stream.device) {
        (void)inlay_stream_wait(job->stream);
        (void)inlay_free(job->devices.used, INLAY_MEMORY_DEVICE, job->multiply.x.local);
        (void)inlay_free(job->devices.used, INLAY_MEMORY_DEVICE, job->multiply.y.local);
    }
    job->multiply = (inlay_multiply_desc){0};
}

// This rank's part of op(B), C or the initial C, which has `rows` global rows.
static matrix_rows dense_rows(const spmm_job *job, const inlay_matrix *matrix, int64_t rows) {
    const inlayi_transport *ranks = &job->session->ranks;
    return (matrix_rows){matrix->type, rows, job->problem.n,
                         .owned_rows = inlay_even_indices(rows, ranks->rank, ranks->size),
                         .values = matrix->local};
}

// Adding to 0 makes a result of zero positive, as in GEMM.
static void scale(const matrix_rows *from, inlay_scalar factor, bool conjugates, void *to) {
    const bool is_real = factor.imaginary == 0; // a real factor must not turn an infinity into NaN
    for (int64_t i = 0, count = count_entries(from); i < count; i++) {
        inlay_scalar x = inlayi_scalar_is_zero(factor) ? factor : value_of_entry(from, i);
        x.imaginary *= conjugates ? -1 : 1;
        inlayi_set_element(
            from->type, to, i,
            (inlay_scalar){
                0 + factor.real * x.real - (is_real ? 0 : factor.imaginary * x.imaginary),
                0 + factor.real * x.imaginary + (is_real ? 0 : factor.imaginary * x.real)});
    }
}

static inlay_status count(spmm_job *job, int which) {
    inlay_sparse_info info = {0};
    INLAY_TRY(inlay_sparse_query(job->session->context, job->problem.sparse[which], &info));
    job->problem.entries[which] = info.entries;
    return inlay_ok();
}

static inlay_status multiply_sparse(void *state) {
    spmm_job *job = state;
    inlay_context *context = job->session->context;
    const inlay_gemm_desc *gemm = &job->problem.gemm;
    inlay_sparse *sparse = job->problem.sparse;
    matrix_rows c = {0};
    INLAY_TRY(inlay_sparse_product(
        context,
        &(inlay_sparse_product_desc){gemm->transpose_a, gemm->transpose_b, sparse[A], sparse[B]},
        &sparse[C]));
    INLAY_TRY(inlay_sparse_query(context, sparse[C], &c));
    job->problem.entries[C] = c.entries;
    if (gemm->alpha.real == 1 && gemm->alpha.imaginary == 0)
        return inlay_ok();
    void *values = calloc((count_entries(&c) + 1) * inlay_type_size(c.type), 1);
    inlay_status status =
        inlayi_agree(&job->session->ranks, values ? inlay_ok() : out_of_memory("alpha C"));
    if (values && status.code == INLAY_OK) {
        scale(&c, gemm->alpha, false, values);
        status = inlay_sparse_refill(context, sparse[C], count_entries(&c), values);
    }
    free(values);
    return status;
}

static inlay_status restore_sparse(void *state) {
    const spmm_job *job = state;
    return inlay_sparse_destroy(job->session->context, job->problem.sparse[C]);
}

static int64_t bytes_of(const spmm_job *job, inlay_vectors vectors) {
    return vectors.rows * job->problem.n * inlay_type_size(job->problem.gemm.c.type);
}

// Copies between the host array and its copy on the GPU, if there is one.
static inlay_status copy_vectors(const spmm_job *job, void *to, const void *from,
                                 inlay_vectors vectors) {
    if (!job->stream.device || bytes_of(job, vectors) == 0)
        return inlay_ok();
    INLAY_TRY(
        inlay_copy(job->stream, &(inlay_copy_desc){to, from, bytes_of(job, vectors), .count = 1}));
    return inlay_stream_wait(job->stream);
}

static inlay_status place_vectors(const spmm_job *job, matrix_rows rows, inlay_vectors *vectors) {
    *vectors = (inlay_vectors){.rows = rows.owned_rows.count};
    if (!job->stream.device) {
        vectors->local = (void *)rows.values; // the problem's own array
        return inlay_ok();
    }
    INLAY_TRY(inlay_allocate(job->devices.used, INLAY_MEMORY_DEVICE, bytes_of(job, *vectors),
                             &vectors->local));
    return copy_vectors(job, vectors->local, rows.values, *vectors);
}

static inlay_status prepare_dense(spmm_job *job) {
    const problem *problem = &job->problem;
    const inlay_gemm_desc *gemm = &problem->gemm;
    const matrix_rows b = dense_rows(job, &gemm->b, problem->k);
    inlay_multiply_desc *desc = &job->multiply;
    INLAY_TRY(inlay_sparse_set_stream(job->session->context, problem->sparse[A], job->stream));
    if (gemm->transpose_b == INLAY_CONJUGATE_TRANSPOSE)
        scale(&b, (inlay_scalar){1, 0}, true, gemm->b.local);
    *desc = (inlay_multiply_desc){problem->sparse[A], gemm->transpose_a, (int)problem->n,
                                  gemm->alpha, .beta = gemm->beta};
    INLAY_TRY(inlayi_agree(&job->session->ranks, place_vectors(job, b, &desc->x)));
    INLAY_TRY(inlayi_agree(&job->session->ranks,
                           place_vectors(job, dense_rows(job, &gemm->c, problem->m), &desc->y)));
    return problem->n > 0 ? inlay_sparse_prepare(job->session->context, desc) : inlay_ok();
}

// The wait propagates any rank's failure to all.
static inlay_status multiply_dense(void *state) {
    const spmm_job *job = state;
    inlay_context *context = job->session->context;
    inlay_status status =
        job->problem.n > 0 ? inlay_sparse_multiply(context, &job->multiply) : inlay_ok();
    if (status.code == INLAY_OK && job->stream.device)
        status = inlay_stream_wait(job->stream);
    INLAY_TRY(inlay_wait(context));
    return inlayi_agree(&job->session->ranks, status);
}

static inlay_status restore_dense(void *state) {
    const spmm_job *job = state;
    problem_restore(&job->problem, job->session->ranks.rank);
    return copy_vectors(job, job->multiply.y.local, job->problem.gemm.c.local, job->multiply.y);
}

// Any transpose that this makes is freed only when the context closes.
static inlay_status find_rows(const spmm_job *job, int which, inlay_transpose op,
                              matrix_rows *rows) {
    const problem *problem = &job->problem;
    inlay_sparse matrix = problem->sparse[which];
    if (which >= (int)problem->sparsity) {
        *rows = which == B ? dense_rows(job, &problem->gemm.b, problem->k)
                           : dense_rows(job, &problem->gemm.c, problem->m);
        return inlay_ok();
    }
    if (op != INLAY_NO_TRANSPOSE)
        INLAY_TRY(inlay_sparse_transpose(job->session->context, matrix, op, &matrix));
    return inlay_sparse_query(job->session->context, matrix, rows);
}

static inlay_status check_product(const spmm_job *job, check_result *result) {
    const problem *problem = &job->problem;
    sparse_check check = {problem->gemm.alpha, problem->gemm.beta,
                          .first_c = dense_rows(job, &problem->first_c, problem->m),
                          .inputs = problem->exact ? INTEGER_INPUTS : ANY_INPUTS};
    INLAY_TRY(find_rows(job, A, problem->gemm.transpose_a, &check.a));
    INLAY_TRY(find_rows(job, B, problem->gemm.transpose_b, &check.b));
    INLAY_TRY(find_rows(job, C, INLAY_NO_TRANSPOSE, &check.c));
    return check_sparse(&job->session->ranks, &check, result);
}

// Whether the largest integers alone show that no sum can pass 2^53.
static inlay_status is_clearly_exact(const spmm_job *job, bool *clearly) {
    const problem *problem = &job->problem;
    int64_t largest[] = {0, 0, 0};
    for (int which = A; which <= C && which < problem->file_count; which++) {
        matrix_rows rows = {0};
        INLAY_TRY(find_rows(job, which, INLAY_NO_TRANSPOSE, &rows));
        if (which == C && inlayi_scalar_is_zero(problem->gemm.beta))
            break;
        for (int64_t i = 0, entries = count_entries(&rows); i < entries; i++)
            largest[which] = max64(largest[which], llabs((long long)value_of_entry(&rows, i).real));
    }
    INLAY_TRY(inlayi_reduce(&job->session->ranks, INLAYI_MAX_INT64, largest, LENGTH(largest)));
    *clearly = exact_is_clear(&problem->gemm, min64(problem->k, problem->entries[A]), largest);
    return inlay_ok();
}

static inlay_status load(spmm_job *job, const arguments *arguments) {
    session *session = job->session;
    problem *problem = &job->problem;
    INLAY_TRY(job_open(session, arguments, problem));
    job->devices.used = inlay_device_at(session->context, 0);
    progress_phase("reading", NULL, 0);
    const inlay_sparse_layout layout = {.type = problem->gemm.c.type};
    for (int which = A; which < min64(problem->sparsity, C); which++) {
        INLAY_TRY(inlayi_input_read_sparse(session->context, &problem->files[which], &layout,
                                           &problem->sparse[which]));
        INLAY_TRY(count(job, which));
    }
    if (problem->sparsity == ALL_SPARSE)
        return inlay_ok();
    if (problem->n > INT32_MAX)
        return inlay_error(INLAY_INVALID, "op(B) is dense, so it must have under 2^31 columns");
    return problem_load(problem, session, INLAYI_FILE_WORKSPACE);
}

static inlay_status try_dense(spmm_job *job, const gemm_request *request, outcome *outcome) {
    INLAY_TRY(prepare_dense(job));
    INLAY_TRY(job_time(job->session, request, (timed_product){multiply_dense, restore_dense, job},
                       outcome));
    return inlayi_agree(&job->session->ranks, copy_vectors(job, job->problem.gemm.c.local,
                                                           job->multiply.y.local, job->multiply.y));
}

// After a failure, ranks whose GPUs are lost fall back to the CPU. If none is lost, a GPU may have
// been full, and all ranks fall back. Returns `failure` if no rank was using a GPU.
static inlay_status fall_back(spmm_job *job, inlay_status failure) {
    const inlayi_transport *ranks = &job->session->ranks;
    const inlay_status health =
        job->stream.device ? inlay_available_memory(job->devices.used, &(int64_t){0}) : inlay_ok();
    int64_t gpus[] = {job->stream.device != NULL, health.code != INLAY_OK};
    INLAY_TRY(inlayi_reduce(ranks, INLAYI_SUM_INT64, gpus, LENGTH(gpus)));
    if (gpus[0] == 0)
        return failure;
    (void)inlay_wait(job->session->context); // it may report the failure once more
    INLAY_TRY(
        inlay_sparse_set_stream(job->session->context, job->problem.sparse[A], (inlay_stream){0}));
    free_vectors(job);
    if (job->stream.device && (health.code != INLAY_OK || gpus[1] == 0)) {
        (void)inlay_stream_destroy(job->stream);
        job->stream = (inlay_stream){0};
        use_cpu(job, health.code != INLAY_OK ? health : failure);
    }
    return problem_fill(&job->problem, ranks);
}

static inlay_status run_dense(spmm_job *job, const gemm_request *request, outcome *outcome) {
    INLAY_TRY(inlayi_agree(&job->session->ranks, choose_device(job, request)));
    for (inlay_status status; (status = try_dense(job, request, outcome)).code != INLAY_OK;)
        INLAY_TRY(fall_back(job, status));
    return inlay_ok();
}

static inlay_status solve(spmm_job *job, const gemm_request *request) {
    const problem *problem = &job->problem;
    const timed_product sparse = {multiply_sparse, restore_sparse, job};
    outcome outcome = {0};
    check_result check = {.verdict = inlay_ok()};
    bool needs_no_bound = true;
    if (problem->exact)
        INLAY_TRY(is_clearly_exact(job, &needs_no_bound));
    progress_phase("multiplying", NULL, 0);
    INLAY_TRY(problem->sparsity == ALL_SPARSE ? job_time(job->session, request, sparse, &outcome)
                                              : run_dense(job, request, &outcome));
    outcome.sparse = job->devices;
    if (request->check || !needs_no_bound) {
        progress_phase("checking", NULL, 0);
        INLAY_TRY(check_product(job, &check));
        outcome.check = &check;
    }
    return job_finish(job->session, request, problem, &outcome);
}

inlay_status spmm_run(session *session, const arguments *arguments) {
    const gemm_request *request = arguments->request;
    spmm_job job = {session, .problem.sparsity = SPARSE_A};
    progress_start(session, request->progress);
    inlay_status status = load(&job, arguments);
    if (status.code == INLAY_OK)
        status = solve(&job, request);
    progress_stop();
    free_vectors(&job);
    if (job.stream.device)
        (void)inlay_stream_destroy(job.stream);
    problem_free(&job.problem);
    return status;
}

inlay_status spmm_write(const session *session, const char *path, inlay_sparse matrix,
                        inlayi_output *output) {
    return inlayi_write_sparse(session->context, path, matrix, output);
}
