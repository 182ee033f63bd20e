// NaN, infinities and signed zeros, in the scalars and the data: every kernel, algorithm and device
// must give what docs/gemm.md says. The finite numbers are small integers, so all sums are exact.
#define _DEFAULT_SOURCE
#include "tests/support/fixture.h"

#include <math.h>

enum { M = 11, N = 7, DEEP = 900 }; // a kernel takes that in several passes

typedef struct problem {
    inlay_gemm_desc desc;
    inlay_scalar *whole[3];
} problem;

static bool is_complex(inlay_type type) {
    return type >= INLAY_COMPLEX_FLOAT;
}

static bool is_single(inlay_type type) {
    return type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT;
}

// One in `rarity` is not finite; none if that is 0.
static double random_part(random_state *random, int rarity) {
    static const double finite[] = {0, -0.0, 0, -0.0, 1, 1, -1, -1, 2};
    static const double others[] = {INFINITY, -INFINITY, NAN};
    if (rarity && random_between(random, 1, rarity) == 1)
        return others[random_between(random, 0, 2)];
    return finite[random_between(random, 0, COUNT(finite) - 1)];
}

// Some are 0 or infinite only once they are rounded to single precision.
static inlay_scalar random_scalar(random_state *random, inlay_type type) {
    inlay_scalar scalar = {random_part(random, 6), is_complex(type) ? random_part(random, 8) : 0};
    if (fabs(scalar.real) == 0 && random_between(random, 0, 1))
        scalar.real = -1;
    if (is_single(type) && random_between(random, 0, 1))
        scalar.real = isinf(scalar.real) ? 1e300 : scalar.real == 0 ? 1e-300 : scalar.real;
    return scalar;
}

static inlay_matrix *matrix_at(problem *p, int which) {
    return which == 0 ? &p->desc.a : which == 1 ? &p->desc.b : &p->desc.c;
}

static problem make_problem(uint64_t seed, int ranks, int rank) {
    random_state random = {seed};
    inlay_type type = (inlay_type)(INLAY_FLOAT + seed % 4);
    int64_t k = seed / 4 % 4 ? random_between(&random, 1, 9) : DEEP;
    problem p = {.desc = {.transpose_a = (inlay_transpose)random_between(&random, 0, 2),
                          .transpose_b = (inlay_transpose)random_between(&random, 0, 2)}};
    p.desc.alpha = random_scalar(&random, type);
    p.desc.beta = random_scalar(&random, type);
    p.desc.algorithm = (inlay_algorithm)random_between(&random, 0, INLAY_SPLIT_K);
    const int64_t shapes[][2] = {{M, k}, {k, N}, {M, N}};
    const bool swapped[] = {p.desc.transpose_a, p.desc.transpose_b, false};
    for (int which = 0; which < 3; which++) {
        inlay_matrix *x = matrix_at(&p, which);
        *x = (inlay_matrix){type, shapes[which][swapped[which]], shapes[which][!swapped[which]],
                            .block_columns = 2, .grid_columns = ranks};
        int rarity = random_between(&random, 0, 1) * (int)(x->rows * x->columns / 2);
        p.whole[which] = calloc((size_t)(x->rows * x->columns), sizeof(inlay_scalar));
        x->local = calloc((size_t)(x->rows * x->columns), (size_t)inlay_type_size(type));
        for (int64_t i = 0; i < x->rows * x->columns; i++) {
            p.whole[which][i].real = random_part(&random, rarity);
            p.whole[which][i].imaginary = is_complex(type) ? random_part(&random, rarity) : 0;
        }
        for (int64_t at = 0, parts = 1 + is_complex(type);
             at < x->rows * inlay_local_columns(x, rank) * parts; at++) {
            int64_t column = inlay_global_column(x, rank, at / parts / x->rows);
            inlay_scalar entry = p.whole[which][at / parts % x->rows + column * x->rows];
            if (is_single(type))
                ((float *)x->local)[at] = (float)(at % parts ? entry.imaginary : entry.real);
            else
                ((double *)x->local)[at] = at % parts ? entry.imaginary : entry.real;
        }
    }
    return p;
}

static inlay_scalar factor(problem *p, int which, int64_t i, int64_t j) {
    inlay_transpose transpose = which ? p->desc.transpose_b : p->desc.transpose_a;
    int64_t ld = matrix_at(p, which)->rows;
    inlay_scalar x = p->whole[which][transpose ? j + i * ld : i + j * ld];
    x.imaginary *= transpose == INLAY_CONJUGATE_TRANSPOSE ? -1 : 1;
    return x;
}

static void add_product(inlay_scalar *sum, inlay_scalar x, inlay_scalar y, bool x_is_real) {
    sum->real += x.real * y.real;
    sum->imaginary += x.real * y.imaginary;
    if (!x_is_real) {
        sum->real -= x.imaginary * y.imaginary;
        sum->imaginary += x.imaginary * y.real;
    }
}

static inlay_scalar expected_entry(problem *p, int64_t i, int64_t j) {
    inlay_type type = p->desc.c.type;
    inlay_scalar sum = {0, 0}, result = {0, 0}, scalars[] = {p->desc.alpha, p->desc.beta};
    for (int64_t l = 0; l < p->desc.a.rows * p->desc.a.columns / M; l++)
        add_product(&sum, factor(p, 0, i, l), factor(p, 1, l, j), !is_complex(type));
    const inlay_scalar terms[] = {sum, p->whole[2][i + j * M]};
    bool unchanged = true;
    for (int t = 0; t < 2; t++) {
        if (is_single(type))
            scalars[t].real = scalars[t].real == 1e300    ? (double)INFINITY
                              : scalars[t].real == 1e-300 ? 0
                                                          : scalars[t].real;
        if (scalars[t].real != 0 || scalars[t].imaginary != 0)
            add_product(&result, scalars[t], terms[t], scalars[t].imaginary == 0);
        unchanged &= scalars[t].real == t && scalars[t].imaginary == 0;
    }
    return unchanged ? terms[1] : result;
}

// Also frees it.
static void check_problem(problem *p, uint64_t seed, int rank) {
    const inlay_matrix *c = &p->desc.c;
    for (int64_t at = 0, parts = 1 + is_complex(c->type);
         at < M * inlay_local_columns(c, rank) * parts; at++) {
        inlay_scalar entry =
            expected_entry(p, at / parts % M, inlay_global_column(c, rank, at / parts / M));
        double expected = at % parts ? entry.imaginary : entry.real;
        double got = is_single(c->type) ? ((float *)c->local)[at] : ((double *)c->local)[at];
        if (isnan(expected) ? !isnan(got) : got != expected || !signbit(got) != !signbit(expected))
            fail_msg("problem %d, %s, alpha (%g, %g), beta (%g, %g): part %d is %g, not %g",
                     (int)seed, inlay_type_name(c->type), p->desc.alpha.real,
                     p->desc.alpha.imaginary, p->desc.beta.real, p->desc.beta.imaginary, (int)at,
                     got, expected);
    }
    for (int which = 0; which < 3; which++) {
        free(p->whole[which]);
        free(matrix_at(p, which)->local);
    }
}

static void solve_on_all_ranks(inlay_context *context, uint64_t count) {
    for (uint64_t seed = 0; seed < count; seed++) {
        problem p = make_problem(seed, world_size(), world_rank());
        assert_ok(inlay_gemm(context, &p.desc));
        check_problem(&p, seed, world_rank());
    }
}

static void solve_on_the_cpu(inlay_context *context, uint64_t count) {
    inlay_stream stream = {0};
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &stream));
    for (uint64_t seed = 0; seed < count; seed++) {
        problem p = make_problem(seed, 1, 0);
        const inlay_gemm_desc *d = &p.desc;
        assert_ok(inlay_device_gemm(
            stream, &(inlay_product){d->c.type, d->transpose_a, d->transpose_b, M, N,
                                     d->a.rows * d->a.columns / M, d->alpha, d->beta, d->a.local,
                                     d->b.local, d->c.local, d->a.rows, d->b.rows, .ldc = M}));
        check_problem(&p, seed, 0);
    }
    assert_ok(inlay_stream_destroy(stream));
}

TEST(every_cpu_kernel_gives_the_same) {
    const char *const kernels[] = {"builtin", "system", "libblis.so.4"};
    for (int i = 0; i < COUNT(kernels); i++) {
        inlay_context *context = open_cpu((inlay_options){.blas = kernels[i]});
        solve_on_all_ranks(context, world_size() > 1 ? 100 : 300);
        solve_on_the_cpu(context, 300);
        assert_ok(inlay_close(context));
    }
}

TEST(gpus_give_the_same) {
    inlay_context *context = open_gpu((inlay_options){.placement = INLAY_PLACE_GPU});
    solve_on_all_ranks(context, 120);
    assert_true(sum_over_ranks(gpu_statistics_of(context).tasks) > 0);
    assert_ok(inlay_close(context));
}

// Where C travels, as it does for an alpha that is not finite, the move kernel sums and scales it.
TEST(a_c_on_a_gpu_gives_the_same) {
    inlay_context *context = open_gpu((inlay_options){.placement = INLAY_PLACE_GPU});
    inlay_device *gpu = inlay_device_at(context, 1);
    inlay_stream stream = {0};
    assert_ok(inlay_stream_create(gpu, &stream));
    for (uint64_t seed = 0; seed < 120; seed++) {
        problem p = make_problem(seed, world_size(), world_rank());
        inlay_gemm_desc desc = p.desc;
        const int64_t bytes = inlay_type_size(desc.c.type) * M * N;
        assert_ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, bytes, &desc.c.local));
        assert_ok(inlay_copy(stream,
                             &(inlay_copy_desc){desc.c.local, p.desc.c.local, bytes, .count = 1}));
        desc.stream = stream;
        assert_ok(inlay_gemm(context, &desc));
        assert_ok(inlay_copy(stream,
                             &(inlay_copy_desc){p.desc.c.local, desc.c.local, bytes, .count = 1}));
        assert_ok(inlay_stream_wait(stream));
        assert_ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, desc.c.local));
        check_problem(&p, seed, world_rank());
    }
    if (strcmp(gpu_backend(), "fake") != 0) // which has no compiler
        assert_string_equal(drop_reasons(context, "move", gpu_backend()), "");
    assert_ok(inlay_stream_destroy(stream));
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_cpu_kernel_gives_the_same),
                                       cmocka_unit_test(gpus_give_the_same),
                                       cmocka_unit_test(a_c_on_a_gpu_gives_the_same)};
    setenv("OPENBLAS_NUM_THREADS", "1", 1); // or it would not be used
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
