#include "tools/cli/product/problem.h"

#include <math.h>

#include "tools/cli/product/random.h"
#include "tools/common.h"

enum { A, B, C, DEFAULT_BLOCK = 256 };

// The rows of the most nearly square grid, which is never taller than it is wide.
static int most_nearly_square(int ranks) {
    int rows = 1;
    for (int divisor = 2; divisor <= ranks / divisor; divisor++)
        if (ranks % divisor == 0)
            rows = divisor;
    return rows;
}

static inlay_status choose_grid(const gemm_request *request, int ranks, inlay_matrix *layout) {
    int rows = request->grid_rows, columns = request->grid_columns;
    if (rows && columns && (int64_t)rows * columns != ranks)
        return inlay_error(INLAY_INVALID,
                           "the %d x %d grid needs %" PRId64 " ranks, but the job has %d", rows,
                           columns, (int64_t)rows * columns, ranks);
    int side = rows ? rows : columns;
    if (side && ranks % side != 0)
        return inlay_error(INLAY_INVALID,
                           "with -%c %d the grid needs a multiple of %d ranks, but the job has %d",
                           rows ? 'P' : 'Q', side, side, ranks);
    if (!rows)
        rows = columns ? ranks / columns : most_nearly_square(ranks);
    layout->grid_rows = rows;
    layout->grid_columns = columns ? columns : ranks / (int)max64(1, rows);
    layout->block_rows = layout->block_columns = request->block ? request->block : DEFAULT_BLOCK;
    return inlay_ok();
}

static inlay_status size_from_flags(problem *problem, const gemm_request *request) {
    if (!request->n.given)
        return inlay_error(INLAY_INVALID,
                           "give the files A and B, or -N for random matrices; see --help");
    problem->n = request->n.value;
    problem->m = request->m.given ? request->m.value : problem->n;
    problem->k = request->k.given ? request->k.value : problem->n;
    problem->seed = (uint64_t)request->seed.value;
    problem->result_form.dimensions = 2;
    return inlay_ok();
}

static inlay_status refuse_random_flags(const gemm_request *request) {
    const char *const names[] = {"-N", "-M", "-K", "--seed"};
    const bool given[] = {request->n.given, request->m.given, request->k.given,
                          request->seed.given};
    for (int i = 0; i < LENGTH(names); i++)
        if (given[i])
            return inlay_error(INLAY_INVALID, "%s is for random matrices; leave it out with files",
                               names[i]);
    return inlay_ok();
}

typedef struct shape {
    int64_t rows, columns;
} shape;

static shape apply_op(inlay_transpose op, int64_t rows, int64_t columns) {
    return op == INLAY_NO_TRANSPOSE ? (shape){rows, columns} : (shape){columns, rows};
}

static bool is_vector(const inlayi_input *file) {
    return file->header.layout.dimensions == 1;
}

// The shape of op(A), op(B) or C. As in NumPy, a vector is oriented as the product needs, whatever
// op is.
static shape shape_of(const inlayi_input *file, inlay_transpose op, bool vector_is_row) {
    if (is_vector(file))
        op = vector_is_row ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE;
    return apply_op(op, file->header.layout.rows, file->header.layout.columns);
}

static const char *role_of(const inlayi_input *file, inlay_transpose op) {
    if (is_vector(file))
        return ", a vector,";
    return op == INLAY_NO_TRANSPOSE ? "" : " transposed";
}

static inlay_status size_from_files(problem *problem, const gemm_request *request) {
    const inlayi_input *files = problem->files;
    const inlay_transpose *ops = request->transposes;
    shape a = shape_of(&files[A], ops[A], true), b = shape_of(&files[B], ops[B], false);
    if (a.columns != b.rows)
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: %s%s is %" PRId64 " x %" PRId64
                           " and %s%s is %" PRId64 " x %" PRId64
                           ", but the first needs as many columns as the second has rows",
                           files[A].file.name, role_of(&files[A], ops[A]), a.rows, a.columns,
                           files[B].file.name, role_of(&files[B], ops[B]), b.rows, b.columns);
    shape c = shape_of(&files[C], INLAY_NO_TRANSPOSE, a.rows == 1);
    if (problem->file_count > C && (c.rows != a.rows || c.columns != b.columns))
        return inlay_error(INLAY_INVALID,
                           "the shapes do not match: %s%s is %" PRId64 " x %" PRId64
                           ", but the product is %" PRId64 " x %" PRId64,
                           files[C].file.name, role_of(&files[C], INLAY_NO_TRANSPOSE), c.rows,
                           c.columns, a.rows, b.columns);
    problem->m = a.rows;
    problem->n = b.columns;
    problem->k = a.columns;
    problem->result_form.fortran_order = files[A].header.layout.fortran_order;
    problem->result_form.dimensions = problem->file_count > C
                                          ? files[C].header.layout.dimensions
                                          : 2 - is_vector(&files[A]) - is_vector(&files[B]);
    return inlay_ok();
}

static bool is_sparse(const inlayi_input *file) {
    return file->header.is_market && file->header.market.coordinate;
}

static inlay_status find_sparsity(problem *problem, const gemm_request *request) {
    if (!is_sparse(&problem->files[A]))
        return inlay_error(INLAY_INVALID,
                           "%s is dense, but A must be a Matrix Market coordinate file; use inlay "
                           "gemm",
                           problem->files[A].file.name);
    problem->sparsity = is_sparse(&problem->files[B]) ? ALL_SPARSE : SPARSE_A;
    if (problem->sparsity == ALL_SPARSE &&
        (problem->file_count > C || !inlayi_scalar_is_zero(request->beta.value)))
        return inlay_error(INLAY_INVALID, "%s is sparse, so the product takes no C and no --beta",
                           problem->files[B].file.name);
    return inlay_ok();
}

static inlay_status open_files(problem *problem, const inlayi_transport *ranks,
                               const arguments *arguments) {
    if (arguments->operand_count == 0)
        return inlay_error(INLAY_INVALID, "give the files A and B; see --help");
    if (arguments->operand_count == 1)
        return inlay_error(INLAY_INVALID, "%s is the only file; give both A and B",
                           arguments->operands[A]);
    INLAY_TRY(refuse_random_flags(arguments->request));
    problem->file_count = arguments->operand_count;
    for (int i = 0; i < problem->file_count; i++)
        INLAY_TRY(inlayi_input_open_next(ranks, arguments->operands[i],
                                         problem->sparsity == ALL_DENSE || i == C, problem->files,
                                         i));
    if (problem->sparsity != ALL_DENSE)
        INLAY_TRY(find_sparsity(problem, arguments->request));
    return size_from_files(problem, arguments->request);
}

static bool is_whole(optional_scalar scalar) {
    return scalar.value.imaginary == 0 && scalar.real == truncl(scalar.real);
}

static bool is_zero(optional_scalar scalar) {
    return scalar.given && inlayi_scalar_is_zero(scalar.value);
}

static bool must_be_exact(const problem *problem, const gemm_request *request) {
    bool exact = problem->file_count > 0 && request->type == INLAY_UNTYPED &&
                 is_whole(request->alpha) && is_whole(request->beta);
    for (int i = 0; i < problem->file_count; i++)
        exact &=
            inlayi_input_holds_integers(&problem->files[i]) || (i == C && is_zero(request->beta));
    return exact;
}

// A scalar beyond 2^53 either multiplies only zeros, or causes the product to be refused. So it is
// clamped to just beyond 2^53, where it cannot overflow.
static void saturate(optional_scalar asked, inlay_scalar *scalar) {
    if (fabsl(asked.real) > INLAYI_EXACT_LIMIT)
        scalar->real = copysign(nextafter(INLAYI_EXACT_LIMIT, INFINITY), scalar->real);
}

// Rounds the scalar to the type here, so that the product and its check use the same number.
static inlay_status choose_scalar(const char *name, optional_scalar asked, double otherwise,
                                  inlay_type type, inlay_scalar *scalar) {
    inlay_scalar value = asked.given ? asked.value : (inlay_scalar){otherwise, 0};
    if (value.imaginary != 0 && !inlay_type_is_complex(type))
        return inlay_error(INLAY_INVALID, "%s is complex, but the type is %s; give --type c or z",
                           name, inlay_type_name(type));
    if (!is_fp64(type)) {
        const inlay_scalar exact = value;
        value = inlayi_scalar_in(type, exact);
        if ((isinf(value.real) && !isinf(exact.real)) ||
            (isinf(value.imaginary) && !isinf(exact.imaginary)))
            return inlay_error(INLAY_INVALID, "%s is too large for %s", name,
                               inlay_type_name(type));
        if (asked.given && !is_zero(asked) && inlayi_scalar_is_zero(value))
            return inlay_error(INLAY_INVALID, "%s is too small for %s", name,
                               inlay_type_name(type));
    }
    *scalar = value;
    return inlay_ok();
}

static inlay_matrix with_shape(inlay_matrix layout, shape shape) {
    layout.rows = shape.rows;
    layout.columns = shape.columns;
    return layout;
}

// A, B, C and, if it is kept, the initial C; NULL past the last. Only the dense ones have arrays.
static inlay_matrix *matrix_at(problem *problem, int index) {
    inlay_matrix *all[] = {&problem->gemm.a, &problem->gemm.b, &problem->gemm.c, &problem->first_c};
    return index < 3 + problem->keeps_first_c ? all[index] : NULL;
}

inlay_status problem_define(problem *problem, const inlayi_transport *ranks, int rank_count,
                            const arguments *arguments) {
    const gemm_request *request = arguments->request;
    inlay_gemm_desc *gemm = &problem->gemm;
    inlay_matrix layout = {0};
    const bool dense = problem->sparsity == ALL_DENSE;
    if (dense)
        INLAY_TRY(choose_grid(request, rank_count, &layout));
    else
        layout = (inlay_matrix){.grid_rows = rank_count, .grid_columns = 1};
    INLAY_TRY(arguments->operand_count || !dense ? open_files(problem, ranks, arguments)
                                                 : size_from_flags(problem, request));
    problem->exact = must_be_exact(problem, request);
    layout.type = request->type;
    INLAY_TRY(inlayi_inputs_type(problem->files, problem->file_count, &layout.type));
    if (problem->exact)
        layout.type = inlay_type_is_complex(layout.type) ? INLAY_COMPLEX_DOUBLE : INLAY_DOUBLE;
    INLAY_TRY(choose_scalar("--alpha", request->alpha, 1, layout.type, &gemm->alpha));
    INLAY_TRY(choose_scalar("--beta", request->beta, problem->file_count > C ? 1 : 0, layout.type,
                            &gemm->beta));
    if (problem->exact) {
        saturate(request->alpha, &gemm->alpha);
        saturate(request->beta, &gemm->beta);
        for (int i = 0; i < problem->file_count; i++)
            inlayi_input_treat_large(&problem->files[i], INLAYI_SATURATE_LARGE);
    }
    bool reads_c = !inlayi_scalar_is_zero(gemm->beta);
    if (reads_c && problem->file_count == 2)
        return inlay_error(INLAY_INVALID, "--beta is not 0, so C is needed: give a third file");
    problem->keeps_first_c =
        reads_c && (request->check || request->runs > 1 || (problem->exact && !dense));

    gemm->algorithm = request->algorithm;
    gemm->workspace = request->workspace;
    gemm->transpose_a = request->transposes[A];
    gemm->transpose_b = request->transposes[B];
    gemm->a = with_shape(layout, apply_op(gemm->transpose_a, problem->m, problem->k));
    gemm->b = with_shape(layout, apply_op(gemm->transpose_b, problem->k, problem->n));
    gemm->c = problem->first_c = with_shape(layout, (shape){problem->m, problem->n});
    // The array of a transposed B is then that of op(B), with its rows distributed like a sparse
    // matrix's.
    if (!dense && gemm->transpose_b != INLAY_NO_TRANSPOSE) {
        gemm->b.grid_rows = 1;
        gemm->b.grid_columns = rank_count;
        gemm->b.storage = INLAY_ROW_MAJOR;
    }
    for (int i = problem->sparsity; i <= C; i++)
        INLAY_TRY(inlayi_layout_check(matrix_at(problem, i), (char[]){"ABC"[i], '\0'}, rank_count));
    return inlay_ok();
}

double problem_flops(const problem *problem) {
    if (inlayi_scalar_is_zero(problem->gemm.alpha))
        return 0;
    double each = inlay_type_is_complex(problem->gemm.c.type) ? 8 : 2;
    if (problem->sparsity == SPARSE_A)
        return each * (double)problem->entries[A] * (double)problem->n;
    return each * (double)problem->m * (double)problem->n * (double)problem->k;
}

// A rough model: a core reads an entry for each vector at 10 GB/s, which is also the rate of the
// link to the GPU, and a GPU takes a quarter of a second to build its kernels.
bool problem_suits_gpu(const problem *problem, int runs, int threads) {
    const double rate = 10e9 * (double)grid_size(&problem->gemm.c), n = (double)problem->n;
    const double size = (double)inlay_type_size(problem->gemm.c.type);
    const double a = (size + 4) * (double)problem->entries[A], times = runs > 1 ? runs : 1;
    const double vectors = size * n * ((double)problem->k + 2 * (double)problem->m);
    return 0.25 + (a + times * vectors) / rate < times * (n * a + vectors) / (rate * threads);
}

inlay_status problem_check_files(const problem *problem, const inlayi_transport *ranks) {
    for (int i = problem->sparsity; i < problem->file_count; i++)
        INLAY_TRY(inlayi_input_fits_memory(ranks, &problem->files[i], problem->gemm.c.type));
    return inlay_ok();
}

static int64_t local_bytes(const inlay_matrix *matrix, int rank) {
    return inlay_local_rows(matrix, rank) * inlay_local_columns(matrix, rank) *
           inlay_type_size(matrix->type);
}

static int64_t add_saturating(int64_t a, int64_t b) {
    return a > INT64_MAX - b ? INT64_MAX : a + b;
}

// Each allocation alone might succeed, and the kernel would kill the job as the pages are filled.
static inlay_status check_room(const inlayi_transport *ranks, inlay_device *host, int64_t mine) {
    int64_t *needs = calloc(ranks->node_size, sizeof(int64_t)), total = 0;
    inlay_status status = inlayi_agree(ranks, needs ? inlay_ok() : out_of_memory("the ranks"));
    if (needs && status.code == INLAY_OK)
        status = inlayi_node_gather(ranks, &mine, sizeof mine, needs);
    for (int i = 0; needs && i < ranks->node_size; i++)
        total = add_saturating(total, needs[i]);
    free(needs);
    int64_t available = 0;
    if (status.code == INLAY_OK)
        status = inlay_available_memory(host, &available);
    if (status.code == INLAY_OK && total > available)
        status = inlay_error(INLAY_OUT_OF_MEMORY,
                             "out of memory: the job needs %s on this node, but %s are available; "
                             "use more nodes or smaller matrices",
                             inlayi_bytes(total).text, inlayi_bytes(available).text);
    return inlayi_agree(ranks, status);
}

static inlay_status allocate(problem *problem, int rank) {
    inlay_matrix *matrix = NULL;
    for (int i = problem->sparsity; (matrix = matrix_at(problem, i)); i++)
        INLAY_TRY(inlay_allocate(problem->host, INLAY_MEMORY_DEVICE, local_bytes(matrix, rank),
                                 &matrix->local));
    return inlay_ok();
}

static void fill_at_random(const problem *problem, const inlay_matrix *matrix, int index,
                           int rank) {
    random_fill(matrix, rank, inlayi_hash(inlayi_hash(0, problem->seed), (uint64_t)index));
}

static void copy_array(const inlay_matrix *to, const inlay_matrix *from, int rank) {
    if (local_bytes(to, rank) > 0)
        memcpy(to->local, from->local, (size_t)local_bytes(to, rank));
}

inlay_status problem_load(problem *problem, const session *session, int64_t spare) {
    const inlayi_transport *ranks = &session->ranks;
    int64_t need = spare;
    for (int i = problem->sparsity; i < problem->file_count; i++)
        need = max64(
            need, inlayi_input_workspace(&problem->files[i], matrix_at(problem, i), ranks->rank));
    for (int i = problem->sparsity; matrix_at(problem, i); i++)
        need = add_saturating(need, local_bytes(matrix_at(problem, i), ranks->rank));
    problem->host = inlay_device_at(session->context, CPU_INDEX);
    INLAY_TRY(check_room(ranks, problem->host, need));
    INLAY_TRY(inlayi_agree(ranks, allocate(problem, ranks->rank)));
    return problem_fill(problem, ranks);
}

inlay_status problem_fill(problem *problem, const inlayi_transport *ranks) {
    // C is filled even if it is never read: its pages are then mapped before the clock starts, and
    // an entry that the product skips shows as wrong.
    for (int i = problem->sparsity; i <= C; i++)
        if (i < problem->file_count)
            INLAY_TRY(inlayi_input_read(ranks, &problem->files[i], matrix_at(problem, i)));
        else
            fill_at_random(problem, matrix_at(problem, i), i, ranks->rank);
    if (problem->keeps_first_c)
        copy_array(&problem->first_c, &problem->gemm.c, ranks->rank);
    return inlay_ok();
}

void problem_restore(const problem *problem, int rank) {
    if (problem->keeps_first_c)
        copy_array(&problem->gemm.c, &problem->first_c, rank);
    else
        fill_at_random(problem, &problem->gemm.c, C, rank);
}

void problem_free(problem *problem) {
    for (int i = 0; i < problem->file_count; i++)
        inlayi_input_close(&problem->files[i]);
    for (int i = 0; problem->host && matrix_at(problem, i); i++)
        (void)inlay_free(problem->host, INLAY_MEMORY_DEVICE, matrix_at(problem, i)->local);
}
