// What is refused, by name and with nothing written.
#include "tests/runtime/global/fixture.h"

// The descriptor is for a put; `flipped` turns it round for a get, so that the same type is remote.
static void assert_refused(inlay_global remote, inlay_transfer_desc desc, bool flipped,
                           const char *words) {
    enum { N = 1024 };
    unsigned char *own = pattern_of(world_rank(), N), *blank = blanks(PART);
    inlay_transfer_desc for_get = DESC(desc.elements, desc.from_type, desc.to_type);
    publish(&common, NULL, PART);
    int64_t operations = late_mpi.operations;
    for (int place = 0; place < 2; place++) {
        buffer local = buffer_at(common.context, place, own, N);
        desc.on_host = for_get.on_host = place == 0;
        for (int round = 0; round < 2 * VERBS; round++) {
            inlay_transfer handle = {0};
            verb verb = round % VERBS;
            assert_fails(start(common.context, verb, remote, local.address,
                               verb == GET && flipped ? for_get : desc,
                               round < VERBS ? NULL : &handle),
                         INLAY_INVALID, words,
                         ((const char *[]){"inlay_put", "inlay_get", "inlay_accumulate"}[verb]));
            assert_null(handle.internal.record);
        }
        assert_buffer_ends_as(local, own);
    }
    assert_int_equal(late_mpi.operations, operations);
    assert_ok(inlay_global_barrier(common.context)); // every rank was refused alike
    assert_memory_equal(common.part, blank, PART);
    destroy_types(desc);
    free(own);
    free(blank);
}

TEST(a_bad_pair_of_types_is_refused) {
    const inlay_global at = common.right;
    assert_refused(at, DESC(100, strided(5, 3, INTS), INTS), true, "100 elements are not a whole");
    assert_refused(at, DESC(100, INTS, contiguous(3, INTS)), true, "blocks of 3");
    assert_refused(at, DESC(4, INTS, inlay_datatype_basic(INLAY_FLOAT)), true, "base types differ");
    assert_refused(at, DESC(4, indexed(2, (int64_t[]){2, 2}, (int64_t[]){0, 1}, INTS), INTS), false,
                   "destination overlap");
    assert_refused(at, DESC(6, strided(2, 3, INTS), INTS), false, "destination overlap");
    assert_refused(at, DESC(INT64_MAX / 2 + 2, INTS, INTS), true, "overflows");
    assert_refused(at, DESC(64, strided(INT64_C(1) << 57, 1, INTS), INTS), true, "overflows");
    assert_refused(at, DESC(-1, INTS, INTS), true, "is -1");
    assert_refused(at, DESC(1), true, "datatype is none");
}

TEST(the_span_must_be_inside_the_window) {
    const char *outside = "span is outside the window";
    assert_refused(right_at(PART - 4), DESC(2, INTS, INTS), true, outside);
    assert_refused(right_at(-4), DESC(2, INTS, INTS), true, outside);
    assert_refused(right_at(INT64_MAX - 3), DESC(2, INTS, INTS), true, outside);
    assert_refused(right_at(INT64_MIN), DESC(2, strided(-2, 1, INTS), INTS), true, outside);
    // The size would fit in each of these.
    assert_refused(right_at(PART - 392), DESC(50, strided(2, 1, INTS), INTS), true, outside);
    assert_refused(right_at(388), DESC(50, strided(-2, 1, INTS), INTS), true, outside);
    assert_refused(right_at(0), DESC(2, indexed(2, NULL, (int64_t[]){0, -1}, INTS), INTS), true,
                   outside);

    // And the extent would not in this, whose last element is the window's.
    int32_t values[50] = {[49] = 49};
    inlay_transfer_desc desc = DESC(50, .to_type = strided(2, 1, INTS));
    meet();
    transfer(common.context, PUT, TESTED, right_at(PART - 396), values, desc);
    assert_int_equal(((const int32_t *)received(&common))[PART / 4 - 1], 49);
    destroy_types(desc);
    transfer(common.context, GET, WAITED, right_at(PART + 1), NULL, plain(INLAY_INT32, 0));
}

TEST(a_bad_pointer_is_refused) {
    arena freed = arena_in(common.context, 64), other = arena_in(open_cpu((inlay_options){0}), 64);
    assert_ok(inlay_global_free(common.context, freed.mine));
    arena successor = arena_in(common.context, 64);
    assert_refused(freed.right, DESC(1, INTS), true, "has been freed");
    assert_refused(other.right, DESC(1, INTS), true, "another context's");
    assert_refused((inlay_global){0}, DESC(1, INTS), true, "is none");
    assert_refused(inlay_global_at(common.mine, -1, 0), DESC(1, INTS), true, "names rank -1");
    assert_refused(inlay_global_at(common.mine, world_size(), 0), DESC(1, INTS), true,
                   "names rank");
    assert_fails(agreed(inlay_global_free(common.context, freed.mine)), INLAY_INVALID, "freed");
    assert_ok(inlay_global_free(common.context, successor.mine));

    inlay_transfer foreign;
    assert_ok(start(other.context, ACCUMULATE, other.right, "1", plain(INLAY_BYTE, 1), &foreign));
    assert_fails(inlay_transfer_wait(common.context, foreign, INLAY_COMPLETE_REMOTE), INLAY_INVALID,
                 "another context");
    assert_fails(inlay_transfer_wait(other.context, foreign, 2), INLAY_INVALID, "inlay_completion");
    assert_fails(inlay_transfer_test(other.context, foreign, 0, NULL), INLAY_INVALID, "complete");
    assert_fails(inlay_put(NULL, other.right, "1", &DESC(1, BYTES), NULL), INLAY_INVALID, "null");
    assert_fails(inlay_put(other.context, other.right, "1", NULL, NULL), INLAY_INVALID, "desc");
    assert_fails(inlay_get(other.context, NULL, other.right, &DESC(1, BYTES), NULL), INLAY_INVALID,
                 "buffer is NULL");
    assert_ok(inlay_close(other.context));
}

static inlay_status try_accumulate(inlay_accumulation operation, inlay_type type, int64_t offset) {
    const double operand[2] = {1, 1};
    inlay_transfer_desc desc = plain(type, 1);
    return inlay_accumulate(common.context, operation, right_at(offset), operand, &desc, NULL);
}

TEST(an_accumulate_needs_aligned_numbers) {
    int64_t operations = late_mpi.operations;
    assert_fails(try_accumulate(INLAY_ACCUMULATE_SUM, INLAY_BYTE, 0), INLAY_INVALID, "byte", "sum");
    assert_fails(try_accumulate(INLAY_ACCUMULATE_MIN, INLAY_COMPLEX_FLOAT, 0), INLAY_INVALID,
                 "complex float", "minimum");
    assert_fails(try_accumulate(INLAY_ACCUMULATE_SUM, INLAY_DOUBLE, 4), INLAY_INVALID, "aligned");
    assert_fails(try_accumulate(5, INLAY_DOUBLE, 0), INLAY_INVALID, "inlay_accumulation");
    assert_int_equal(late_mpi.operations, operations);
    assert_ok(inlay_global_barrier(common.context));
}

TEST(a_gpus_buffer_needs_a_stream_of_that_gpu) {
    buffer local = buffer_at(common.context, 1, "1", 1);
    inlay_transfer_desc desc = plain(INLAY_BYTE, 1);
    assert_ok(inlay_stream_create(inlay_device_at(common.context, 0), &desc.stream));
    assert_fails(inlay_get(common.context, local.address, common.right, &desc, NULL), INLAY_INVALID,
                 gpu_backend(), "another device's");
    assert_ok(inlay_stream_destroy(desc.stream));
    assert_buffer_ends_as(local, "1");
    assert_ok(inlay_global_barrier(common.context));
}

TEST(what_goes_wrong_on_one_rank_fails_a_collective_call_on_all) {
    inlay_context *context = common.context;
    bool culprit = world_rank() == last_rank();
    inlay_global made = {0};
    assert_fails(agreed(inlay_global_allocate(context, culprit ? -8 : 8, &made)), INLAY_INVALID,
                 "`bytes` is -8");
    assert_fails(agreed(inlay_global_allocate(context, 8, culprit ? NULL : &made)), INLAY_INVALID,
                 "mine");
    assert_fails(agreed(inlay_global_allocate(context, culprit ? INT64_MAX : 8, &made)),
                 INLAY_OUT_OF_MEMORY, "wanted", "available");
    assert_int_equal(made.allocation, 0);
    if (world_size() == 1)
        return;
    if (culprit)
        assert_fails(start(context, PUT, right_at(PART), "1", plain(INLAY_BYTE, 1), NULL),
                     INLAY_INVALID, "outside");
    assert_fails(agreed(inlay_global_barrier(context)), INLAY_INVALID, "outside");
    assert_fails(
        agreed(culprit ? inlay_global_barrier(context) : inlay_global_allocate(context, 8, &made)),
        INLAY_MISMATCH, "different");
    arena second = arena_in(context, 8);
    assert_fails(agreed(inlay_global_free(context, culprit ? second.mine : common.mine)),
                 INLAY_MISMATCH, "different");
    assert_ok(inlay_global_free(context, second.mine));
}

TEST(without_windows_the_error_says_what_to_set) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_global made;
    late_mpi.has_no_windows = true;
    assert_fails(agreed(inlay_global_allocate(context, 8, &made)), INLAY_UNSUPPORTED,
                 "--mca osc sm,pt2pt");
    late_mpi.has_no_windows = false;
    assert_ok(inlay_close(context));

    assert_ok(inlay_open(&(inlay_options){.backends = "cpu"}, &context));
    assert_fails(inlay_global_allocate(context, 8, &made), INLAY_UNSUPPORTED, "inlay_open_mpi");
    assert_ok(inlay_close(context));
}
