// What the CPU backend adds to the conformance suite: its description, its memory, its workspace,
// and the checks of arguments that all backends share. Needs nothing to run.
#define _DEFAULT_SOURCE

#include <malloc.h>
#include <sys/mman.h>

#include "tests/backends/cpu/reference.h"

static host cpu;

static int open_cpu(void **state) {
    (void)state;
    cpu = host_open("builtin");
    return 0;
}

static int close_cpu(void **state) {
    (void)state;
    host_close(&cpu);
    return 0;
}

static void describes_one_device(void **state) {
    const inlay_device_info *info = &cpu.device->info;
    (void)state;
    assert_int_equal(cpu.found.device_count, 1);
    assert_true(info->name[0] > ' ' && info->name[strlen(info->name) - 1] > ' ');
    assert_int_equal(info->memory, inlayi_host_memory());
    assert_true(info->fp64 && info->gflops > 0);
}

static void large_allocations_start_on_a_huge_page(void **state) {
    void *memory = NULL;
    (void)state;
    assert_ok(inlay_allocate(cpu.device, INLAY_MEMORY_DEVICE, 3 * INLAYI_MIB, &memory));
    assert_non_null(memory);
    assert_int_equal((uintptr_t)memory % (2 * INLAYI_MIB), 0);
    assert_ok(inlay_free(cpu.device, INLAY_MEMORY_DEVICE, memory));
}

// malloc raises both thresholds by itself, once a program has freed a large block.
static void a_freed_block_is_no_longer_resident(void **state) {
    const size_t bytes = INLAYI_MIB, page = (size_t)sysconf(_SC_PAGESIZE);
    void *memory = NULL;
    unsigned char resident = 0;
    (void)state;
    mallopt(M_MMAP_THRESHOLD, 16 * INLAYI_MIB);
    mallopt(M_TRIM_THRESHOLD, 32 * INLAYI_MIB);
    assert_ok(inlay_allocate(cpu.device, INLAY_MEMORY_DEVICE, (int64_t)bytes, &memory));
    char *middle = (char *)memset(memory, 1, bytes) + bytes / 2 - (uintptr_t)memory % page;
    assert_int_equal(mincore(middle, page, &resident), 0);
    assert_true(resident & 1);
    assert_ok(inlay_free(cpu.device, INLAY_MEMORY_DEVICE, memory));
    assert_int_equal(mincore(middle, page, &resident), 0);
    assert_false(resident & 1);
}

// Under overcommit, malloc would grant the first of these.
static void more_than_is_available_is_refused(void **state) {
    const int64_t requests[] = {cpu.device->info.memory, INT64_MAX};
    void *memory = NULL;
    (void)state;
    for (int i = 0; i < COUNT(requests); i++)
        assert_fails(inlay_allocate(cpu.device, INLAY_MEMORY_PINNED, requests[i], &memory),
                     INLAY_OUT_OF_MEMORY, inlayi_bytes(requests[i]).text, "bytes) available");
    assert_null(memory);
}

static void a_stream_grows_its_workspace_and_keeps_it(void **state) {
    const inlayi_cpu_stream *stream = cpu.stream.state;
    (void)state;
    assert_null(stream->workspace);
    check_transposes(on_host, &cpu, INLAY_FLOAT, 3, 3, 3, 0);
    int64_t small = stream->bytes;
    check_transposes(on_host, &cpu, INLAY_COMPLEX_DOUBLE, 20, 30, 40, 0);
    const void *workspace = stream->workspace;
    assert_true(stream->bytes > small);
    check_transposes(on_host, &cpu, INLAY_DOUBLE, 9, 9, 9, 0);
    assert_ptr_equal(stream->workspace, workspace);
}

// Changes one thing in a good product or copy, which must then be refused with these words.
#define assert_refused(call, good, change, ...)                                                    \
    do {                                                                                           \
        __typeof__(good) changed = good;                                                           \
        changed.change;                                                                            \
        assert_fails(call(cpu.stream, &changed), INLAY_INVALID, __VA_ARGS__);                      \
    } while (0)

static void bad_products_are_refused(void **state) {
    double a[8] = {1}, c[6] = {7};
    inlay_product good = {.type = INLAY_DOUBLE,
                          .m = 2,
                          .n = 3,
                          .k = 1,
                          .alpha = {1, 0},
                          .a = a,
                          .b = a,
                          .c = c,
                          .lda = 2,
                          .ldb = 1,
                          .ldc = 2};
    (void)state;
    assert_refused(inlay_device_gemm, good, type = INLAY_INT32, "int32");
    assert_refused(inlay_device_gemm, good, k = -1, "negative", "k = -1");
    assert_refused(inlay_device_gemm, good, lda = 1, "lda is 1", "2 rows");
    assert_refused(inlay_device_gemm, good, transpose_b = INLAY_TRANSPOSE, "ldb is 1", "3 rows");
    assert_refused(inlay_device_gemm, good, transpose_a = 3, "transpose_a is 3");
    assert_refused(inlay_device_gemm, good, ldc = INT64_MAX / 4, "ldc", "overflow");
    assert_refused(inlay_device_gemm, good, lda = INT64_MAX, "lda", "overflow");
    assert_refused(inlay_device_gemm, good, alpha.imaginary = 1, "alpha", "imaginary", "double");
    assert_refused(inlay_device_gemm, good, beta.imaginary = 1, "beta", "imaginary");
    assert_refused(inlay_device_gemm, good, b = NULL, "`b` is NULL");
    assert_refused(inlay_device_gemm, good, c = NULL, "`c` is NULL");
    assert_true(c[0] == 7);
    assert_ok(inlay_device_gemm(cpu.stream, &good));
    assert_true(c[0] == 1);
    assert_ok(inlay_device_gemm(cpu.stream, &(inlay_product){.type = INLAY_FLOAT, .n = 5}));
}

static void bad_copies_are_refused(void **state) {
    char to[] = "......";
    inlay_copy_desc good = {
        .to = to, .from = "abcd", .bytes = 2, .count = 2, .to_pitch = 3, .from_pitch = 2};
    (void)state;
    assert_refused(inlay_copy, good, count = -2, "negative", "count = -2");
    assert_refused(inlay_copy, good, from_pitch = 1, "from_pitch is 1");
    assert_refused(inlay_copy, good, to_pitch = INT64_MAX, "to_pitch", "overflow");
    assert_refused(inlay_copy, good, from = NULL, "`from` is NULL");
    assert_string_equal(to, "......");
    assert_ok(inlay_copy(cpu.stream, &good));
    assert_string_equal(to, "ab.cd.");
    assert_ok(inlay_copy(cpu.stream, &(inlay_copy_desc){.count = 3}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_one_device),
        cmocka_unit_test(large_allocations_start_on_a_huge_page),
        cmocka_unit_test(a_freed_block_is_no_longer_resident),
        cmocka_unit_test(more_than_is_available_is_refused),
        cmocka_unit_test(a_stream_grows_its_workspace_and_keeps_it),
        cmocka_unit_test(bad_products_are_refused),
        cmocka_unit_test(bad_copies_are_refused),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
