// Backups of an output's tiles, with the test in the place of the GPU.
#include "backends/cpu/memory.h"
#include "runtime/engine/backups.h"
#include "tests/support/test.h"

// The tiles lie one below the other, and each takes several slices.
enum { TILES = 3, ROWS = 101, COLUMNS = 70, LD = TILES * ROWS, TILE_BYTES = 8 * ROWS * COLUMNS };

static struct {
    inlay_context context;
    inlay_device cpu;
    inlayi_backups backups;
    inlayi_datum tiles[TILES];
    inlayi_kept_writes writes[TILES];
    double c[LD * COLUMNS];
} rank;

static void open_masked(int64_t room, const inlayi_mask *mask) {
    static const inlay_device_ops ops = {.allocate = inlayi_cpu_allocate,
                                         .deallocate = inlayi_cpu_deallocate};
    memset(&rank, 0, sizeof rank);
    rank.cpu.ops = &ops;
    rank.context.machine.devices[INLAYI_CPU] = &rank.cpu;
    rank.context.memory.copy_threads.count = 1;
    for (int i = 0; i < COUNT(rank.c); i++)
        rank.c[i] = i;
    inlayi_backups_open(&rank.backups, &rank.context, TILES, TILE_BYTES, room);
    for (int64_t i = 0; i < TILES; i++) {
        inlayi_datum *tile = &rank.tiles[i];
        tile->array = inlayi_array_of("C", INLAY_DOUBLE, ROWS, COLUMNS, rank.c + i * ROWS, LD);
        if (mask)
            inlayi_array_confine(&tile->array, *mask);
        tile->serial = 1 + (uint64_t)i;
        inlayi_array_keep_home(&tile->array, false);
        inlayi_count_writes(tile, &rank.writes[i]);
        inlayi_backups_add(&rank.backups, tile);
    }
}

static void open_with_room(int64_t room) {
    open_masked(room, NULL);
}

static bool be_idle(void) {
    return inlayi_layer_ops(&rank.context, INLAYI_BACKUPS)->work_while_idle(&rank.context);
}

static void cut_off_every_download(void) {
    for (int i = 0; i < COUNT(rank.c); i++)
        rank.c[i] = -1;
    for (int i = 0; i < TILES; i++)
        rank.writes[i].damaged = true;
    inlayi_backups_close(&rank.backups);
    assert_null(inlayi_attached(&rank.context, INLAYI_BACKUPS));
}

// `restored` has a bit for each tile that must be as it was after the loss, and that is also one
// that the GPU was allowed to write.
static void lose_and_expect(int restored) {
    cut_off_every_download();
    for (int i = 0; i < TILES; i++) {
        assert_int_equal(rank.writes[i].damaged, !(restored >> i & 1));
        assert_int_equal(rank.tiles[i].array.keeps_home, !(restored >> i & 1));
    }
    for (int i = 0; i < COUNT(rank.c); i++)
        assert_true(rank.c[i] == (restored >> (i % LD / ROWS) & 1 ? i : -1));
}

static void only_a_complete_backup_counts(void **state) {
    (void)state;
    const int slices = 4;
    for (int moments = 0; moments <= TILES * slices; moments++) {
        open_with_room(INT64_MAX);
        for (int i = 0; i < moments; i++)
            assert_true(be_idle());
        lose_and_expect((1 << moments / slices) - 1);
    }
}

static void the_last_tiles_get_what_room_there_is(void **state) {
    (void)state;
    open_with_room(3 * TILE_BYTES - 1);
    while (be_idle())
        continue;
    lose_and_expect(6);
    open_with_room(TILE_BYTES - 1);
    lose_and_expect(0);
}

// It is being downloaded, has been written by the CPU, or has come home and been freed.
static void a_tile_whose_home_changes_meanwhile_gets_none(void **state) {
    (void)state;
    inlayi_copy sum = {.moving = true};
    for (int change = 0; change < 3; change++) {
        open_with_room(INT64_MAX);
        assert_true(be_idle());
        inlayi_array_set_dirty(&rank.tiles[0].array, change == 0 ? &sum : NULL);
        if (change == 1)
            inlayi_array_next_version(&rank.tiles[0].array, false);
        rank.tiles[0].serial += change == 2 ? TILES : 0;
        while (be_idle())
            continue;
        lose_and_expect(6);
    }
}

static void a_home_that_a_cpu_task_could_be_writing_is_not_read(void **state) {
    (void)state;
    inlayi_copy sum = {0};
    open_with_room(INT64_MAX);
    rank.context.sched.cpu_tasks = 1;
    inlayi_array_set_dirty(&rank.tiles[0].array, &sum);
    while (be_idle())
        continue;
    lose_and_expect(1);
}

static void a_tile_that_came_home_whole_stays(void **state) {
    (void)state;
    open_with_room(INT64_MAX);
    while (be_idle())
        continue;
    rank.c[0] = -1;
    inlayi_backups_close(&rank.backups);
    assert_true(rank.c[0] == -1);
}

static void only_the_triangle_of_a_masked_tile_is_restored(void **state) {
    (void)state;
    open_masked(INT64_MAX, &(inlayi_mask){.triangle = INLAY_LOWER});
    while (be_idle())
        continue;
    cut_off_every_download();
    for (int i = 0; i < COUNT(rank.c); i++)
        assert_true(rank.c[i] == (i % ROWS >= i / LD ? i : -1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_complete_backup_counts),
        cmocka_unit_test(the_last_tiles_get_what_room_there_is),
        cmocka_unit_test(a_tile_whose_home_changes_meanwhile_gets_none),
        cmocka_unit_test(a_home_that_a_cpu_task_could_be_writing_is_not_read),
        cmocka_unit_test(a_tile_that_came_home_whole_stays),
        cmocka_unit_test(only_the_triangle_of_a_masked_tile_is_restored),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
