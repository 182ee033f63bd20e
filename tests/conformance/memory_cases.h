// Conformance: what a device says of itself, its memory, and copies.
#ifndef INLAY_TESTS_CONFORMANCE_MEMORY_CASES_H
#define INLAY_TESTS_CONFORMANCE_MEMORY_CASES_H

#include <sys/mman.h>

#include "tests/conformance/fixture.h"

static void describes_itself(void **state) {
    (void)state;
    const inlay_device_info *info = &device->info;
    int64_t available = 0;
    assert_true(info->name[0] && info->gflops > 0 && info->numa_node >= -1);
    assert_true(device_is_host() || info->uuid[0] || info->pci_address[0]);
    assert_true(device_is_host() || (info->architecture[0] && !strchr(info->architecture, ':')));
    assert_ok(inlay_available_memory(device, &available));
    assert_true(available > 0 && available <= info->memory);
}

static void memory_is_aligned_and_located(void **state) {
    (void)state;
    for (inlay_memory kind = INLAY_MEMORY_DEVICE; kind <= last_kind(); kind++)
        for (int64_t bytes = 1; bytes <= 1000000; bytes *= 100) {
            char *memory = borrow(kind, bytes);
            inlay_memory expected = device_is_host() ? INLAY_MEMORY_HOST : kind;
            assert_true(memory && (uintptr_t)memory % 256 == 0);
            assert_int_equal(inlay_locate(device, memory), expected);
            assert_int_equal(inlay_locate(device, memory + bytes - 1), expected);
        }
    assert_int_equal(inlay_locate(device, borrow(INLAY_MEMORY_HOST, 64)), INLAY_MEMORY_HOST);
    assert_int_equal(inlay_locate(device, &state), INLAY_MEMORY_HOST);
    assert_int_equal(inlay_locate(device, NULL), INLAY_MEMORY_HOST);
}

static void no_bytes_give_null(void **state) {
    for (inlay_memory kind = INLAY_MEMORY_DEVICE; kind <= last_kind(); kind++) {
        void *address = state;
        assert_ok(inlay_allocate(device, kind, 0, &address));
        assert_true(address == NULL);
        assert_ok(inlay_free(device, kind, NULL));
    }
}

static void bad_allocations_are_refused(void **state) {
    void *address = state;
    assert_fails(inlay_allocate(device, INLAY_MEMORY_DEVICE, -8, &address), INLAY_INVALID, "-8");
    assert_fails(inlay_allocate(device, INLAY_MEMORY_HOST, 8, &address), INLAY_INVALID, "kind");
    assert_true(address == state);
}

static void out_of_memory_gives_both_figures(void **state) {
    for (inlay_memory kind = INLAY_MEMORY_DEVICE; kind <= last_kind(); kind++) {
        void *address = state;
        assert_fails(inlay_allocate(device, kind, INT64_C(1) << 46, &address), INLAY_OUT_OF_MEMORY,
                     "70368744177664 bytes) wanted", "available");
        assert_true(address == state);
        assert_true(borrow(kind, 4096) != NULL);
    }
}

// Checks the whole target, so that a copy cannot touch the gaps between its runs.
static void check_copy(inlay_memory to_kind, inlay_memory from_kind, inlay_copy_desc copy) {
    enum { SIZE = 8192, TO_OFFSET = 3, FROM_OFFSET = 5 };
    unsigned char *source = borrow_random(INLAY_MEMORY_HOST, SIZE, 1);
    unsigned char *expected = borrow_random(INLAY_MEMORY_HOST, SIZE, 2);
    char *target = upload(to_kind, expected, SIZE);
    copy.to = target + TO_OFFSET;
    copy.from = (char *)upload(from_kind, source, SIZE) + FROM_OFFSET;
    assert_ok(inlay_copy(stream, &copy));
    void *result = download(target, SIZE);
    int64_t runs = copy.count || copy.to_pitch || copy.from_pitch ? copy.count : 1;
    for (int64_t run = 0; run < runs; run++)
        memcpy(expected + TO_OFFSET + run * copy.to_pitch,
               source + FROM_OFFSET + run * copy.from_pitch, (size_t)copy.bytes);
    if (memcmp(result, expected, SIZE) != 0)
        fail_msg("%d runs of %d bytes from memory kind %d to %d arrived wrong", (int)copy.count,
                 (int)copy.bytes, (int)from_kind, (int)to_kind);
    give_back();
}

static void copies_join_every_kind_of_memory(void **state) {
    (void)state;
    const inlay_copy_desc shapes[] = {
        {.bytes = 5001, .count = 1, .to_pitch = -1, .from_pitch = 1}, // pitches are ignored
        {.bytes = 40, .count = 30, .to_pitch = 40, .from_pitch = 40},
        {.bytes = 37, .count = 29, .to_pitch = 37, .from_pitch = 101},
        {.bytes = 1, .count = 50, .to_pitch = 7, .from_pitch = 1},
        {.bytes = 300, .count = 7, .to_pitch = 1024, .from_pitch = 512},
        {.bytes = 0, .count = 3},
        {.bytes = 8},                                  // one run
        {.bytes = 8, .to_pitch = 8, .from_pitch = 16}, // no columns of a matrix
    };
    for (inlay_memory to = INLAY_MEMORY_HOST; to <= last_kind(); to++)
        for (inlay_memory from = INLAY_MEMORY_HOST; from <= last_kind(); from++)
            for (int i = 0; i < COUNT(shapes); i++)
                check_copy(to, from, shapes[i]);
}

static void a_pitch_may_pass_32_bits(void **state) {
    (void)state;
    const size_t pitch = ((size_t)1 << 32) + 64, size = pitch + 8;
    char *wide = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(wide != MAP_FAILED);
    void *packed = upload(INLAY_MEMORY_DEVICE, "the rows", 8);
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){wide, packed, 4, 2, (int64_t)pitch, 4}));
    assert_ok(inlay_stream_wait(stream));
    assert_memory_equal(wide, "the ", 5);
    assert_memory_equal(wide + pitch, "rows", 5);
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){packed, wide + 1, 3, 2, 3, (int64_t)pitch}));
    assert_memory_equal(download(packed, 8), "he owsws", 8);
    munmap(wide, size);
}

static void bad_copies_are_refused(void **state) {
    (void)state;
    void *to = borrow(INLAY_MEMORY_DEVICE, 64), *from = borrow(INLAY_MEMORY_HOST, 64);
    assert_fails(copy_bytes(stream, to, from, -1), INLAY_INVALID, "negative");
    assert_fails(copy_bytes(stream, NULL, from, 8), INLAY_INVALID, "NULL");
    assert_fails(inlay_copy(stream, &(inlay_copy_desc){to, from, 8, 2, 7, 8}), INLAY_INVALID,
                 "to_pitch");
    assert_fails(inlay_copy(stream, &(inlay_copy_desc){to, from, 8, 4, 8, INT64_MAX / 2}),
                 INLAY_INVALID, "overflow");
    assert_fails(copy_bytes(stream, to, (char *)to + 7, 8), INLAY_INVALID, "overlaps");
    assert_fails(inlay_copy(stream, &(inlay_copy_desc){to, (char *)to + 4, 4, 3, 12, 8}),
                 INLAY_INVALID, "overlaps");
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){to, (char *)to + 4, 4, 3, 8, 8}));
    assert_ok(inlay_stream_wait(stream));
}

#endif
