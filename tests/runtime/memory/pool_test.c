// The memory pool, on the CPU's memory.
#include "backends/common/pool.h"
#include "backends/cpu/backend.h"
#include "tests/support/test.h"

enum { LIMIT = 16 << 20, SLOTS = 64 };

static inlay_discovery cpu;

static int open_cpu(void **state) {
    (void)state;
    return inlayi_cpu_backend().open(NULL, &(inlay_options){0}, &cpu).code != INLAY_OK;
}

static int close_cpu(void **state) {
    (void)state;
    inlayi_cpu_backend().close(&cpu);
    return 0;
}

static void blocks_never_overlap_and_all_comes_back(void **state) {
    (void)state;
    inlayi_pool pool = {.device = cpu.devices, .limit = LIMIT};
    inlayi_block *blocks[SLOTS] = {0};
    random_state random = {1};
    int taken = 0, refused = 0;
    for (int round = 0; round < 20000; round++) {
        int slot = random_between(&random, 0, SLOTS - 1);
        int64_t bytes = random_between(&random, 0, 1 << random_between(&random, 0, 22));
        inlayi_pool_give(&pool, blocks[slot]);
        blocks[slot] = NULL;
        inlay_status status = inlayi_pool_take(&pool, bytes, &blocks[slot]);
        const inlayi_block *block = blocks[slot];
        assert_true(pool.size <= LIMIT);
        if (!block) {
            assert_fails(status, INLAY_OUT_OF_MEMORY, "needed", "room for");
            refused++;
            continue;
        }
        taken++;
        assert_true(block->bytes >= bytes && (uintptr_t)block->address % 256 == 0);
        for (int other = 0; other < SLOTS; other++)
            assert_true(other == slot || !blocks[other] ||
                        blocks[other]->address >= block->address + block->bytes ||
                        block->address >= blocks[other]->address + blocks[other]->bytes);
    }
    assert_true(taken > 10000 && refused > 0);
    for (int slot = 0; slot < SLOTS; slot++)
        inlayi_pool_give(&pool, blocks[slot]);
    inlayi_pool_trim(&pool, 0);
    assert_int_equal(pool.size, 0);
}

static void equal_blocks_fill_the_limit_exactly_and_are_reused(void **state) {
    (void)state;
    enum { TILE = 320 * 320 * 4, TILES = 21 };
    inlayi_pool pool = {.device = cpu.devices, .limit = (int64_t)TILE * TILES};
    inlayi_block *blocks[TILES + 1] = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < TILES; i++)
            assert_ok(inlayi_pool_take(&pool, TILE, &blocks[i]));
        assert_fails(inlayi_pool_take(&pool, 1, &blocks[TILES]), INLAY_OUT_OF_MEMORY, "0 bytes");
        inlayi_pool_trim(&pool, 0);
        assert_int_equal(pool.size, pool.limit);
        for (int i = 0; i < TILES; i++)
            inlayi_pool_give(&pool, blocks[i]);
    }
    inlayi_pool_trim(&pool, 0);
    assert_int_equal(pool.size, 0);
    assert_int_equal(pool.peak, pool.limit);
}

// The limit is no multiple of the alignment.
static void a_planned_pool_keeps_the_blocks_that_last_apart(void **state) {
    (void)state;
    enum { PAIRS = 8, SIZE = 1 << 20 };
    inlayi_pool pool = {.device = cpu.devices, .limit = 2 * PAIRS * SIZE + 77};
    inlayi_block *blocks[2 * PAIRS] = {0};
    inlayi_pool_plan(&pool, pool.limit, false);
    for (int i = 0; i < 2 * PAIRS; i++) {
        assert_ok(inlayi_pool_take_for(&pool, SIZE, i % 2, &blocks[i]));
        assert_true(blocks[i]->bytes >= SIZE && (uintptr_t)blocks[i]->address % 256 == 0);
    }
    for (int i = 0; i < 2 * PAIRS; i += 2) {
        inlayi_pool_give(&pool, blocks[i]);
        blocks[i] = NULL;
    }
    assert_ok(inlayi_pool_take_for(&pool, (int64_t)PAIRS * SIZE, false, &blocks[0]));
    for (int i = 0; i < 2 * PAIRS; i++)
        inlayi_pool_give(&pool, blocks[i]);
    inlayi_pool_trim(&pool, 0);
    assert_int_equal(pool.size, 0);
}

// The large block's hole is above the small one, where a block that does not last would otherwise
// go.
static void small_blocks_spare_the_hole_of_a_large_input(void **state) {
    (void)state;
    enum { SMALL = 1 << 16, LARGE = 8 * SMALL };
    inlayi_pool pool = {.device = cpu.devices, .limit = 2 * SMALL + LARGE};
    inlayi_block *blocks[3] = {0};
    inlayi_pool_plan(&pool, pool.limit, true);
    for (int i = 0; i < 3; i++)
        assert_ok(inlayi_pool_take_for(&pool, i < 2 ? SMALL : LARGE, true, &blocks[i]));
    inlayi_pool_give(&pool, blocks[0]);
    inlayi_pool_give(&pool, blocks[2]);
    assert_ok(inlayi_pool_take_for(&pool, SMALL, false, &blocks[0]));
    assert_ok(inlayi_pool_take_for(&pool, LARGE, true, &blocks[2]));
    for (int i = 0; i < 3; i++)
        inlayi_pool_give(&pool, blocks[i]);
    inlayi_pool_trim(&pool, 0);
}

static void a_lasting_block_avoids_a_large_slab_and_reuses_its_own(void **state) {
    (void)state;
    inlayi_pool pool = {.device = cpu.devices, .limit = LIMIT};
    inlayi_block *brief = NULL, *lasting = NULL;
    assert_ok(inlayi_pool_grow(&pool, 8 << 20));
    assert_ok(inlayi_pool_take(&pool, 7 << 20, &brief)); // leaves a hole that fits exactly
    for (int i = 0; i < 2; i++) {
        inlayi_pool_give(&pool, lasting);
        assert_ok(inlayi_pool_take_lasting(&pool, 1 << 20, &lasting));
        assert_int_equal(pool.size, 9 << 20);
    }
    inlayi_pool_give(&pool, brief);
    inlayi_pool_trim(&pool, 0);
    assert_int_equal(pool.size, 1 << 20);
    inlayi_pool_give(&pool, lasting);
    inlayi_pool_trim(&pool, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_never_overlap_and_all_comes_back),
        cmocka_unit_test(equal_blocks_fill_the_limit_exactly_and_are_reused),
        cmocka_unit_test(a_planned_pool_keeps_the_blocks_that_last_apart),
        cmocka_unit_test(small_blocks_spare_the_hole_of_a_large_input),
        cmocka_unit_test(a_lasting_block_avoids_a_large_slab_and_reuses_its_own),
    };
    return cmocka_run_group_tests(tests, open_cpu, close_cpu);
}
