// An array that goes straight from one GPU to another, step by step. Run with --gpus on two.
#include "runtime/memory/cache.h"
#include "tests/support/fixture.h"

static inlayi_cache caches[2];

static void advance(void) {
    bool moved = false;
    for (int i = 0; i < COUNT(caches); i++) {
        assert_ok(inlayi_transfers_advance(&caches[i].up, &moved));
        assert_ok(inlayi_transfers_advance(&caches[i].down, &moved));
    }
}

static inlayi_copy *begin_update(inlayi_cache *cache, inlayi_array *array) {
    inlayi_copy *copy = NULL;
    assert_ok(inlayi_cache_add(cache, array, false, &copy));
    while (!inlayi_copy_prepare(copy, true) || !inlayi_copy_take_over(copy))
        advance();
    return copy;
}

static void end_update(inlayi_copy *copy, double value) {
    inlay_stream stream;
    assert_ok(inlay_stream_create(copy->cache->pool.device, &stream));
    assert_ok(
        inlay_copy(stream, &(inlay_copy_desc){copy->address, &value, sizeof value, .count = 1}));
    assert_ok(inlay_stream_destroy(stream));
    inlayi_copy_written(copy);
    inlayi_array_next_version(copy->array, false);
    inlayi_copy_release(copy);
}

TEST(evicting_the_source_does_not_lose_an_update_of_the_copy) {
    inlay_context *context = open_gpu((inlay_options){.gpus = "0,1"});
    inlayi_memory memory = {0};
    double x = 0;
    inlayi_array array = inlayi_array_of("x", INLAY_DOUBLE, 1, 1, &x, 1);
    inlayi_array_skip_home(&array);
    inlayi_memory_open(&memory, inlay_device_at(context, 0), 1, NULL);
    for (int i = 0; i < COUNT(caches); i++)
        assert_ok(inlayi_cache_open(&caches[i], inlay_device_at(context, 1 + i), 1 + i, 1 << 20,
                                    &memory, NULL));

    end_update(begin_update(&caches[0], &array), 1);
    inlayi_copy *second = begin_update(&caches[1], &array);
    assert_int_equal(caches[0].down.bytes, 0);
    (void)inlayi_cache_clear(&caches[0]);
    end_update(second, 2);
    while (!inlayi_cache_clear(&caches[0]) || !inlayi_cache_clear(&caches[1]))
        advance();
    assert_equal(x, 2);

    for (int i = 0; i < COUNT(caches); i++)
        inlayi_cache_close(&caches[i]);
    inlayi_memory_close(&memory);
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(evicting_the_source_does_not_lose_an_update_of_the_copy),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
