// Copies of more than one staging buffer, and of more than 2 GiB.
#include <sys/mman.h>
#include <unistd.h>

#include "tests/runtime/type/places.h"

#define MIB (INT64_C(1) << 20)

// Pieces end inside a run, and inside a block of a table.
TEST(a_staged_copy_may_take_several_pieces) {
    places p = open_places();
    random_state random = seeded();
    const int64_t unit = INT64_C(16) * 1001, lengths[] = {700, 3, 400}, offsets[] = {500, 0, 10};
    const int64_t size = 1200 * unit;
    inlay_datatype numbers = inlay_datatype_basic(INLAY_COMPLEX_DOUBLE);
    inlay_datatype run = MADE(inlay_datatype_strided, 1001, 1000, numbers);
    inlay_datatype type = MADE(inlay_datatype_indexed, 3, lengths, offsets, run);
    char *sent = new_bytes(size, &random), *blank = new_bytes(size, NULL);
    char *expected = new_bytes(size, NULL);
    for (int b = 0; b < 3; b++)
        for (int64_t i = offsets[b]; i < offsets[b] + lengths[b]; i++)
            memcpy(expected + i * unit, sent + i * unit, (size_t)unit - 16);
    const place *device = &p.all[1 + INLAY_MEMORY_DEVICE];
    const place *pairs[][2] = {{device, p.all}, {p.all, device}};
    for (int i = 0; i < COUNT(pairs); i++)
        assert_ok(copy_between((side){*pairs[i][0], type, blank, size, 0},
                               (side){*pairs[i][1], type, sent, size, 0}, 1103000, expected));
    assert_int_equal(inlay_device_typed_copies(device->stream.device).staged, 4);
    free(sent);
    free(blank);
    free(expected);
    inlay_datatype_destroy(run);
    inlay_datatype_destroy(type);
    close_places(&p);
}

// Up to `shared`, every 4 MiB are the same pages.
static char *map_cheaply(int64_t bytes, int64_t shared) {
    char *all = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int memory = memfd_create("pages", 0);
    assert_true(all != MAP_FAILED && memory >= 0 && ftruncate(memory, 4 * MIB) == 0);
    for (int64_t at = 0; at < shared; at += 4 * MIB)
        assert_true(mmap(all + at, 4 * MIB, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_FIXED | MAP_POPULATE, memory, 0) != MAP_FAILED);
    close(memory);
    return all;
}

// A short source is repeated, with a stride of 0, into blocks of another length. With
// INLAY_TEST_LARGE set all the memory is real and checked, and the data passes through the GPU.
TEST(a_copy_may_be_over_2_gib) {
    const bool real = getenv("INLAY_TEST_LARGE") != NULL;
    const int64_t period = INT64_C(16) * 4099, block = INT64_C(16) * 4099 - 32, stride = block + 16;
    const int64_t elements = period * block / 16 * 8, blocks = elements / block;
    const int64_t checked_from = real ? 0 : 2048 * MIB - 4 * MIB, size = blocks * stride;
    assert_true(elements > 2048 * MIB);
    random_state random = seeded();
    inlay_datatype bytes = inlay_datatype_basic(INLAY_BYTE);
    char *pattern = new_bytes(period, &random), *all = map_cheaply(size, checked_from);
    inlay_typed_copy_desc copy = {all,
                                  pattern,
                                  MADE(inlay_datatype_strided, stride, block, bytes),
                                  MADE(inlay_datatype_strided, 0, period, bytes),
                                  elements,
                                  {0}};
    for (int pass = 0; pass < (real ? 2 : 1); pass++) {
        if (pass == 0) {
            assert_ok(inlay_copy_typed((inlay_stream){0}, &copy));
        } else {
            places p = open_places();
            inlay_stream stream = p.all[1].stream;
            buffer source = buffer_in(p.all[1 + INLAY_MEMORY_DEVICE], pattern, period);
            inlay_typed_copy_desc first = copy, second = copy;
            assert_ok(inlay_allocate(stream.device, INLAY_MEMORY_DEVICE, size, &first.to));
            first.from = source.bytes;
            second.from = first.to;
            second.from_type = copy.to_type;
            memset(all, 0, (size_t)size);
            assert_ok(inlay_copy_typed(stream, &first));
            assert_ok(inlay_copy_typed(stream, &second));
            assert_buffer_holds(source, pattern);
            assert_ok(inlay_free(stream.device, INLAY_MEMORY_DEVICE, first.to));
            close_places(&p);
        }
        for (int64_t b = (checked_from + stride - 1) / stride; b < blocks; b++) {
            int64_t phase = b * block % period,
                    head = period - phase < block ? period - phase : block;
            const char *at = all + b * stride;
            assert_true(memcmp(at, pattern + phase, (size_t)head) == 0);
            assert_true(memcmp(at + head, pattern, (size_t)(block - head)) == 0);
            assert_true(memcmp(at + block, (char[16]){0}, 16) == 0);
        }
    }
    munmap(all, (size_t)size);
    free(pattern);
    inlay_datatype_destroy(copy.to_type);
    inlay_datatype_destroy(copy.from_type);
}
