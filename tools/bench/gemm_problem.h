// A product whose every element can be checked, exactly, in one pass over C.
//
// op(A)(i, k) = x(i) + p(k) and op(B)(k, j) = y(j) + q(k), for small whole x, y, p and q. Calls
// alternate between alpha = 1 and -1, with beta = 1, so C stays small and is never filled again.
#ifndef TOOLS_BENCH_GEMM_PROBLEM_H
#define TOOLS_BENCH_GEMM_PROBLEM_H

#include <complex.h>

#include <inlay/inlay.h>

typedef struct operand {
    inlay_matrix whole, part; // the product is of the parts
    int offset;               // of the part, in rows and in columns
} operand;

typedef struct problem {
    inlay_gemm_desc gemm; // on the parts
    operand operands[3];
    int rank, m, n, k;
    bool added; // C holds the product, beside what it began with
} problem;

static double complex term(inlay_type type, char name, int64_t index) {
    uint64_t bits = inlayi_hash(inlayi_hash(0, (uint64_t)name), (uint64_t)index) >> 8;
    return (double)(bits % 5) - 2 + (inlay_type_is_complex(type) ? (double)(bits / 5 % 3) * I : 0);
}

// The terms of this rank's rows or columns. The caller frees them.
static double complex *terms_along(const inlay_matrix *matrix, int rank, bool rows, char name) {
    int64_t count = rows ? inlay_local_rows(matrix, rank) : inlay_local_columns(matrix, rank);
    double complex *terms = INLAYI_NEW(double complex, count + 1);
    for (int64_t i = 0; terms && i < count; i++)
        terms[i] =
            term(matrix->type, name,
                 rows ? inlay_global_row(matrix, rank, i) : inlay_global_column(matrix, rank, i));
    return terms;
}

// Element (i, j) is both * u(i) * v(j) + row * u(i) + column * v(j) + constant.
typedef struct formula {
    char u, v;
    double complex both, row, column, constant;
} formula;

static bool store_or_compare(inlay_type type, void *array, int64_t i, double complex value,
                             bool stores) {
#define AS(number)                                                                                 \
    (stores ? (((number *)array)[i] = (number)value, true) : ((number *)array)[i] == value)
    if (inlay_type_is_complex(type))
        return type == INLAY_COMPLEX_FLOAT ? AS(float complex) : AS(double complex);
    return type == INLAY_FLOAT ? AS(float) : AS(double);
#undef AS
}

static inlay_status apply(const inlay_matrix *matrix, int rank, formula f, bool stores) {
    int64_t rows = inlay_local_rows(matrix, rank), columns = inlay_local_columns(matrix, rank);
    double complex *u = terms_along(matrix, rank, true, f.u);
    double complex *v = terms_along(matrix, rank, false, f.v);
    int64_t wrong = u && v ? 0 : -1;
    for (int64_t j = 0; u && v && j < columns; j++) {
        double complex slope = f.both * v[j] + f.row, base = f.column * v[j] + f.constant;
        for (int64_t i = 0; i < rows; i++)
            wrong += !store_or_compare(matrix->type, matrix->local, i + j * matrix->ld,
                                       slope * u[i] + base, stores);
    }
    free(u);
    free(v);
    if (wrong < 0)
        return inlayi_no_memory("the check");
    return wrong ? inlay_error(INLAY_FAILED, "%" PRId64 " elements are wrong", wrong) : inlay_ok();
}

// `x` comes with its type, blocks, grid and offset.
static inlay_status make_operand(operand *x, int rank, int rows, int columns,
                                 inlay_transpose transpose, const char terms[2]) {
    bool turned = transpose != INLAY_NO_TRANSPOSE;
    inlay_matrix *whole = &x->whole;
    whole->rows = x->offset + (turned ? columns : rows);
    whole->columns = x->offset + (turned ? rows : columns);
    whole->ld = inlayi_max(1, inlay_local_rows(whole, rank));
    whole->local = calloc((size_t)(whole->ld * inlay_local_columns(whole, rank) + 1),
                          (size_t)inlay_type_size(whole->type));
    if (!whole->local)
        return inlayi_no_memory("the matrices");
    INLAY_TRY(inlay_submatrix(whole, rank, x->offset, x->offset, whole->rows - x->offset,
                              whole->columns - x->offset, &x->part));
    return apply(&x->part, rank, (formula){terms[turned], terms[!turned], 0, 1, 1, 0}, true);
}

// `p` comes with its sizes, its transposes, and its operands as make_operand wants them.
static inlay_status problem_make(problem *p) {
    operand *x = p->operands;
    INLAY_TRY(make_operand(&x[0], p->rank, p->m, p->k, p->gemm.transpose_a, "xp"));
    INLAY_TRY(make_operand(&x[1], p->rank, p->k, p->n, p->gemm.transpose_b, "qy"));
    INLAY_TRY(make_operand(&x[2], p->rank, p->m, p->n, INLAY_NO_TRANSPOSE, "xy"));
    p->gemm.a = x[0].part;
    p->gemm.b = x[1].part;
    p->gemm.c = x[2].part;
    p->gemm.alpha.real = p->gemm.beta.real = 1;
    return inlay_ok();
}

// The calls so far took the first `k` of the inner dimension.
static inlay_status problem_check(const problem *p, int k) {
    formula c = {'x', 'y', 0, 1, 1, 0};
    for (int i = 0; p->added && i < k; i++) {
        double complex of_a = term(p->gemm.c.type, 'p', i), of_b = term(p->gemm.c.type, 'q', i);
        c.both += 1;
        c.row += of_b;
        c.column += of_a;
        c.constant += of_a * of_b;
    }
    return apply(&p->gemm.c, p->rank, c, false);
}

static void problem_free(const problem *p) {
    for (int i = 0; i < INLAYI_LENGTH(p->operands); i++)
        free(p->operands[i].whole.local);
}

#endif
