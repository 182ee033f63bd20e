// Many data, accesses and classes. tools/bench/growth.c times the same jobs.
#include "tests/support/fixture.h"
#include "tests/support/heap.h"

#include "runtime/memory/regions.h"

enum { BYTES = 8000, MOST_BYTES = 12 };

// Up to MOST_BYTES different offsets: a strided run, or any.
static int draw_offsets(random_state *random, int64_t offsets[MOST_BYTES]) {
    int count = random_between(random, 1, MOST_BYTES), stride = random_between(random, 1, 300);
    bool strided = random_between(random, 0, 1);
    offsets[0] = random_between(random, 0, BYTES - 300 * MOST_BYTES);
    for (int i = 1; i < count; i++)
        offsets[i] = offsets[i - 1] + (strided ? stride : random_between(random, 1, 300));
    return count;
}

// A map of who has each byte says which must be refused, and for which other.
TEST(interleaved_data_is_refused_exactly_if_it_shares_a_byte) {
    enum { SLOTS = 150, TRIES = 20000 };
    static char memory[BYTES];
    static int holder[BYTES];
    inlay_data data[SLOTS + 1] = {0};
    random_state random = {8};
    int refused = 0;
    inlay_context *context = open_cpu((inlay_options){0});
    for (int try = 0; try < TRIES; try++) {
        int slot = random_between(&random, 1, SLOTS);
        if (data[slot].internal.record)
            assert_ok(inlay_unregister(context, data[slot]));
        data[slot] = (inlay_data){0};
        for (int i = 0; i < BYTES; i++)
            holder[i] *= holder[i] != slot;

        char name[16], other[32];
        int64_t offsets[MOST_BYTES];
        int count = draw_offsets(&random, offsets);
        inlay_data_desc desc = {name, memory, .rows = count, .columns = 1, .local = true};
        snprintf(name, sizeof name, "%d", slot);
        assert_ok(inlay_datatype_indexed(count, NULL, offsets, inlay_datatype_basic(INLAY_BYTE),
                                         &desc.datatype));
        inlay_status status = inlay_register(context, &desc, &data[slot]);
        inlay_datatype_destroy(desc.datatype);

        bool clash = false, named = false;
        for (int i = 0; i < count; i++) {
            snprintf(other, sizeof other, "overlaps datum '%d'", holder[offsets[i]]);
            clash |= holder[offsets[i]] != 0;
            named |= strstr(status.message, other) != NULL;
        }
        assert_int_equal(status.code, clash ? INLAY_INVALID : INLAY_OK);
        assert_int_equal(named, clash);
        for (int i = 0; !clash && i < count; i++)
            holder[offsets[i]] = slot;
        refused += clash;
    }
    assert_in_range(refused, TRIES / 10, TRIES - TRIES / 10);
    assert_ok(inlay_close(context));
}

// The tree cannot tell these apart, so it must not be left to compare each with all the others.
TEST(arrays_that_interleave_with_two_pitches_move_to_the_bitmap_and_tiles_do_not) {
    enum { ARRAYS = 2000 };
    static inlayi_region regions[ARRAYS];
    for (uintptr_t pitches = 1; pitches <= 2; pitches++) {
        inlayi_region_set set = {0};
        int64_t comparisons = 0, in_tree = 0, before = heap_bytes();
        for (uintptr_t i = 0; i < ARRAYS; i++) {
            inlayi_extent extent = {4096 + i, 1, 4, .pitch = ARRAYS * (1 + i % pitches)};
            regions[i] = inlayi_region_of(extent, NULL, "");
            assert_ok(inlayi_check_overlap(&set, &regions[i]));
            inlayi_region_set_add(&set, &regions[i]);
        }
        for (int i = 0; i < ARRAYS; i++) {
            comparisons += regions[i].comparisons;
            in_tree += !regions[i].in_bitmap;
            inlayi_region_set_remove(&set, &regions[i]);
        }
        assert_in_range(comparisons, 0, 20 * ARRAYS);
        assert_in_range(in_tree, pitches == 1 ? ARRAYS : 0,
                        pitches == 1 ? ARRAYS : ARRAYS / 2 + 50);
        assert_int_equal(heap_bytes(), before);
    }
}

static inlay_status increment_each(const inlay_job *job) {
    for (int i = 0; i < job->buffer_count; i++)
        ++*(double *)job->buffers[i].address;
    return inlay_ok();
}

TEST(a_task_may_name_many_data_twice) {
    enum { DATA = 20000 };
    static double x[DATA];
    static inlay_access uses[2 * DATA];
    inlay_context *context = open_cpu((inlay_options){0});
    for (int i = 0; i < DATA; i++) {
        uses[i] = (inlay_access){local_vector(context, "x", &x[i], 1), INLAY_READ};
        uses[2 * DATA - 1 - i] = (inlay_access){uses[i].data, INLAY_WRITE};
    }
    inlay_class update = define(context, "update", "cpu", increment_each);
    for (int shift = 0; shift < 3; shift++)
        submit(context, update, .accesses = uses + shift, .access_count = 2 * (DATA - shift),
               LOCALLY);
    assert_ok(inlay_close(context));
    for (int i = 0; i < DATA; i++)
        assert_equal(x[i], i < 2 ? 2 * (i + 1) : 6);
}

// Far more are parked on each datum than are tried when it comes free.
TEST(no_commutative_update_is_left_parked) {
    enum { DATA = 5, TASKS = 30000 };
    double x[DATA] = {0}, expected[DATA] = {0};
    inlay_data data[DATA];
    random_state random = {3};
    inlay_context *context = open_cpu((inlay_options){.threads = 3});
    inlay_class update = define(context, "update", "cpu", increment_each);
    for (int i = 0; i < DATA; i++)
        data[i] = local_vector(context, "x", &x[i], 1);
    for (int i = 0; i < TASKS; i++) {
        inlay_access uses[3];
        int count = i % 500 ? 2 : random_between(&random, 1, 3);
        for (int j = 0; j < count; j++) {
            int which = i % 500 ? 2 * j + i / 3000 % 2 : random_between(&random, 0, DATA - 1);
            uses[j] = (inlay_access){data[which], INLAY_COMMUTE};
            expected[which]++;
        }
        submit(context, update, .accesses = uses, .access_count = count, LOCALLY);
    }
    assert_ok(inlay_close(context));
    for (int i = 0; i < DATA; i++)
        assert_equal(x[i], expected[i]);
}

TEST(a_class_takes_about_a_kilobyte_and_keeps_its_own_drops) {
    enum { CLASSES = 1000 };
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_class_desc desc = {
        "some", INCARNATIONS({"cpu", .body = do_nothing}, {"cuda", .body = do_nothing})};
    inlay_class_desc bad = {
        "bad", INCARNATIONS({"hip", .body = do_nothing}, {"CUDA", .body = do_nothing})};
    inlay_class made;
    int64_t before = heap_bytes();
    for (int i = 0; i < CLASSES; i++) {
        assert_ok(inlay_define(context, &desc, &made));
        assert_fails(inlay_define(context, &bad, &made), INLAY_INVALID, "CUDA");
    }
    assert_in_range((heap_bytes() - before) / CLASSES, 1, 1024);
    assert_int_equal(statistics_of(context).drop_count, CLASSES);
    assert_string_equal(drop_reasons(context, "bad", "hip"), "");
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interleaved_data_is_refused_exactly_if_it_shares_a_byte),
        cmocka_unit_test(
            arrays_that_interleave_with_two_pitches_move_to_the_bitmap_and_tiles_do_not),
        cmocka_unit_test(a_task_may_name_many_data_twice),
        cmocka_unit_test(no_commutative_update_is_left_parked),
        cmocka_unit_test(a_class_takes_about_a_kilobyte_and_keeps_its_own_drops),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
