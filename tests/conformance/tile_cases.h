// Conformance: the operations of backends/common/tile_ops.h, on seeded random arguments. What must
// not be referenced is NaN, and must keep its bits. Results are held to the componentwise error
// bounds of the textbook algorithms, which a solve through an inverse would miss.
#ifndef INLAY_TESTS_CONFORMANCE_TILE_CASES_H
#define INLAY_TESTS_CONFORMANCE_TILE_CASES_H

#include <complex.h>
#include <math.h>

#include "backends/common/tile_ops.h"
#include "tests/conformance/fixture.h"

static random_state tile_random;
static int tile_round;

// A column-major array on the host, with a spare row. Its last column ends the allocation.
typedef struct host_tile {
    inlay_type type;
    int64_t rows, columns, ld, bytes;
    char *memory;
} host_tile;

static inline int draw(int low, int high) {
    return random_between(&tile_random, low, high);
}

static inline double complex draw_number(inlay_type type) {
    const double re = random_real(&tile_random), im = random_real(&tile_random);
    return inlay_type_is_complex(type) ? re + im * I : re;
}

// Often 0 or 1.
static inline inlay_scalar draw_scalar(inlay_type type) {
    const int kind = draw(0, 5);
    const double complex value = kind == 0 ? 0 : kind < 3 ? 1 : draw_number(type);
    return inlayi_scalar_in(type, (inlay_scalar){creal(value), cimag(value)});
}

static inline double complex number_of(inlay_scalar scalar) {
    return scalar.real + scalar.imaginary * I;
}

static inline double magnitude(double complex x) {
    return fabs(creal(x)) + fabs(cimag(x));
}

static inline char *tile_element(const host_tile *x, int64_t i, int64_t j) {
    return x->memory + (i + j * x->ld) * inlay_type_size(x->type);
}

static inline double complex tile_at(const host_tile *x, inlay_transpose op, int64_t i, int64_t j) {
    const void *at = op == INLAY_NO_TRANSPOSE ? tile_element(x, i, j) : tile_element(x, j, i);
    if (!inlay_type_is_complex(x->type))
        return x->type == INLAY_FLOAT ? *(const float *)at : *(const double *)at;
    const double complex value =
        x->type == INLAY_COMPLEX_FLOAT ? *(const float complex *)at : *(const double complex *)at;
    return op == INLAY_CONJUGATE_TRANSPOSE ? conj(value) : value;
}

static inline void tile_set(const host_tile *x, int64_t i, int64_t j, double complex value) {
    const float complex narrow = (float complex)value;
    memcpy(tile_element(x, i, j), inlayi_type_is_fp64(x->type) ? (void *)&value : (void *)&narrow,
           (size_t)inlay_type_size(x->type));
}

// op(X) is `rows` x `columns`. All of it is NaN.
static inline host_tile tile_of_nans(inlay_type type, inlay_transpose op, int64_t rows,
                                     int64_t columns) {
    const bool plain = op == INLAY_NO_TRANSPOSE;
    host_tile x = {
        type, plain ? rows : columns, plain ? columns : rows, (plain ? rows : columns) + 1, 0,
        NULL};
    x.bytes = inlayi_max(1, x.ld * x.columns - 1) * inlay_type_size(type);
    x.memory = memset(borrow(INLAY_MEMORY_HOST, x.bytes), 0xff, (size_t)x.bytes);
    return x;
}

static inline host_tile random_tile(inlay_type type, inlay_transpose op, int64_t rows,
                                    int64_t columns) {
    const host_tile x = tile_of_nans(type, op, rows, columns);
    for (int64_t j = 0; j < x.columns; j++)
        for (int64_t i = 0; i < x.rows; i++)
            tile_set(&x, i, j, draw_number(type));
    return x;
}

static inline void corrupt_imaginary_part(const host_tile *x, int64_t i, int64_t j) {
    const int64_t part = inlayi_type_alignment(x->type);
    memset(tile_element(x, i, j) + part, 0xff, (size_t)(inlay_type_size(x->type) - part));
}

static inline void *tile_on_device(const host_tile *x) {
    return upload(INLAY_MEMORY_DEVICE, x->memory, x->bytes);
}

static inline host_tile tile_from_device(host_tile x, const void *on_device) {
    x.memory = download(on_device, x.bytes);
    for (int64_t j = 0; j + 1 < x.columns; j++)
        assert_int_equal(*(const unsigned char *)tile_element(&x, x.rows, j), 0xff);
    return x;
}

static inline void expect_unchanged(const host_tile *before, const host_tile *after, int64_t i,
                                    int64_t j) {
    if (memcmp(tile_element(before, i, j), tile_element(after, i, j),
               (size_t)inlay_type_size(before->type)) != 0)
        fail_msg("round %d: (%d, %d) was written", tile_round, (int)i, (int)j);
}

// A sum of products, and of their magnitudes.
typedef struct bounded_sum {
    double complex value;
    double size;
    int terms;
} bounded_sum;

static inline void add_term(bounded_sum *sum, double complex x, double complex y) {
    sum->value += x * y;
    sum->size += magnitude(x) * magnitude(y);
    sum->terms++;
}

static inline void expect_near(inlay_type type, double complex value, bounded_sum wanted, int64_t i,
                               int64_t j) {
    const double bound =
        (wanted.terms + 8) * (inlayi_type_is_fp64(type) ? 0x1p-51 : 0x1p-22) * wanted.size;
    const double error = magnitude(value - wanted.value);
    if (!inlayi_is_finite(error) || !inlayi_is_finite(bound) || error > bound)
        fail_msg("round %d, %s: (%d, %d) is off by %g, past %g", tile_round, inlay_type_name(type),
                 (int)i, (int)j, error, bound);
}

static inline inlay_type type_of_round(void) {
    static const inlay_type types[] = {INLAY_FLOAT, INLAY_COMPLEX_DOUBLE, INLAY_COMPLEX_FLOAT,
                                       INLAY_DOUBLE};
    return types[device->info.fp64 ? tile_round % 4 : tile_round % 2 * 2];
}

// Mostly small, but now and then up to `most`.
static inline int draw_size(int most) {
    return draw(0, 5) == 0 ? draw(most / 2, most) : draw(0, 40);
}

static inline inlayi_index_map draw_index_map(bool gaps) {
    const int block = draw(1, 20);
    return (inlayi_index_map){draw(0, 2) * (int64_t)draw(0, 30), block, draw(-9, block - 1),
                              gaps ? block * draw(0, 2) : 0};
}

static inline inlayi_mask draw_mask(inlayi_diagonal_rule last_rule) {
    inlayi_mask mask = {
        (inlay_triangle)draw(0, 1), (inlayi_diagonal_rule)draw(0, last_rule), {0}, {0}};
    const bool gaps = draw(0, 1);
    mask.rows = draw_index_map(gaps);
    mask.columns = draw_index_map(gaps);
    return mask;
}

static inline int64_t global_by_counting(const inlayi_index_map *map, int64_t index) {
    int64_t global = map->first;
    for (int64_t in_block = map->phase; index > 0; index--, global++) {
        if (++in_block == map->block) {
            global += map->gap;
            in_block = 0;
        }
    }
    return global;
}

typedef enum placing { OUTSIDE, INSIDE, REAL_PART_ONLY, SET_TO_ONE } placing;

// For each element of an m x n tile.
static inline const char *place_elements(const inlayi_mask *mask, int64_t m, int64_t n) {
    static const char on_diagonal[] = {INSIDE, OUTSIDE, REAL_PART_ONLY, SET_TO_ONE};
    char *places = memset(borrow(INLAY_MEMORY_HOST, m * n + 1), INSIDE, (size_t)(m * n));
    int64_t *rows = borrow(INLAY_MEMORY_HOST, (m + 1) * (int64_t)sizeof *rows);
    for (int64_t i = 0; mask && i < m; i++)
        rows[i] = global_by_counting(&mask->rows, i);
    for (int64_t j = 0; mask && j < n; j++) {
        const int64_t column = global_by_counting(&mask->columns, j);
        for (int64_t i = 0; i < m; i++)
            places[i + j * m] =
                (char)(rows[i] == column ? on_diagonal[mask->diagonal]
                       : (rows[i] > column) == (mask->triangle == INLAY_LOWER) ? INSIDE
                                                                               : OUTSIDE);
    }
    return places;
}

// With numbers only where a masked update reads them.
static inline host_tile masked_tile(inlay_type type, inlay_transpose op, int64_t m, int64_t n,
                                    const char *places, inlay_scalar factor) {
    const host_tile x = tile_of_nans(type, op, m, n);
    for (int64_t at = 0; !inlayi_scalar_is_zero(factor) && at < m * n; at++)
        if (places[at] == INSIDE || places[at] == REAL_PART_ONLY)
            tile_set(&x, op ? at / m : at % m, op ? at % m : at / m, draw_number(type));
    return x;
}

// `added` is what the operation adds to beta C.
static inline void expect_update(const host_tile *c, const host_tile *result, inlay_scalar beta,
                                 placing place, bounded_sum added, int64_t i, int64_t j) {
    const double complex value = tile_at(result, 0, i, j), old = tile_at(c, 0, i, j);
    if (place == OUTSIDE) {
        expect_unchanged(c, result, i, j);
        return;
    }
    if (place == SET_TO_ONE)
        added = (bounded_sum){1, 0, 0};
    else if (!inlayi_scalar_is_zero(beta))
        add_term(&added, number_of(beta), place == REAL_PART_ONLY ? creal(old) : old);
    if (place == REAL_PART_ONLY) {
        assert_true(inlayi_is_zero(cimag(value)));
        added.value = creal(added.value);
    }
    expect_near(c->type, value, added, i, j);
}

// Draws C and beta. Where the diagonal is real so is beta, and the imaginary parts are NaN.
static inline host_tile draw_output(inlay_type type, int64_t m, int64_t n, const char *places,
                                    bool real, inlay_scalar *beta) {
    *beta = draw_scalar(real ? inlay_real_type(type) : type);
    const host_tile c = masked_tile(type, 0, m, n, places, *beta);
    for (int64_t at = 0; at < m * n; at++)
        if (places[at] == REAL_PART_ONLY)
            corrupt_imaginary_part(&c, at % m, at / m);
    return c;
}

static inline void check_sum(void) {
    inlayi_sum sum = {.type = type_of_round(), .transpose = (inlay_transpose)draw(0, 2)};
    sum.m = draw_size(100);
    sum.n = draw_size(100);
    sum.alpha = draw_scalar(sum.type);
    const inlayi_mask drawn = draw_mask(INLAYI_ONES_DIAGONAL), *mask = draw(0, 3) ? &drawn : NULL;
    const char *places = place_elements(mask, sum.m, sum.n);
    const host_tile a = masked_tile(sum.type, sum.transpose, sum.m, sum.n, places, sum.alpha);
    const host_tile c = draw_output(sum.type, sum.m, sum.n, places,
                                    drawn.diagonal == INLAYI_REAL_DIAGONAL, &sum.beta);
    sum.a = inlayi_scalar_is_zero(sum.alpha) ? NULL : tile_on_device(&a);
    sum.c = tile_on_device(&c);
    sum.lda = a.ld;
    sum.ldc = c.ld;
    assert_ok(inlayi_tile_add(stream, &sum, mask));
    const host_tile result = tile_from_device(c, sum.c);
    for (int64_t at = 0; at < sum.m * sum.n; at++) {
        const int64_t i = at % sum.m, j = at / sum.m;
        bounded_sum added = {0};
        if (sum.a)
            add_term(&added, number_of(sum.alpha), tile_at(&a, sum.transpose, i, j));
        expect_update(&c, &result, sum.beta, (placing)places[at], added, i, j);
    }
}

static inline void check_masked_product(int most) {
    inlay_product p = {.type = type_of_round()};
    inlayi_mask mask = draw_mask(INLAYI_REAL_DIAGONAL);
    p.m = draw_size(most);
    p.n = p.m > 40 ? draw(most / 2, most) : draw_size(most);
    p.k = draw(0, p.m + p.n > 80 ? 5 : 300);
    p.alpha = draw_scalar(p.type);
    p.transpose_a = (inlay_transpose)draw(0, 2);
    p.transpose_b = (inlay_transpose)draw(0, 2);
    if (draw(0, 1)) { // as in SYRK and HERK
        const inlay_transpose op = (inlay_transpose)draw(1, 2);
        p.transpose_a = draw(0, 1) ? op : INLAY_NO_TRANSPOSE;
        p.transpose_b = p.transpose_a ? INLAY_NO_TRANSPOSE : op;
        mask.diagonal = op == INLAY_TRANSPOSE ? INLAYI_WITH_DIAGONAL : INLAYI_REAL_DIAGONAL;
    }
    const char *places = place_elements(&mask, p.m, p.n);
    const bool adds = !inlayi_scalar_is_zero(p.alpha);
    const host_tile a = (adds ? random_tile : tile_of_nans)(p.type, p.transpose_a, p.m, p.k);
    const host_tile b = (adds ? random_tile : tile_of_nans)(p.type, p.transpose_b, p.k, p.n);
    const host_tile c =
        draw_output(p.type, p.m, p.n, places, mask.diagonal == INLAYI_REAL_DIAGONAL, &p.beta);
    p.a = tile_on_device(&a);
    p.b = tile_on_device(&b);
    p.c = tile_on_device(&c);
    p.lda = a.ld;
    p.ldb = b.ld;
    p.ldc = c.ld;
    assert_ok(inlayi_tile_gemmt(stream, &p, &mask, NULL));
    const host_tile result = tile_from_device(c, p.c);
    for (int64_t at = 0; at < p.m * p.n; at++) {
        const int64_t i = at % p.m, j = at / p.m;
        bounded_sum added = {0};
        for (int64_t l = 0; adds && places[at] != OUTSIDE && l < p.k; l++)
            add_term(&added, number_of(p.alpha) * tile_at(&a, p.transpose_a, i, l),
                     tile_at(&b, p.transpose_b, l, j));
        expect_update(&c, &result, p.beta, (placing)places[at], added, i, j);
    }
}

// A random triangle's condition number grows exponentially with its order. Past 40 the elements
// shrink, so that a solution stays finite in single precision.
static inline host_tile draw_triangle(const inlayi_triangular *t, int64_t order) {
    const host_tile a = tile_of_nans(t->type, 0, order, order);
    for (int64_t j = 0; !inlayi_scalar_is_zero(t->alpha) && j < order; j++) {
        for (int64_t i = 0; i < order; i++) {
            const double complex x = draw_number(t->type);
            if (i == j && !t->unit_diagonal)
                tile_set(&a, i, j, x + (creal(x) < 0 ? -0.1 : 0.1));
            else if (i != j && (i > j) == (t->triangle == INLAY_LOWER))
                tile_set(&a, i, j, x * fmin(1, 40.0 / (double)order));
        }
    }
    return a;
}

// Element (i, j) of factor op(A) X, or of factor X op(A).
static inline bounded_sum triangle_times(const inlayi_triangular *t, double complex factor,
                                         const host_tile *a, const host_tile *x, int64_t i,
                                         int64_t j) {
    const bool left = t->side == INLAY_LEFT;
    const bool lower = (t->triangle == INLAY_LOWER) == (t->transpose == INLAY_NO_TRANSPOSE);
    bounded_sum sum = {0};
    for (int64_t l = 0; !inlayi_scalar_is_zero(t->alpha) && l < a->rows; l++) {
        const int64_t row = left ? i : l, column = left ? l : j;
        if (row == column || (row > column) == lower)
            add_term(&sum,
                     row == column && t->unit_diagonal
                         ? factor
                         : factor * tile_at(a, t->transpose, row, column),
                     tile_at(x, 0, left ? l : i, left ? j : l));
    }
    return sum;
}

// Runs `t` on the device, and returns the new B.
static inline host_tile apply_triangle(inlayi_triangular t, const host_tile *a,
                                       const host_tile *b) {
    t.a = tile_on_device(a);
    t.b = tile_on_device(b);
    t.lda = a->ld;
    t.ldb = b->ld;
    assert_ok(inlayi_tile_triangular(stream, &t));
    return tile_from_device(*b, t.b);
}

// The first 192 rounds have every type with every option.
static inline void check_triangular(int most) {
    const int options = tile_round / 4 + tile_round % 4 * 13;
    inlayi_triangular t = {.type = type_of_round(),
                           .solves = options & 1,
                           .side = (inlay_side)(options >> 1 & 1),
                           .triangle = (inlay_triangle)(options >> 2 & 1),
                           .unit_diagonal = options >> 3 & 1,
                           .transpose = (inlay_transpose)((options >> 4) % 3)};
    const int64_t order = draw_size(most), lines = order > 40 ? draw(1, 5) : draw_size(220);
    t.m = t.side == INLAY_LEFT ? order : lines;
    t.n = t.side == INLAY_LEFT ? lines : order;
    t.alpha = draw_scalar(t.type);
    const bool clears = inlayi_scalar_is_zero(t.alpha);
    const host_tile a = draw_triangle(&t, order), x = random_tile(t.type, 0, t.m, t.n);
    const host_tile b = tile_of_nans(t.type, 0, t.m, t.n);
    // With a solution far smaller than the inverse, only substitution leaves a small residual.
    for (int64_t at = 0; !clears && at < t.m * t.n; at++)
        tile_set(&b, at % t.m, at / t.m, triangle_times(&t, 1, &a, &x, at % t.m, at / t.m).value);
    const host_tile result = apply_triangle(t, &a, &b);
    for (int64_t at = 0; at < t.m * t.n; at++) {
        const int64_t i = at % t.m, j = at / t.m;
        if (t.solves && !clears)
            expect_near(t.type, number_of(t.alpha) * tile_at(&b, 0, i, j),
                        triangle_times(&t, 1, &a, &result, i, j), i, j);
        else
            expect_near(t.type, tile_at(&result, 0, i, j),
                        triangle_times(&t, number_of(t.alpha), &a, &b, i, j), i, j);
    }
}

// One triangle of a positive definite matrix, but for the minor of order `minor`, if that is not 0.
static inline host_tile draw_definite(inlay_type type, inlay_triangle triangle, int64_t n,
                                      int64_t minor) {
    const host_tile a = tile_of_nans(type, 0, n, n);
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < n; i++)
            if (i != j && (i > j) == (triangle == INLAY_LOWER))
                tile_set(&a, i, j, draw_number(type));
        tile_set(&a, j, j, j + 1 == minor ? 0 : 2.0 * (double)n);
        corrupt_imaginary_part(&a, j, j);
    }
    if (minor > 0 && draw(0, 1))
        memset(tile_element(&a, minor - 1, minor - 1), 0xff, (size_t)inlay_type_size(type));
    return a;
}

static inline void check_cholesky(void) {
    inlayi_cholesky_tile t = {.type = type_of_round(), .triangle = (inlay_triangle)draw(0, 1)};
    t.n = draw_size(120);
    const int64_t bad = draw(0, 2) ? 0 : draw(0, (int)t.n), good = bad ? bad - 1 : t.n;
    const host_tile a = draw_definite(t.type, t.triangle, t.n, bad);
    int64_t minor = -1;
    t.a = tile_on_device(&a);
    t.lda = a.ld;
    assert_ok(inlayi_tile_potrf(stream, &t, &minor));
    assert_int_equal(minor, bad);
    const host_tile l = tile_from_device(a, t.a);
    const inlay_transpose op =
        t.triangle == INLAY_LOWER ? INLAY_NO_TRANSPOSE : INLAY_CONJUGATE_TRANSPOSE;
    for (int64_t at = 0; at < t.n * t.n; at++) {
        const int64_t i = at % t.n, j = at / t.n;
        bounded_sum product = {0};
        for (int64_t p = 0; j <= i && i < good && p <= j; p++)
            add_term(&product, tile_at(&l, op, i, p), conj(tile_at(&l, op, j, p)));
        if (i < j)
            expect_unchanged(&a, &l, op ? j : i, op ? i : j);
        else if (i < good)
            expect_near(t.type, i == j ? 2.0 * (double)t.n : tile_at(&a, op, i, j), product, i, j);
    }
    const double pivot = bad ? creal(tile_at(&l, 0, good, good)) : 0;
    assert_true(!inlayi_is_finite(pivot) || pivot <= 0);
}

// Runs a check, each time with its own seed. A simulated GPU is slow, and gets fewer rounds.
static inline int rounds_here(int on_host, int on_gpu) {
    return device_is_host() ? on_host : on_gpu;
}

#define FOR_ROUNDS(on_host, on_gpu, check)                                                         \
    for (tile_round = 0; tile_round < rounds_here(on_host, on_gpu); tile_round++) {                \
        tile_random.value = (uint64_t)tile_round;                                                  \
        check;                                                                                     \
        give_back();                                                                               \
    }

static inline void adds_tiles_and_triangles(void **state) {
    (void)state;
    FOR_ROUNDS(256, 64, check_sum())
}

static inline void multiplies_into_a_triangle(void **state) {
    (void)state;
    FOR_ROUNDS(192, 64, check_masked_product(device_is_host() && tile_round < 64 ? 400 : 150))
}

static inline void solves_and_multiplies_with_a_triangle(void **state) {
    (void)state;
    FOR_ROUNDS(192, 192, check_triangular(device_is_host() ? 400 : 100))
}

// Columns of A and B are scaled exactly, to subnormal numbers or the largest exponent. X is all
// thirty-seconds.
static inline void check_extreme_pivots(void) {
    enum { M = 3, N = 19 };
    static const double scales[][3] = {{0x1p-140, 1, 0x1p127}, {0x1p-1065, 1, 0x1p1023}};
    inlayi_triangular t = {.type = type_of_round(),
                           .solves = true,
                           .side = INLAY_RIGHT,
                           .triangle = (inlay_triangle)(tile_round / 4),
                           .m = M,
                           .n = N,
                           .alpha = {1, 0}};
    const double complex unit = inlay_type_is_complex(t.type) ? 1 + I : 1;
    const host_tile a = tile_of_nans(t.type, 0, N, N), b = tile_of_nans(t.type, 0, M, N);
    for (int j = 0; j < N; j++) {
        const double scale = scales[inlayi_type_is_fp64(t.type)][j % 3];
        const int first = t.triangle == INLAY_LOWER ? j : 0,
                  end = t.triangle == INLAY_LOWER ? N : j + 1;
        for (int i = first; i < end; i++)
            tile_set(&a, i, j, scale * unit);
        for (int i = 0; i < M; i++)
            tile_set(&b, i, j, (end - first) / 32.0 * scale * unit);
    }
    const host_tile x = apply_triangle(t, &a, &b);
    for (int at = 0; at < M * N; at++)
        assert_true(tile_at(&x, 0, at % M, at / M) == 1 / 32.0);
}

static inline void solves_with_extreme_pivots(void **state) {
    (void)state;
    FOR_ROUNDS(8, 8, check_extreme_pivots())
}

static inline void only_the_host_factors_a_tile(void **state) {
    (void)state;
    int64_t minor = 0;
    FOR_ROUNDS(96, 0, check_cholesky())
    if (!device_is_host())
        assert_fails(inlayi_tile_potrf(stream, &(inlayi_cholesky_tile){0}, &minor),
                     INLAY_UNSUPPORTED, "Cholesky");
}

static inline void mirrors_a_triangle_in_place(void **state) {
    (void)state;
    enum { N = 37 };
    const host_tile a = random_tile(INLAY_COMPLEX_FLOAT, 0, N, N);
    const inlayi_mask upper = {.triangle = INLAY_UPPER, .diagonal = INLAYI_WITHOUT_DIAGONAL};
    void *on_device = tile_on_device(&a);
    const inlayi_sum mirror = {
        a.type, INLAY_CONJUGATE_TRANSPOSE, N, N, {1, 0}, {0, 0}, on_device, on_device, a.ld, a.ld};
    assert_ok(inlayi_tile_add(stream, &mirror, &upper));
    const host_tile result = tile_from_device(a, on_device);
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            assert_true(tile_at(&result, 0, i, j) ==
                        tile_at(&a, i < j ? INLAY_CONJUGATE_TRANSPOSE : 0, i, j));
}

#endif
