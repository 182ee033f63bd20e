// A distributed GEMM problem whose elements are a function of a seed and their position, so that
// every rank can work out its own part of the answer.
#ifndef INLAY_TESTS_RUNTIME_BLAS_PROBLEM_H
#define INLAY_TESTS_RUNTIME_BLAS_PROBLEM_H

#include "tests/support/fixture.h"

#include <complex.h>
#include <math.h>

typedef enum contents { INTEGERS, REALS, NANS } contents;

typedef struct operand {
    inlay_matrix matrix;
    uint64_t seed;
    contents contents;
    int padding;       // unused elements after each local column, or row
    int margins[2][2]; // rows, then columns, before and after `matrix` in the one that is laid out
    int ranks[16];     // for `matrix`, if `listed`
    bool listed;
    size_t bytes;
    void *original; // the local array as it was made
} operand;

typedef struct problem {
    inlay_transpose transpose_a, transpose_b;
    inlay_scalar alpha, beta;
    operand a, b, c;
    int64_t workspace;
    inlay_algorithm algorithm;
    void *solution; // see assert_solved_again
} problem;

static inline bool is_complex(inlay_type type) {
    return type == INLAY_COMPLEX_FLOAT || type == INLAY_COMPLEX_DOUBLE;
}

static inline bool is_single(inlay_type type) {
    return type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT;
}

static inline double complex entry(const operand *x, int64_t row, int64_t column) {
    random_state random = {x->seed * 0x10000000000U + (uint64_t)(row + column * x->matrix.rows)};
    double parts[2] = {0, 0};
    for (int i = 0; i <= is_complex(x->matrix.type); i++)
        parts[i] = x->contents == NANS    ? NAN
                   : x->contents == REALS ? random_real(&random)
                                          : random_between(&random, -3, 3);
    return parts[0] + parts[1] * I;
}

static inline void store(inlay_type type, void *array, int64_t index, double complex value) {
    const double parts[] = {creal(value), cimag(value)};
    for (int i = 0, count = 1 + is_complex(type); i < count; i++)
        if (is_single(type))
            ((float *)array)[index * count + i] = (float)parts[i];
        else
            ((double *)array)[index * count + i] = parts[i];
}

static inline double complex load(inlay_type type, const void *array, int64_t index) {
    if (!array)
        return NAN;
    if (is_complex(type))
        return is_single(type) ? ((const float complex *)array)[index]
                               : ((const double complex *)array)[index];
    return is_single(type) ? ((const float *)array)[index] : ((const double *)array)[index];
}

static inline inlay_matrix whole_of(const operand *x) {
    inlay_matrix whole = x->matrix;
    whole.rows += x->margins[0][0] + x->margins[0][1];
    whole.columns += x->margins[1][0] + x->margins[1][1];
    whole.ranks = x->listed ? x->ranks : NULL;
    return whole;
}

static inline inlay_matrix matrix_of(const operand *x) {
    inlay_matrix part = whole_of(x);
    if (part.rows > x->matrix.rows || part.columns > x->matrix.columns)
        assert_ok(inlay_submatrix(&part, world_rank(), x->margins[0][0], x->margins[1][0],
                                  x->matrix.rows, x->matrix.columns, &part));
    return part;
}

// Where this rank's rows or columns lie, counted from the operand's first, worked out from the
// words of matrix.h alone. Those from `begin` to `end` are the operand's, and the rest are in its
// margins.
typedef struct share {
    int64_t count, begin, end, *global;
} share;

static inline share my_share(const operand *x, int side) {
    inlay_matrix m = whole_of(x);
    int slot = 0, size = m.grid_rows * m.grid_columns;
    while (slot < size && (m.ranks ? m.ranks[slot] : slot) != world_rank())
        slot++;
    int row = m.column_major ? slot % m.grid_rows : slot / m.grid_columns;
    int column = m.column_major ? slot / m.grid_rows : slot % m.grid_columns;
    int positions = side ? m.grid_columns : m.grid_rows,
        owner = side ? m.source_column : m.source_row;
    int64_t extent = side ? m.columns : m.rows, block = side ? m.block_columns : m.block_rows;
    int64_t left = side ? m.first_block_columns : m.first_block_rows;
    block = block ? block : (extent + positions - 1) / positions;
    left = left ? left : block;

    share mine = {.global = calloc((size_t)extent + 1, sizeof(int64_t))};
    assert_non_null(mine.global);
    for (int64_t i = 0; slot < size && i < extent; i++) {
        if (owner == INLAY_REPLICATED || owner == (side ? column : row)) {
            mine.global[mine.count++] = i - x->margins[side][0];
            mine.begin += i < x->margins[side][0];
            mine.end += i < extent - x->margins[side][1];
        }
        if (--left == 0 && owner != INLAY_REPLICATED) {
            left = block;
            owner = (owner + 1) % positions;
        }
    }
    return mine;
}

// Of an element in the rank's array, whose shares are `rows` and `columns`.
static inline int64_t index_in(const operand *x, share rows, share columns, int64_t i, int64_t j) {
    return x->matrix.storage == INLAY_ROW_MAJOR ? j + i * (columns.count + x->padding)
                                                : i + j * (rows.count + x->padding);
}

// The padding and the margins are NaN, so that reading them shows. The array ends with its last
// element, so that a sanitizer sees any access beyond.
static inline void create_operand(operand *x) {
    inlay_matrix *m = &x->matrix;
    share rows = my_share(x, 0), columns = my_share(x, 1);
    m->ld = x->padding ? (m->storage == INLAY_ROW_MAJOR ? columns : rows).count + x->padding : 0;
    if (rows.count && columns.count) {
        x->bytes = (size_t)((index_in(x, rows, columns, rows.count - 1, columns.count - 1) + 1) *
                            inlay_type_size(m->type));
        m->local = memset(malloc(x->bytes), 0xff, x->bytes);
        for (int64_t j = columns.begin; j < columns.end; j++)
            for (int64_t i = rows.begin; i < rows.end; i++)
                store(m->type, m->local, index_in(x, rows, columns, i, j),
                      entry(x, rows.global[i], columns.global[j]));
        x->original = memcpy(malloc(x->bytes), m->local, x->bytes);
    }
    free(rows.global);
    free(columns.global);
}

// Checks that all but the operand's own elements are as they were made.
static inline void assert_rest_unchanged(const operand *x) {
    const bool by_rows = x->matrix.storage == INLAY_ROW_MAJOR;
    share rows = my_share(x, by_rows), columns = my_share(x, !by_rows); // as they are stored
    size_t size = (size_t)inlay_type_size(x->matrix.type), done = 0;
    for (int64_t j = columns.begin; x->bytes && j <= columns.end; j++) {
        size_t next = j < columns.end ? (size_t)(rows.begin + j * (rows.count + x->padding)) * size
                                      : x->bytes;
        assert_memory_equal((char *)x->matrix.local + done, (char *)x->original + done,
                            next - done);
        done = next + (size_t)(rows.end - rows.begin) * size;
    }
    free(rows.global);
    free(columns.global);
}

// Moves the array into a GPU's memory, or back. With no device it does nothing.
static inline void move_operand(operand *x, inlay_device *device, bool to_device) {
    inlay_stream stream;
    void *moved = NULL;
    if (!device || !x->bytes)
        return;
    if (to_device)
        assert_ok(inlay_allocate(device, INLAY_MEMORY_DEVICE, (int64_t)x->bytes, &moved));
    else
        moved = malloc(x->bytes);
    assert_ok(inlay_stream_create(device, &stream));
    assert_ok(inlay_copy(
        stream, &(inlay_copy_desc){moved, x->matrix.local, (int64_t)x->bytes, .count = 1}));
    assert_ok(inlay_stream_destroy(stream));
    if (to_device)
        free(x->matrix.local);
    else
        assert_ok(inlay_free(device, INLAY_MEMORY_DEVICE, x->matrix.local));
    x->matrix.local = moved;
}

// Puts a pinned copy in place of the array, which it returns. With no GPU it does nothing.
static inline void *pin_operand(operand *x, inlay_device *gpu) {
    void *array = x->matrix.local;
    if (!gpu || !array)
        return NULL;
    assert_ok(inlay_allocate(gpu, INLAY_MEMORY_PINNED, (int64_t)x->bytes, &x->matrix.local));
    memcpy(x->matrix.local, array, x->bytes);
    return array;
}

static inline void unpin_operand(operand *x, inlay_device *gpu, void *array) {
    if (!array)
        return;
    memcpy(array, x->matrix.local, x->bytes);
    (void)inlay_free(gpu, INLAY_MEMORY_PINNED, x->matrix.local);
    x->matrix.local = array;
}

static inline void assert_unchanged(const operand *x) {
    assert_true(x->bytes == 0 || memcmp(x->matrix.local, x->original, x->bytes) == 0);
}

// Without transposes, in blocks of `block` on a grid of one row.
static inline problem plain_problem(inlay_type type, int64_t m, int64_t n, int64_t k,
                                    int64_t block) {
    inlay_matrix layout = {.type = type,
                           .block_rows = block,
                           .block_columns = block,
                           .grid_rows = 1,
                           .grid_columns = world_size()};
    problem p = {.alpha = {2, 0},
                 .beta = {-1, 0},
                 .a = {layout, .seed = 1},
                 .b = {layout, .seed = 2},
                 .c = {layout, .seed = 3}};
    p.a.matrix.rows = p.c.matrix.rows = m;
    p.b.matrix.columns = p.c.matrix.columns = n;
    p.a.matrix.columns = p.b.matrix.rows = k;
    return p;
}

// Operands with one seed are one array.
static inline void create_problem(problem *p) {
    create_operand(&p->a);
    if (p->b.seed == p->a.seed)
        p->b = p->a;
    else
        create_operand(&p->b);
    create_operand(&p->c);
}

static inline void destroy_problem(problem *p) {
    operand *operands[] = {&p->a, &p->c, &p->b};
    for (int i = 0; i < (p->b.seed == p->a.seed ? 2 : 3); i++) {
        free(operands[i]->matrix.local);
        free(operands[i]->original);
    }
    free(p->solution);
    p->solution = NULL;
}

static inline inlay_gemm_desc desc_of(const problem *p) {
    return (inlay_gemm_desc){
        p->transpose_a,           p->transpose_b,   p->alpha,         p->beta,
        matrix_of(&p->a),         matrix_of(&p->b), matrix_of(&p->c), .workspace = p->workspace,
        .algorithm = p->algorithm};
}

static inline inlay_status multiply(inlay_context *context, const problem *p) {
    inlay_gemm_desc desc = desc_of(p);
    return agreed(inlay_gemm(context, &desc));
}

// The rows of op(X) that `wanted` lists, or its columns, each as `k` numbers in a run.
static inline double complex *gather(const operand *x, inlay_transpose transpose, bool rows,
                                     share wanted, int64_t k) {
    double complex *runs = calloc((size_t)(wanted.count * k) + 1, sizeof *runs);
    assert_non_null(runs);
    for (int64_t i = wanted.begin; i < wanted.end; i++)
        for (int64_t l = 0; l < k; l++) {
            double complex value = rows == (transpose == INLAY_NO_TRANSPOSE)
                                       ? entry(x, wanted.global[i], l)
                                       : entry(x, l, wanted.global[i]);
            runs[i * k + l] = transpose == INLAY_CONJUGATE_TRANSPOSE ? conj(value) : value;
        }
    return runs;
}

static inline double complex dot(const double complex *x, const double complex *y, int64_t length) {
    double complex sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

// Compares this rank's part of C with the definition, and checks that nothing else was written.
static inline void assert_solved(const problem *p, double tolerance) {
    const inlay_matrix *c = &p->c.matrix;
    double complex alpha = p->alpha.real + p->alpha.imaginary * I;
    double complex beta = p->beta.real + p->beta.imaginary * I;
    int64_t k = alpha == 0 ? 0 : p->transpose_a ? p->a.matrix.rows : p->a.matrix.columns;
    share rows = my_share(&p->c, 0), columns = my_share(&p->c, 1);
    double complex *a = gather(&p->a, p->transpose_a, true, rows, k);
    double complex *b = gather(&p->b, p->transpose_b, false, columns, k);
    for (int64_t j = columns.begin; j < columns.end; j++) {
        for (int64_t i = rows.begin; i < rows.end; i++) {
            double complex got = load(c->type, c->local, index_in(&p->c, rows, columns, i, j));
            double complex expected = alpha * dot(&a[i * k], &b[j * k], k);
            if (beta != 0)
                expected += beta * entry(&p->c, rows.global[i], columns.global[j]);
            if (!(cabs(got - expected) <= tolerance))
                fail_msg("problem %llu: C(%lld, %lld) is %g%+gi, not %g%+gi",
                         (unsigned long long)p->c.seed / 3, (long long)rows.global[i],
                         (long long)columns.global[j], creal(got), cimag(got), creal(expected),
                         cimag(expected));
        }
    }
    assert_rest_unchanged(&p->c);
    assert_unchanged(&p->a);
    assert_unchanged(&p->b);
    free(a);
    free(b);
    free(rows.global);
    free(columns.global);
}

// For a problem with integer contents that is solved many times. Checking the definition takes
// long, so a result with the bits of the first is spared it. C is then reset for the next run.
static inline void assert_solved_again(problem *p) {
    void *c = p->c.matrix.local;
    if (p->solution && memcmp(c, p->solution, p->c.bytes) == 0) {
        assert_unchanged(&p->a);
        assert_unchanged(&p->b);
    } else {
        assert_solved(p, 0);
    }
    if (p->c.bytes == 0)
        return;
    if (!p->solution)
        p->solution = memcpy(malloc(p->c.bytes), c, p->c.bytes);
    memcpy(c, p->c.original, p->c.bytes);
}

// For integer contents, which every type holds exactly whatever the order of the sums.
static inline void solve_exactly(inlay_context *context, problem p) {
    create_problem(&p);
    assert_ok(multiply(context, &p));
    assert_solved(&p, 0);
    destroy_problem(&p);
}

#endif
