// The built-in GEMM in every instruction set, type and transpose, with floating-point traps on.
// Needs nothing to run. Build it twice: as usual, and with -ffast-math.
//
// A kernel that this processor cannot run is replaced by its own source, with the same tile, built
// for the baseline instruction set; the test prints which.
#include "tests/backends/cpu/reference.h"
#include "tests/conformance/tile_cases.h"

INLAYI_KERNELS_2(, baseline_avx2_float, float, INLAYI_MULTIPLY_ADD, 8, 6)
INLAYI_KERNELS_2(, baseline_avx2_double, double, INLAYI_MULTIPLY_ADD, 4, 6)
INLAYI_KERNELS_3(, baseline_avx512_float, float, INLAYI_MULTIPLY_ADD, 16, 8)
INLAYI_KERNELS_3(, baseline_avx512_double, double, INLAYI_MULTIPLY_ADD, 8, 8)

static inlayi_cpu_kernel kernels[3 * COUNT(gemm_types)];
static int kernel_count;
static const inlayi_mask *mask_in_use;

static int list_kernels(void **state) {
    static const char *const names[] = {"portable", "AVX2", "AVX-512"};
    static const inlayi_micro_kernels baseline[][2] = {
        [INLAYI_ISA_AVX2] = {INLAYI_LIST_2(baseline_avx2_float),
                             INLAYI_LIST_2(baseline_avx2_double)},
        [INLAYI_ISA_AVX512] = {INLAYI_LIST_3(baseline_avx512_float),
                               INLAYI_LIST_3(baseline_avx512_double)}};
    (void)state;
    for (inlayi_isa isa = 0; inlayi_cpu_kernel_find(isa, INLAY_FLOAT); isa++) {
        bool native = isa <= inlayi_processor_isa();
        print_message("%s: %s\n", names[isa], native ? "native" : "built without its target");
        for (int i = 0; i < COUNT(gemm_types); i++) {
            inlayi_cpu_kernel *kernel = &kernels[kernel_count++];
            *kernel = *inlayi_cpu_kernel_find(isa, gemm_types[i]);
            if (!native)
                kernel->micro = baseline[isa][inlayi_type_is_fp64(kernel->type)];
        }
    }
    return kernel_count == 0;
}

// The workspace is exactly as large as promised, and full of NaNs.
static void multiply(const void *kernel, const inlay_product *product, const bool packed[2]) {
    const inlayi_blocking blocks = inlayi_blocking_for(kernel, product, packed);
    char *workspace = memset(malloc(blocks.bytes), 0xff, blocks.bytes);
    fenv_t environment;
    fegetenv(&environment);
    enable_traps(mask_in_use ? 0 : TRAPS);
    inlayi_builtin_gemm(kernel, product, &blocks, mask_in_use, workspace);
    fesetenv(&environment);
    free(workspace);
}

static void with_kernel(const void *kernel, const inlay_product *product) {
    multiply(kernel, product, (bool[]){false, false});
}

// In runs of uneven lengths, as the blocks of a distribution give them. The caller frees it.
static char *packed_copy(inlayi_lines lines, int64_t width, int64_t count, int64_t depth) {
    inlayi_run runs[2][3];
    inlayi_selection sides[2] = {{runs[0], 0, count}, {runs[1], 0, depth}};
    for (int side = 0; side < 2; side++) {
        const int64_t length = sides[side].length, ends[] = {0, length / 7, length / 3, length};
        for (int i = 0; i < 3; i++)
            if (ends[i + 1] > ends[i])
                runs[side][sides[side].count++] =
                    (inlayi_run){.local = ends[i], .length = (int32_t)(ends[i + 1] - ends[i])};
    }
    char *packed = malloc(inlayi_max(1, count * depth * lines.size));
    inlayi_pack_panel(lines, width, sides[0], sides[1], packed);
    return packed;
}

// Packs A, B or both beforehand, by turns.
static void with_packed_panels(const void *argument, const inlay_product *plain) {
    static int turn;
    const inlayi_cpu_kernel *kernel = argument;
    const int64_t size = inlay_type_size(plain->type);
    const bool packed[] = {turn % 4 != 0, turn % 4 != 1};
    turn++;
    char *a = packed_copy(
        inlayi_lines_of(plain->a, size, plain->lda, plain->transpose_a == INLAY_NO_TRANSPOSE),
        kernel->mr, plain->m, plain->k);
    char *b = packed_copy(
        inlayi_lines_of(plain->b, size, plain->ldb, plain->transpose_b != INLAY_NO_TRANSPOSE),
        kernel->nr, plain->n, plain->k);
    inlay_product product = *plain;
    product.a = packed[0] ? a : plain->a;
    product.b = packed[1] ? b : plain->b;
    multiply(kernel, &product, packed);
    free(a);
    free(b);
}

static void block_sizes_fit_the_tiles(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
        int64_t size = inlay_type_size(k->type);
        assert_int_equal(k->mc % k->mr, 0);
        assert_int_equal(k->nc % k->nr, 0);
        assert_true(INLAYI_WHOLE_MICRO_PANELS % k->mr == 0 &&
                    INLAYI_WHOLE_MICRO_PANELS % k->nr == 0);
        assert_true(k->mr * size >= 16 && k->nr * size >= 16);
        assert_int_equal(k->mr, k->micro.height * inlayi_vector_length(k));
        assert_true(inlayi_vector_length(k) * size <= INLAYI_WIDEST_VECTOR);
        assert_true(k->nr * size / real_size(k->type) <= INLAYI_WIDEST_TILE);
    }
}

static void edges_of_tiles(void **state) {
    static const int64_t depths[] = {1, 2, 3, 4, 5, 8, 11};
    int turn = 0;
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
        const int64_t rows[] = {1, k->mr - 1, k->mr, k->mr + 1, 2 * k->mr};
        const int64_t columns[] = {1, k->nr - 1, k->nr, k->nr + 1, 2 * k->nr};
        for (int i = 0; i < COUNT(rows); i++)
            for (int j = 0; j < 2 * COUNT(columns); j++, turn++)
                check_transposes(j % 2 ? with_packed_panels : with_kernel, k, k->type, rows[i],
                                 columns[j / 2], depths[turn % COUNT(depths)], turn);
    }
}

// Each height of tile, with each overlap of its vectors, from operands in place and packed.
static void every_number_of_rows(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++)
        for (int m = 1; m <= 2 * k->mr; m++)
            for (int i = 0; i < 2; i++)
                check_transposes(i ? with_packed_panels : with_kernel, k, k->type, m,
                                 1 + m % (2 * k->nr + 1), 1 + m % 5, m);
}

static void every_number_of_rows_of_a_narrow_product(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++)
        for (int64_t m = 3 * inlayi_vector_length(k); m <= 9 * inlayi_vector_length(k); m++)
            check_product(with_kernel, k,
                          (inlay_product){.type = k->type,
                                          .m = m,
                                          .n = 1 + m % 3 / 2,
                                          .k = 5,
                                          .alpha = {-2, 3},
                                          .beta = {2, -1}});
}

static inlayi_blocking blocking_of(const inlayi_cpu_kernel *kernel, int64_t m, int64_t n,
                                   int64_t k) {
    return inlayi_blocking_for(
        kernel, &(inlay_product){.type = kernel->type, .m = m, .n = n, .k = k, .lda = m},
        (bool[]){false, false});
}

static void only_reused_operands_are_packed(void **state) {
    static const struct {
        int64_t m, n, k; // an n of 0 stands for two tiles
        inlayi_reading a, b;
    } cases[] = {{32, 32, 32, INLAYI_READ_IN_PLACE, INLAYI_READ_IN_PLACE},
                 {2048, 2, 2048, INLAYI_READ_IN_PLACE, INLAYI_READ_IN_PLACE},
                 {2001, 0, 2048, INLAYI_STREAM, INLAYI_READ_IN_PLACE},
                 {2048, 0, 2048, INLAYI_PACK_BLOCKS, INLAYI_PACK_BLOCKS},
                 {24, 2048, 2048, INLAYI_PACK_BLOCKS, INLAYI_READ_IN_PLACE},
                 {2048, 2048, 16, INLAYI_PACK_BLOCKS, INLAYI_PACK_BLOCKS}};
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
        for (int i = 0; i < COUNT(cases); i++) {
            const int64_t n = cases[i].n ? cases[i].n : k->nr + 1;
            inlayi_blocking blocks = blocking_of(k, cases[i].m, n, cases[i].k);
            assert_int_equal(blocks.reading[0], cases[i].a);
            assert_int_equal(blocks.reading[1], cases[i].b);
        }
    }
}

static void a_thin_product_in_several_bands(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
        const int64_t sizes[][3] = {{512 * k->mr + 1, 2, 9}, {64 * k->mr + 1, 2 * k->nr + 1, 67}};
        for (int i = 0; i < COUNT(sizes); i++) {
            const int64_t m = sizes[i][0], n = sizes[i][1], depth = sizes[i][2];
            inlayi_blocking blocks = blocking_of(k, m, n, depth);
            assert_true(blocks.band < m && blocks.kc < depth);
            check_transposes(with_kernel, k, k->type, m, n, depth, (int)(k - kernels));
        }
    }
}

// Such a block has C fetched ahead of its tiles, and so past its end.
static void a_shallow_product(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
        const inlay_product product = {
            .type = k->type, .m = 201, .n = 151, .k = 3, .alpha = {-2, 3}, .beta = {2, -1}};
        inlayi_blocking blocks = blocking_of(k, product.m, product.n, product.k);
        assert_true(blocks.kc <= INLAYI_SHALLOW_DEPTH);
        check_product(with_kernel, k, product);
    }
}

static void several_blocks_in_every_direction(void **state) {
    (void)state;
    for (int i = 0; i < kernel_count; i++) {
        inlayi_cpu_kernel small = kernels[i];
        small.mc = 2 * small.mr;
        small.nc = 2 * small.nr;
        small.kc = 19;
        check_transposes(with_kernel, &small, small.type, 2 * small.mc + 3, 2 * small.nc + 1, 53,
                         i);
        check_transposes(with_packed_panels, &small, small.type, 2 * small.mc + 3, 2 * small.nc + 1,
                         53, i);
    }
}

static void one_past_each_real_block(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
        check_transposes(with_kernel, k, k->type, k->mc + 1, k->nr + 1, k->kc / 2 + 1, 0);
        check_transposes(with_kernel, k, k->type, 2, k->nc + 1, 1, 1);
        check_transposes(with_kernel, k, k->type, k->mr + 1, k->nr, k->kc + 1, 2);
        check_transposes(with_kernel, k, k->type, k->mr + 1, 2, k->kc * (k->mc / k->mr / 2) + 1, 0);
    }
}

static void padding_raises_no_trap(void **state) {
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++)
        if (!inlay_type_is_complex(k->type))
            check_infinities(with_kernel, k, k->type);
}

// A part of C, computed by itself, lies elsewhere in the tiles and blocks than it did in the whole.
// K is one block, since the shape of a product decides how a longer one is cut.
static void all_forms_of_a_tile_round_alike(void **state) {
    enum { M = 101, N = 35, K = 250, LENGTH = 2 * M * K };
    static double data[LENGTH], whole[2 * M * N], parts[2 * M * N];
    random_state random = {1};
    (void)state;
    for (const inlayi_cpu_kernel *k = kernels; k < kernels + kernel_count; k++) {
#ifdef __FAST_MATH__ // lets the compiler reorder the sums that are written in plain C
        if (k->isa == INLAYI_ISA_PORTABLE || k->isa > inlayi_processor_isa())
            continue;
#endif
        int64_t size = inlay_type_size(k->type);
        for (int i = 0; i < LENGTH; i++)
            store_real(k->type, (char *)data + i * real_size(k->type), random_real(&random));
        memcpy(whole, data, sizeof whole);
        memcpy(parts, data, sizeof parts);
        inlay_product product = {.type = k->type,
                                 .m = M,
                                 .n = N,
                                 .k = K,
                                 .alpha = {0.3, 0},
                                 .beta = {0.7, 0},
                                 .a = data,
                                 .b = data,
                                 .c = whole,
                                 .lda = M,
                                 .ldb = K,
                                 .ldc = M};
        with_kernel(k, &product);
        product.m = 3;
        product.c = parts;
        with_kernel(k, &product);
        product.m = M - 3;
        product.a = (char *)data + 3 * size;
        product.c = (char *)parts + 3 * size;
        with_kernel(k, &product);
        assert_memory_equal(whole, parts, sizeof whole);
    }
}

typedef struct poll_log {
    int64_t flops, longest, polls;
} poll_log;

static poll_log polled;

// Stands in for the 4 x 4 kernel of doubles, and only counts its work.
static void count_flops(const inlayi_tile *tile, const inlayi_update *update) {
    (void)update;
    polled.flops += tile->depth * 2 * 4 * 4;
    polled.longest = inlayi_max(polled.longest, polled.flops);
}

static void count_poll(void *argument) {
    poll_log *log = argument;
    log->flops = 0;
    log->polls++;
}

static void polls_once_in_a_nominal_millisecond(void **state) {
    enum { N = 768 };
    static double data[N * N];
    inlayi_cpu_kernel kernel = *inlayi_cpu_kernel_find(INLAYI_ISA_PORTABLE, INLAY_DOUBLE);
    int64_t millisecond = inlayi_isa_gflops(kernel.isa) * INT64_C(1000000);
    int64_t milliseconds = INT64_C(2) * N * N * N / millisecond;
    (void)state;
    kernel.micro.packed = count_flops;
    with_kernel(&kernel, &(inlay_product){.type = INLAY_DOUBLE,
                                          .m = N,
                                          .n = N,
                                          .k = N,
                                          .alpha = {1, 0},
                                          .a = data,
                                          .b = data,
                                          .c = data,
                                          .lda = N,
                                          .ldb = N,
                                          .ldc = N,
                                          .poller = {count_poll, &polled}});
    assert_in_range(polled.polls, milliseconds, milliseconds * 3 / 2);
    assert_in_range(polled.longest, millisecond / 2, millisecond * 3 / 2);
}

static void without_a_sum_c_is_only_scaled(void **state) {
    static const inlay_scalar betas[] = {{0, 0}, {1, 0}, {-2, 0}, {1, 3}};
    host cpu = host_open("builtin");
    fenv_t environment;
    (void)state;
    fegetenv(&environment);
    enable_traps(TRAPS);
    for (int i = 0; i < COUNT(gemm_types) * COUNT(betas); i++) {
        inlay_product product = {
            .type = gemm_types[i / COUNT(betas)], .m = 5, .n = 3, .beta = betas[i % COUNT(betas)]};
        product.k = 4;
        check_product(on_host, &cpu, product);
        product.k = 0;
        product.alpha.real = 2;
        check_product(on_host, &cpu, product);
    }
    fesetenv(&environment);
    host_close(&cpu);
}

static void an_overflow_does_not_trap(void **state) {
    const double huge = 1e300;
    const uint64_t infinity = 0x7ff0000000000000;
    double c = 0;
    host cpu = host_open("builtin");
    fenv_t environment;
    (void)state;
    fegetenv(&environment);
    enable_traps(TRAPS);
    on_host(&cpu, &(inlay_product){.type = INLAY_DOUBLE,
                                   .m = 1,
                                   .n = 1,
                                   .k = 1,
                                   .alpha = {1, 0},
                                   .a = &huge,
                                   .b = &huge,
                                   .c = &c,
                                   .lda = 1,
                                   .ldb = 1,
                                   .ldc = 1});
    assert_int_equal(enable_traps(0), TRAPS);
    fesetenv(&environment);
    assert_memory_equal(&c, &infinity, sizeof c);
    host_close(&cpu);
}

static const inlayi_cpu_kernel *kernels_in_use; // of one instruction set, in the order of the types

// With A, B or both packed beforehand, by turns.
static inlay_status masked_gemm(inlay_stream on, const inlay_product *plain,
                                const inlayi_mask *mask, const bool packed[2]) {
    (void)on, (void)packed;
    mask_in_use = mask;
    (draw(0, 1) ? with_kernel : with_packed_panels)(&kernels_in_use[plain->type - INLAY_FLOAT],
                                                    plain);
    mask_in_use = NULL;
    inlayi_set_diagonal(plain->type, mask, plain->c, plain->m, plain->n, plain->ldc);
    return inlay_ok();
}

static inlay_status whole_triangle(inlay_stream on, const inlayi_triangular *t) {
    const inlayi_cpu_kernel *kernel = &kernels_in_use[t->type - INLAY_FLOAT];
    const size_t bytes = (size_t)inlayi_triangular_workspace(kernel, t);
    char *workspace = memset(malloc(bytes), 0xff, bytes);
    inlayi_builtin_triangular(kernel, t, workspace);
    free(workspace);
    (void)on;
    return inlay_ok();
}

static void tile_operations_on_every_kernel(void **state) {
    static const inlayi_tile_ops ops = {inlayi_cpu_add, masked_gemm, whole_triangle,
                                        inlayi_cpu_potrf};
    host cpu = host_open("builtin");
    device = cpu.device;
    device->info.backend = "cpu";
    set_up(state);
    FOR_ROUNDS(48, 0, check_cholesky())
    inlayi_device_detach(device, INLAYI_TILE_OPS);
    assert_true(inlayi_device_attach(device, INLAYI_TILE_OPS, &ops, NULL));
    for (kernels_in_use = kernels; kernels_in_use < kernels + kernel_count;
         kernels_in_use += COUNT(gemm_types)) {
        FOR_ROUNDS(192, 0, check_masked_product(120))
        FOR_ROUNDS(192, 0, check_triangular(60))
    }
    tear_down(state);
    host_close(&cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(block_sizes_fit_the_tiles),
        cmocka_unit_test(edges_of_tiles),
        cmocka_unit_test(every_number_of_rows),
        cmocka_unit_test(every_number_of_rows_of_a_narrow_product),
        cmocka_unit_test(only_reused_operands_are_packed),
        cmocka_unit_test(a_thin_product_in_several_bands),
        cmocka_unit_test(a_shallow_product),
        cmocka_unit_test(several_blocks_in_every_direction),
        cmocka_unit_test(one_past_each_real_block),
        cmocka_unit_test(padding_raises_no_trap),
        cmocka_unit_test(all_forms_of_a_tile_round_alike),
        cmocka_unit_test(polls_once_in_a_nominal_millisecond),
        cmocka_unit_test(an_overflow_does_not_trap),
        cmocka_unit_test(without_a_sum_c_is_only_scaled),
        cmocka_unit_test(tile_operations_on_every_kernel),
    };
    return cmocka_run_group_tests(tests, list_kernels, NULL);
}
