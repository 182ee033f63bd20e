// What GEMM refuses, and how it gets on with tasks, kinds of memory and lost devices.
// Run on 1 and 3 ranks; also with --gpus under the simulated driver.
#define _DEFAULT_SOURCE
#include "tests/runtime/blas/problem.h"

#include <sys/mman.h>

#include "tests/support/heap.h"

// Makes one change to a sound call, which every rank must then refuse without touching C.
#define assert_refused(change, code, ...)                                                          \
    do {                                                                                           \
        inlay_gemm_desc d = desc_of(&p);                                                           \
        change;                                                                                    \
        assert_fails(agreed(inlay_gemm(context, &d)), code, __VA_ARGS__);                          \
        assert_unchanged(&p.c);                                                                    \
    } while (0)

static problem sound_problem(void) {
    problem p = plain_problem(INLAY_DOUBLE, 21, 34, 55, 4);
    create_problem(&p);
    return p;
}

// After any refusals the sound call still works.
static void solve_and_close(inlay_context *context, problem *p) {
    assert_ok(multiply(context, p));
    assert_solved(p, 0);
    destroy_problem(p);
    assert_ok(inlay_close(context));
}

TEST(bad_arguments_on_all_ranks) {
    inlay_context *context = open_cpu((inlay_options){0});
    problem p = sound_problem();
    char needed[32];
    snprintf(needed, sizeof needed, "needs %d ranks", 2 * world_size());
    assert_refused(d.b.rows = 54, INLAY_INVALID, "54", "55");
    assert_refused(d.c.rows = 20, INLAY_INVALID, "20", "21");
    assert_refused(d.c.columns = 33, INLAY_INVALID, "33", "34");
    assert_refused(d.transpose_a = INLAY_TRANSPOSE, INLAY_INVALID, "21", "55");
    assert_refused(d.transpose_b = (inlay_transpose)3, INLAY_INVALID, "transpose");
    assert_refused(d.a.type = INLAY_FLOAT, INLAY_INVALID, "float", "double");
    assert_refused(d.a.type = d.b.type = d.c.type = INLAY_INT64, INLAY_INVALID, "int64");
    assert_refused(d.a.type = d.b.type = d.c.type = INLAY_UNTYPED, INLAY_INVALID, "untyped");
    assert_refused(d.alpha.imaginary = 1, INLAY_INVALID, "alpha");
    assert_refused(d.beta.imaginary = 1, INLAY_INVALID, "beta");
    assert_refused(d.algorithm = (inlay_algorithm)9, INLAY_INVALID, "algorithm");
    assert_refused(d.workspace = -1, INLAY_INVALID, "workspace");
    assert_refused(d.b.source_row = 1, INLAY_INVALID, "B has its source");
    assert_refused(d.c.grid_rows = 2, INLAY_INVALID, needed);
    assert_refused(d.a.block_rows = -4, INLAY_INVALID, "-4");
    assert_refused(d.a.columns = d.b.rows = -1, INLAY_INVALID, "-1");
    assert_refused(d.a.columns = d.b.rows = INT64_MAX / 2, INLAY_INVALID, "overflow");
    assert_fails(agreed(inlay_gemm(context, NULL)), INLAY_INVALID, "");
    solve_and_close(context, &p);
}

TEST(bad_arguments_on_one_rank) {
    inlay_context *context = open_cpu((inlay_options){0});
    problem p = sound_problem();
    for (int rank = 0; rank < world_size(); rank++) {
        bool me = rank == world_rank();
        assert_refused(d.c.ld = me ? 20 : 0, INLAY_INVALID, "ld = 20");
        assert_refused(d.b.local = me ? NULL : d.b.local, INLAY_INVALID, "B has no array");
        assert_refused(d.a.local = me ? d.c.local : d.a.local, INLAY_INVALID, "overlap");
    }
    solve_and_close(context, &p);
}

// Each rank's own call is sound.
TEST(ranks_that_disagree) {
    static double roomy[1 << 16]; // another layout may give a rank more than its array holds
    inlay_context *context = open_cpu((inlay_options){0});
    problem p = sound_problem();
    for (int rank = 1; rank < world_size(); rank++) {
        bool me = rank == world_rank();
        assert_refused(d.a.columns = d.b.rows = 55 - me, INLAY_MISMATCH, "21 x 55", "21 x 54");
        assert_refused((d.a.local = roomy, d.a.block_columns += me), INLAY_MISMATCH, "");
        assert_refused(d.alpha.real = me ? 0 : 2, INLAY_MISMATCH, "");
        assert_refused(d.beta.real += me, INLAY_MISMATCH, "beta -1", "beta 0");
        assert_refused((d.c.local = roomy, d.c.source_column = me), INLAY_MISMATCH, "source");
        assert_refused(d.a.type = d.b.type = d.c.type = me ? INLAY_FLOAT : INLAY_DOUBLE,
                       INLAY_MISMATCH, "");
        inlay_gemm_desc desc = desc_of(&p);
        assert_fails(agreed(me ? inlay_wait(context) : inlay_gemm(context, &desc)), INLAY_MISMATCH,
                     "");
        assert_unchanged(&p.c);
    }
    solve_and_close(context, &p);
}

TEST(only_scaling_needs_no_a_or_b) {
    inlay_context *context = open_cpu((inlay_options){0});
    problem p = sound_problem();
    p.alpha.real = 0;
    inlay_gemm_desc desc = desc_of(&p);
    desc.a.local = desc.b.local = NULL;
    assert_ok(agreed(inlay_gemm(context, &desc)));
    assert_solved(&p, 0);
    destroy_problem(&p);
    assert_ok(inlay_close(context));
}

// The simulated drivers hold a stream's work back until it is waited for.
TEST(the_call_follows_the_work_on_the_given_stream) {
    inlay_context *context = open_gpu((inlay_options){0});
    inlay_device *gpu = inlay_device_at(context, 1);
    problem p = sound_problem();
    inlay_gemm_desc desc = desc_of(&p);
    int64_t bytes = (int64_t)p.a.bytes;
    void *pinned;
    assert_ok(inlay_allocate(gpu, INLAY_MEMORY_PINNED, bytes, &pinned));
    assert_ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, bytes, &desc.a.local));
    assert_ok(inlay_stream_create(gpu, &desc.stream));
    memcpy(pinned, p.a.original, p.a.bytes);
    assert_ok(inlay_copy(desc.stream, &(inlay_copy_desc){desc.a.local, pinned, bytes, .count = 1}));
    assert_ok(agreed(inlay_gemm(context, &desc)));
    assert_solved(&p, 0);
    assert_ok(inlay_stream_destroy(desc.stream));
    assert_ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, desc.a.local));
    assert_ok(inlay_free(gpu, INLAY_MEMORY_PINNED, pinned));
    destroy_problem(&p);
    assert_ok(inlay_close(context));
}

TEST(redistribution_refuses_by_name_and_takes_any_type) {
    inlay_context *context = open_cpu((inlay_options){0});
    unsigned char from[] = {1, 2, 3, 4, 5, 6}, to[6] = {0};
    const int last[] = {last_rank()};
    const inlay_redistribute_desc sound = {INLAY_TRANSPOSE,
                                           .from = {INLAY_BYTE, 2, 3, .local = from},
                                           .to = {INLAY_BYTE, 3, 2, .local = to, .ranks = last}};
    const char *causes[] = {"2 x 3", "int32", "overlaps", "65536", "no array"};
    inlay_redistribute_desc bad[] = {sound, sound, sound, sound, sound};
    bad[0].transpose = INLAY_NO_TRANSPOSE;
    bad[1].to.type = INLAY_INT32;
    bad[2].to = (inlay_matrix){INLAY_BYTE, 3, 2, .local = from};
    bad[3].workspace = 100;
    bad[4].from.local = NULL;
    for (int i = 0; i < COUNT(bad); i++)
        assert_fails(agreed(inlay_redistribute(context, &bad[i])), INLAY_INVALID, causes[i]);
    assert_int_equal(to[0], 0);
    assert_ok(inlay_redistribute(context, &sound));
    if (world_rank() == last_rank())
        assert_memory_equal(to, "\1\3\5\2\4\6", sizeof to);
    assert_ok(inlay_close(context));
}

TEST(pinned_and_managed_memory_are_taken) {
    inlay_context *context = open_gpu((inlay_options){.placement = INLAY_PLACE_GPU});
    inlay_device *gpu = inlay_device_at(context, 1);
    for (inlay_memory kind = INLAY_MEMORY_PINNED; kind <= INLAY_MEMORY_MANAGED; kind++) {
        problem p = sound_problem(), moved = p;
        operand *operands[] = {&moved.a, &moved.b, &moved.c};
        for (int i = 0; i < COUNT(operands); i++) {
            operand *x = operands[i];
            assert_ok(inlay_allocate(gpu, kind, (int64_t)x->bytes, &x->matrix.local));
            memcpy(x->matrix.local, x->original, x->bytes);
        }
        assert_ok(multiply(context, &moved));
        assert_solved(&moved, 0);
        for (int i = 0; i < COUNT(operands); i++)
            assert_ok(inlay_free(gpu, kind, operands[i]->matrix.local));
        destroy_problem(&p);
    }
    assert_ok(inlay_close(context));
}

TEST(zeroed_fields_mean_one_array_on_rank_0) {
    double a[] = {1, 2, 3, 4}, b[] = {5, 6}, c[] = {NAN, NAN};
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_gemm_desc desc = {.alpha = {1, 0},
                            .a = {INLAY_DOUBLE, 2, 2, .local = a},
                            .b = {INLAY_DOUBLE, 2, 1, .local = b},
                            .c = {INLAY_DOUBLE, 2, 1, .local = c}};
    assert_ok(inlay_gemm(context, &desc));
    assert_true(world_rank() == 0 ? c[0] == 23 && c[1] == 34 : isnan(c[0]) && isnan(c[1]));
    assert_ok(inlay_close(context));
}

TEST(earlier_tasks_finish_first) {
    inlay_context *context = open_gpu((inlay_options){.placement = INLAY_PLACE_GPU});
    problem p = sound_problem();
    int64_t length = (int64_t)(p.c.bytes / sizeof(double));
    inlay_data c = local_vector(context, "c", p.c.matrix.local, length);
    submit(context, define(context, "twice", NULL, double_it), USES({c, INLAY_READ_WRITE}),
           LOCALLY);
    assert_ok(multiply(context, &p));
    p.beta.real *= 2;
    assert_solved(&p, 0);
    assert_ok(inlay_close(context));
    destroy_problem(&p);
}

TEST(an_earlier_failure_is_reported_instead) {
    inlay_context *context = open_cpu((inlay_options){0});
    problem p = sound_problem();
    submit(context, define(context, "getrf", "cpu", fail_loudly), ON(last_rank()));
    assert_fails(multiply(context, &p), INLAY_FAILED, "getrf");
    assert_unchanged(&p.c);
    solve_and_close(context, &p);
}

TEST(a_device_may_be_lost_at_any_call) {
    int64_t losses = 0;
    for (int64_t call = 2, struck = true; struck; call += world_size()) {
        fake_gpu gpu = {.lose_after = world_rank() == last_rank() ? call : 0};
        inlay_context *context = open_fake(
            (inlay_options){.placement = INLAY_PLACE_GPU, .device_memory = 1 << 20}, &gpu);
        problem p = plain_problem(INLAY_DOUBLE, 5, 12, 1500, 2);
        create_problem(&p);
        assert_ok(multiply(context, &p));
        assert_solved(&p, 0);
        destroy_problem(&p);
        struck = sum_over_ranks(gpu.lose_after && gpu.calls >= gpu.lose_after);
        if (sum_over_ranks(gpu_statistics_of(context).lost)) {
            solve_exactly(context, plain_problem(INLAY_DOUBLE, 5, 12, 9, 2));
            losses++;
        }
        assert_ok(inlay_close(context));
        assert_int_equal(gpu.objects, 0);
    }
    assert_true(losses > 3);
}

TEST(products_that_a_gpu_refuses_fall_to_the_cpu) {
    fake_gpu gpu = {.refuses_products = true};
    inlay_context *context = open_fake((inlay_options){.placement = INLAY_PLACE_GPU}, &gpu);
    solve_exactly(context, plain_problem(INLAY_DOUBLE, 5, 12, 9, 2));
    assert_int_equal(gpu_statistics_of(context).tasks, 0);
    assert_says(drop_reasons(context, "dgemm", "fake"), "no kernel for this architecture");
    assert_ok(inlay_close(context));
}

TEST(workers_get_work_where_a_gpu_is_of_no_use) {
    fake_gpu useless[] = {{.no_gemm = true}, {.memory = 1024}};
    for (int i = 0; i < 2 * COUNT(useless); i++) {
        inlay_context *context = open_fake((inlay_options){.threads = 4}, &useless[i / 2]);
        problem p = plain_problem(INLAY_FLOAT, 530, INT64_C(290) * world_size(), 3, 290);
        if (i % 2) {
            p.transpose_a = p.transpose_b = INLAY_TRANSPOSE;
            p.a.matrix.rows = p.b.matrix.columns = 3;
            p.a.matrix.columns = 530;
            p.b.matrix.rows = p.c.matrix.columns;
        }
        solve_exactly(context, p);
        assert_in_range(device_statistics_of(context, 0).tasks, 8, 12);
        assert_ok(inlay_close(context));
    }
}

// The plan is for GPUs, and has one tile. Its subtiles share packed panels, and are joined for the
// sum.
TEST(workers_get_work_where_c_travels_too) {
    for (int algorithm = INLAY_KEEP_A; algorithm <= INLAY_SPLIT_K; algorithm++) {
        fake_gpu useless = {.no_gemm = true};
        inlay_context *context = open_fake((inlay_options){.threads = 4}, &useless);
        problem p = plain_problem(INLAY_FLOAT, 530, INT64_C(290) * world_size(), 6, 1);
        p.algorithm = (inlay_algorithm)algorithm;
        solve_exactly(context, p);
        assert_true(device_statistics_of(context, 0).tasks >= 8);
        assert_ok(inlay_close(context));
    }
}

TEST(parts_of_one_array_may_interleave_but_not_overlap) {
    double array[8 * 8] = {0};
    inlay_context *context = open_cpu((inlay_options){0});
    for (int start = 0; start < 40; start++) {
        const int c_start = 2 + 2 * 8;
        inlay_matrix a = {INLAY_DOUBLE, 3, 3, .local = array + start, .ld = 8}, c = a;
        c.local = array + c_start;
        bool overlap = false;
        for (int i = 0; i < 9; i++)
            for (int j = 0; j < 9; j++)
                overlap |= start + i % 3 + i / 3 * 8 == c_start + j % 3 + j / 3 * 8;
        inlay_gemm_desc desc = {.alpha = {1, 0}, .a = a, .b = a, .c = c};
        assert_int_equal(inlay_gemm(context, &desc).code, overlap ? INLAY_INVALID : INLAY_OK);
    }
    assert_ok(inlay_close(context));
}

// Marks the bytes of `x`, which lies in `array`. Returns whether any was marked already.
static bool mark_bytes(const inlay_matrix *x, const void *array, bool *marks) {
    bool again = false;
    for (int64_t j = 0; j < x->columns; j++) {
        for (int64_t i = 0; i < x->rows * inlay_type_size(x->type); i++) {
            bool *mark = &marks[(const char *)x->local - (const char *)array + i +
                                j * x->ld * inlay_type_size(x->type)];
            again |= *mark;
            *mark = true;
        }
    }
    return again;
}

// The arrays start at any real, so they may be half an element apart.
TEST(overlaps_are_found_with_any_leading_dimensions) {
    enum { LENGTH = 200 };
    static float array[LENGTH], other[LENGTH];
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_stream cpu = {0};
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &cpu));
    random_state random = {1};
    int refused = 0, rounds = 120;
    for (int round = 0; round < rounds; round++) {
        int m = random_between(&random, 1, 2), n = random_between(&random, 2, 5);
        inlay_matrix both[2];
        bool marks[sizeof array] = {false}, overlap = false;
        for (int i = 0; i < 2; i++) {
            both[i] = (inlay_matrix){INLAY_COMPLEX_FLOAT, m, n,
                                     .local = array + random_between(&random, 0, 40)};
            both[i].ld = random_between(&random, m, 14);
            overlap = mark_bytes(&both[i], array, marks);
        }
        const inlay_matrix x = both[0], c = both[1];
        const bool is_a = round % 2;
        const inlay_matrix square = {x.type, is_a ? n : m, is_a ? n : m, other, .ld = 5};
        const inlay_gemm_desc d = {
            .alpha = {1, 0}, .a = is_a ? x : square, .b = is_a ? square : x, .c = c};
        const inlay_product product = {x.type,           .m = m,          .n = n,
                                       .k = square.rows, .alpha = {1, 0}, .a = d.a.local,
                                       .b = d.b.local,   .c = c.local,    .lda = d.a.ld,
                                       .ldb = d.b.ld,    .ldc = c.ld};
        const inlay_code code = overlap ? INLAY_INVALID : INLAY_OK;
        assert_int_equal(inlay_gemm(context, &d).code, code);
        assert_int_equal(
            inlay_redistribute(context, &(inlay_redistribute_desc){.from = x, .to = c}).code, code);
        assert_int_equal(inlay_device_gemm(cpu, &product).code, code);
        refused += overlap;
    }
    assert_in_range(refused, rounds / 5, rounds - rounds / 5);
    assert_ok(inlay_stream_destroy(cpu));
    assert_ok(inlay_close(context));
}

// Both the leading dimension and the offsets pass 2^31 elements. Few of the pages are ever touched.
static void multiply_with_columns_far_apart(inlay_context *context, problem p) {
    const int64_t ld = (INT64_C(1) << 31) + 5, most_columns = 7;
    const size_t bytes = (size_t)(most_columns * ld) * sizeof(float);
    float *sparse = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(sparse != MAP_FAILED);
    create_problem(&p);
    inlay_gemm_desc desc = desc_of(&p);
    inlay_matrix *matrices[] = {&desc.a, &desc.b, &desc.c};
    int64_t rows = 0, columns = 0;
    float *top = sparse;
    for (int i = 0; i < COUNT(matrices); i++) {
        top += rows;
        rows = inlay_local_rows(matrices[i], world_rank());
        columns = inlay_local_columns(matrices[i], world_rank());
        for (int64_t j = 0; j < columns; j++)
            memcpy(top + j * ld, (float *)matrices[i]->local + j * rows, (size_t)rows * 4);
        matrices[i]->local = top;
        matrices[i]->ld = ld;
    }
    assert_ok(agreed(inlay_gemm(context, &desc)));
    for (int64_t j = 0; j < columns; j++)
        memcpy((float *)p.c.matrix.local + j * rows, top + j * ld, (size_t)rows * 4);
    assert_solved(&p, 0);
    destroy_problem(&p);
    assert_int_equal(munmap(sparse, bytes), 0);
}

TEST(local_offsets_have_64_bits) {
    for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
        inlay_context *context = on_gpu ? open_gpu((inlay_options){.placement = INLAY_PLACE_GPU})
                                        : open_cpu((inlay_options){0});
        problem p = plain_problem(INLAY_FLOAT, 7, 7, 7, 1);
        for (p.algorithm = INLAY_KEEP_C; p.algorithm <= INLAY_SPLIT_K; p.algorithm++) {
            p.transpose_a = p.algorithm % 2 ? INLAY_NO_TRANSPOSE : INLAY_TRANSPOSE;
            multiply_with_columns_far_apart(context, p);
        }
        assert_ok(inlay_close(context));
    }
}

// It has several steps and sweeps, and its pieces are joined and summed.
static problem long_problem(inlay_algorithm algorithm) {
    problem p = plain_problem(INLAY_DOUBLE, 40, 50, 90, 4);
    p.a.matrix.block_columns = 3;
    p.workspace = 64 << 10;
    p.algorithm = algorithm;
    create_problem(&p);
    return p;
}

// A context that is new has no pool and no spare records, so all through the call it allocates.
TEST(one_rank_may_run_out_of_memory_anywhere) {
    int failures = 0;
    for (int64_t number = 1, struck = true; struck; number++) {
        inlay_context *context = open_cpu((inlay_options){.blas = "builtin"});
        problem p = long_problem((inlay_algorithm)(INLAY_KEEP_C + number % 4));
        inlay_gemm_desc desc = desc_of(&p);
        bool me = world_rank() == number % world_size();
        heap_fail_at(me ? number : 0, number % 5 == 0);
        inlay_status status = inlay_gemm(context, &desc);
        struck = sum_over_ranks(heap_fail_at(0, false) >= number);
        if (agreed(status).code == INLAY_OK)
            assert_solved(&p, 0);
        else
            assert_fails(status, INLAY_OUT_OF_MEMORY, "");
        failures += status.code != INLAY_OK;
        destroy_problem(&p);
        p = sound_problem();
        solve_and_close(context, &p);
    }
    assert_true(failures > 10);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_arguments_on_all_ranks),
        cmocka_unit_test(bad_arguments_on_one_rank),
        cmocka_unit_test(ranks_that_disagree),
        cmocka_unit_test(only_scaling_needs_no_a_or_b),
        cmocka_unit_test(the_call_follows_the_work_on_the_given_stream),
        cmocka_unit_test(redistribution_refuses_by_name_and_takes_any_type),
        cmocka_unit_test(pinned_and_managed_memory_are_taken),
        cmocka_unit_test(zeroed_fields_mean_one_array_on_rank_0),
        cmocka_unit_test(earlier_tasks_finish_first),
        cmocka_unit_test(an_earlier_failure_is_reported_instead),
        cmocka_unit_test(a_device_may_be_lost_at_any_call),
        cmocka_unit_test(products_that_a_gpu_refuses_fall_to_the_cpu),
        cmocka_unit_test(workers_get_work_where_a_gpu_is_of_no_use),
        cmocka_unit_test(workers_get_work_where_c_travels_too),
        cmocka_unit_test(parts_of_one_array_may_interleave_but_not_overlap),
        cmocka_unit_test(overlaps_are_found_with_any_leading_dimensions),
        cmocka_unit_test(local_offsets_have_64_bits),
        cmocka_unit_test(one_rank_may_run_out_of_memory_anywhere),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
