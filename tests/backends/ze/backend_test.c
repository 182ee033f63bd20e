// What the Level Zero backend must do beyond the conformance suite. Runs on the simulated driver,
// with the sizes that BUILD sets. The arguments are kernels.cl in float as SPIR-V, in double as
// SPIR-V, and in float as ocloc's binary.
#define _DEFAULT_SOURCE

#include <sys/mman.h>

#include "backends/common/pool.h"
#include "backends/ze/backend.h"
#include "tests/backends/ze/application.h"
#include "tests/backends/ze/module_cases.h"
#include "tests/drivers/probe.h"

#define MIB INLAYI_MIB

static inlay_discovery found;

static sim_counters counters(void) {
    return sim_probe_of(found.library)->counters(0);
}

static inlay_discovery discover(void *native_context) {
    inlay_discovery discovery = {0};
    assert_ok(inlayi_ze_open(NULL, &(inlay_options){.native_context = native_context}, &discovery));
    return discovery;
}

static void discovery_makes_no_context(void **state) {
    (void)state;
    int64_t available = 0;
    assert_ok(inlay_available_memory(device, &available));
    assert_true(counters().contexts == 0 && counters().calls == 0);
    assert_int_equal(found.device_count, 1);
    assert_string_equal(device->info.pci_address, "8086:3a:00.0");
    assert_string_equal(device->info.uuid, "86800000-0000-0000-0000-000000000000");
    assert_non_null(strstr(found.driver_version, "1.3.12345 (API 1."));
}

static void free_memory_follows_allocations(void **state) {
    (void)state;
    int64_t available = 0;
    borrow(INLAY_MEMORY_DEVICE, 3 * MIB);
    borrow(device->info.managed_memory ? INLAY_MEMORY_MANAGED : INLAY_MEMORY_DEVICE, 2 * MIB);
    borrow(INLAY_MEMORY_PINNED, MIB);
    assert_ok(inlay_available_memory(device, &available));
    assert_int_equal(available, device->info.memory - 5 * MIB);
    give_back();
    assert_ok(inlay_available_memory(device, &available));
    assert_int_equal(available, device->info.memory);
}

static void a_recent_driver_tells_what_others_hold(void **state) {
    (void)state;
    int64_t available = 0;
    borrow(INLAY_MEMORY_DEVICE, 3 * MIB);
    setenv("INLAY_SIM_ZE_RECENT", "1", 1);
    assert_ok(inlay_available_memory(device, &available));
    unsetenv("INLAY_SIM_ZE_RECENT");
    assert_int_equal(available, device->info.memory - 7 * MIB);
}

static void managed_memory_need_not_be_concurrent(void **state) {
    assert_true(device->info.managed_memory == !getenv("INLAY_SIM_MANAGED"));
    if (!device->info.managed_memory)
        assert_fails(inlay_allocate(device, INLAY_MEMORY_MANAGED, 8, state), INLAY_UNSUPPORTED,
                     "use pinned or device memory");
}

static void one_allocation_has_a_limit(void **state) {
    for (inlay_memory kind = INLAY_MEMORY_DEVICE; kind <= last_kind(); kind++) {
        assert_fails(inlay_allocate(device, kind, 3 * MIB + 1, state), INLAY_OUT_OF_MEMORY,
                     "at most 3.1 MB (3145728 bytes) in one allocation");
        assert_non_null(borrow(kind, 3 * MIB));
    }
}

// Its slabs would be past the limit, and then another process holds a quarter of the memory.
static void a_pool_gets_all_that_there_is(void **state) {
    (void)state;
    inlayi_pool pool = {.device = device, .limit = device->info.memory};
    inlayi_block *blocks[13];
    for (int i = 0; i < 12; i++)
        assert_ok(inlayi_pool_take(&pool, MIB, &blocks[i]));
    assert_fails(inlayi_pool_take(&pool, MIB, &blocks[12]), INLAY_OUT_OF_MEMORY, "others hold",
                 "zeContextMakeMemoryResident");
    for (int i = 0; i < 12; i++)
        inlayi_pool_give(&pool, blocks[i]);
    inlayi_pool_trim(&pool, 0);
    assert_int_equal(counters().memory, 0);
}

static void a_region_stays_within_32_bits(void **state) {
    (void)state;
    const int64_t pitch = INLAYI_GIB + 1;
    char *wide = mmap(NULL, 7 * (size_t)pitch, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(wide != MAP_FAILED);
    void *letters = upload(INLAY_MEMORY_DEVICE, "abcdefg", 7);
    int64_t before = counters().copies;
    setenv("INLAY_SIM_ZE_RECENT", "1", 1); // so that ordinary memory can stand for a wide array
    assert_ok(inlayi_ze_copy_regions(stream, &(inlay_copy_desc){wide, letters, 1, 7, pitch, 1}));
    unsetenv("INLAY_SIM_ZE_RECENT");
    assert_ok(inlay_stream_wait(stream));
    assert_int_equal(counters().copies - before, 3);
    for (int i = 0; i < 7; i++)
        assert_int_equal(wide[i * pitch], 'a' + i);
    munmap(wide, 7 * (size_t)pitch);
}

// Up, down and across, with no wait between: runs that fill the staging buffer twice, and long
// ones.
static void ordinary_memory_may_have_gaps(void **state) {
    (void)state;
    const int64_t shapes[][2] = {{3, 5}, {1000, 2500}, {300000, 4}};
    for (int i = 0; i < COUNT(shapes); i++) {
        const int64_t bytes = shapes[i][0], count = shapes[i][1], pitch = bytes + 5;
        char *from = malloc((size_t)(pitch * count)), *back = calloc((size_t)count, (size_t)pitch),
             *last = calloc((size_t)count, (size_t)pitch);
        void *there = borrow(INLAY_MEMORY_DEVICE, pitch * count);
        for (int64_t at = 0; at < pitch * count; at++)
            from[at] = (char)(1 + at % 113);
        assert_ok(inlay_copy(stream, &(inlay_copy_desc){there, from, bytes, count, pitch, pitch}));
        assert_ok(inlay_copy(stream, &(inlay_copy_desc){back, there, bytes, count, pitch, pitch}));
        assert_ok(inlay_copy(stream, &(inlay_copy_desc){last, back, bytes, count, pitch, pitch}));
        assert_ok(inlay_stream_wait(stream));
        for (int64_t at = 0; at < pitch * count; at++)
            if (last[at] != (at % pitch < bytes ? from[at] : 0) || back[at] != last[at])
                fail_msg("byte %d of shape %d is wrong", (int)at, i);
        free(from);
        free(back);
        free(last);
    }
}

static void a_stream_keeps_no_larger_slab_from_a_trim(void **state) {
    (void)state;
    const char gaps[4] = {0};
    void *there = borrow(INLAY_MEMORY_DEVICE, 2);
    inlayi_staging_free_unused(device);
    inlayi_staging_reserve(device, 3 * MIB);
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){there, gaps, 1, 2, 1, 2}));
    inlayi_staging_free_unused(device);
    assert_int_equal(inlayi_staging_pool_if_any(device)->pool.size, INLAYI_ZE_STAGING_BYTES);
}

// The second pitch is past what a copy engine's command holds.
static void each_direction_has_a_copy_engine(void **state) {
    (void)state;
    char *host = borrow(INLAY_MEMORY_PINNED, MIB), *there = borrow(INLAY_MEMORY_DEVICE, 4);
    inlay_stream streams[2] = {0};
    const int64_t before = counters().copy_engine_copies, pitch = MIB / 2;
    for (int i = 0; i < 2; i++)
        assert_ok(device->internal.copy_stream_create(device, i, &streams[i]));
    assert_int_not_equal(inlayi_ze_stream_of(streams[0])->engine.index,
                         inlayi_ze_stream_of(streams[1])->engine.index);
    host[0] = 'a';
    host[8] = 'b';
    assert_ok(inlay_copy(streams[0], &(inlay_copy_desc){there, host, 1, 2, 1, 8}));
    assert_ok(inlay_stream_destroy(streams[0]));
    assert_ok(inlay_copy(streams[1], &(inlay_copy_desc){host + 1, there, 1, 2, pitch, 1}));
    assert_ok(inlay_stream_destroy(streams[1]));
    assert_true(host[1] == 'a' && host[1 + pitch] == 'b');
    assert_int_equal(counters().copy_engine_copies - before, 3);
}

// The host sees each signal while the waits for it lag, so the marks must outlast their recordings.
static void events_are_reused_only_after_their_waiters(void **state) {
    (void)state;
    enum { ROUNDS = 40, LAG = 50 };
    inlay_discovery fresh = discover(NULL); // with no marks left over from other cases
    inlay_stream signalling = {0}, waiting = {0};
    inlay_event signal = {0};
    assert_ok(inlay_stream_create(fresh.devices, &signalling));
    assert_ok(inlay_stream_create(fresh.devices, &waiting));
    assert_ok(inlay_event_create(fresh.devices, &signal));
    int64_t before = counters().allocations;
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < LAG; i++) {
            assert_ok(inlay_event_record(signal, signalling));
            assert_ok(inlay_stream_after(waiting, signal));
            assert_ok(inlay_event_wait(signal));
        }
        assert_ok(inlay_stream_wait(waiting));
    }
    assert_in_range(counters().allocations - before, 1, 12); // one for each batch; not 60
    assert_ok(inlay_event_destroy(signal));
    assert_ok(inlay_stream_destroy(waiting));
    assert_ok(inlay_stream_destroy(signalling));
    inlayi_ze_close(&fresh);
}

static void time_runs_either_way_across_a_wrap(void **state) {
    (void)state;
    double forward = 0, back = 0;
    assert_ok(inlay_event_record(event, stream));
    upload(INLAY_MEMORY_DEVICE, borrow(INLAY_MEMORY_PINNED, 3 * MIB), 3 * MIB);
    assert_ok(inlay_event_record(other_event, stream));
    assert_fails(inlay_event_seconds(event, other_event, &forward), INLAY_INVALID, "NOT_READY");
    assert_ok(inlay_event_wait(other_event));
    assert_true((uint32_t)*inlayi_ze_mark_of(other_event)->ticks <
                (uint32_t)*inlayi_ze_mark_of(event)->ticks);
    assert_ok(inlay_event_seconds(event, other_event, &forward));
    assert_ok(inlay_event_seconds(other_event, event, &back));
    assert_true(forward > 0 && back == -forward);
}

// A clock of 24 bits wraps every 0.87 s. The program makes no call meanwhile.
static void time_counts_the_wraps(void **state) {
    (void)state;
    double forward = 0, back = 0;
    inlay_stream on = {0};
    inlay_event start = {0}, end = {0};
    setenv("INLAY_SIM_ZE_CLOCK_BITS", "24", 1);
    inlay_discovery other = discover(NULL);
    assert_ok(inlay_stream_create(other.devices, &on));
    assert_ok(inlay_event_create(other.devices, &start));
    assert_ok(inlay_event_create(other.devices, &end));
    const double began = inlayi_now();
    assert_ok(inlay_event_record(start, on));
    assert_ok(inlay_stream_wait(on));
    nanosleep(&(struct timespec){1, 500000000}, NULL);
    assert_ok(inlay_event_record(end, on));
    assert_ok(inlay_event_wait(end));
    const double took = inlayi_now() - began;
    assert_ok(inlay_event_seconds(start, end, &forward));
    assert_ok(inlay_event_seconds(end, start, &back));
    assert_ok(inlay_event_destroy(start));
    assert_ok(inlay_event_destroy(end));
    assert_ok(inlay_stream_destroy(on));
    inlayi_ze_close(&other);
    unsetenv("INLAY_SIM_ZE_CLOCK_BITS");
    assert_true(forward >= 1.5 && forward <= took && back == -forward);
}

// Inlay and the application take turns at passing a word along one list.
static void check_turns(inlay_stream on, void *list, char *memory) {
    char result[4] = "";
    for (int turn = 0; turn < 2; turn++) {
        assert_ok(copy_bytes(on, memory, turn ? "two" : "one", 4));
        application_copy(list, memory + 4, memory, 4);
        assert_ok(copy_bytes(on, memory + 8, memory + 4, 4));
        application_copy(list, result, memory + 8, 4);
        assert_ok(turn ? inlay_stream_wait(on) : inlay_event_record(event, on));
        assert_ok(inlay_event_wait(event));
        assert_string_equal(result, turn ? "two" : "one");
    }
}

static void the_application_may_append_to_a_stream(void **state) {
    (void)state;
    check_turns(stream, inlay_stream_native(stream), borrow(INLAY_MEMORY_DEVICE, 12));
}

static void a_list_is_in_order_where_it_can_be(void **state) {
    (void)state;
    const char *validated = getenv("ZE_ENABLE_VALIDATION_LAYER");
    char *memory = borrow(INLAY_MEMORY_DEVICE, 4);
    int64_t before = counters().calls;
    assert_ok(copy_bytes(stream, memory, "one", 4));
    if (!strstr(found.driver_version, "API 1.7"))
        assert_int_equal(counters().calls - before, 2);
    else if (validated && *validated == '0') // else it depends on the loader's age
        assert_int_equal(counters().calls - before, 1);
}

static void the_application_may_lend_its_context_and_list(void **state) {
    (void)state;
    application own = application_start();
    char *memory = application_allocate(&own, 12);
    inlay_discovery guest = discover(own.context);
    inlay_native native = {0};
    inlay_stream wrapped = {0};
    inlay_event usual = event;
    assert_ok(inlay_device_native(guest.devices, &native));
    assert_true(native.driver == own.driver && native.device == own.device &&
                native.context == own.context && native.ordinal == 0);
    assert_int_equal(inlay_locate(guest.devices, memory), INLAY_MEMORY_DEVICE);
    assert_fails(inlay_stream_wrap(guest.devices, NULL, &wrapped), INLAY_INVALID, "default stream");
    assert_ok(inlay_stream_wrap(guest.devices, own.list, &wrapped));
    assert_ok(inlay_event_create(guest.devices, &event));
    check_turns(wrapped, own.list, memory);
    assert_ok(inlay_event_destroy(event));
    event = usual;
    assert_ok(inlay_stream_destroy(wrapped));
    inlayi_ze_close(&guest);
    // The driver would object if these were gone, or if Inlay had left anything in the context.
    must(zeMemFree(own.context, memory));
    application_stop(&own);
}

static void a_foreign_context_is_refused(void **state) {
    (void)state;
    application own = application_start();
    inlay_discovery other = discover(NULL);
    inlay_stream wrapped = {0};
    assert_fails(inlay_stream_wrap(other.devices, own.list, &wrapped), INLAY_INVALID,
                 "native_context");
    assert_fails(inlayi_ze_borrow_context(&(inlayi_ze_loader){.driver_count = 2}, own.context),
                 INLAY_UNSUPPORTED, "2 Level Zero drivers");
    inlayi_ze_close(&other);
    application_stop(&own);
}

static void ocloc_compiles_even_under_a_sanitizer(void **state) {
    (void)state;
    const char *text = "INLAYI_ENTRY void clear(INLAYI_GLOBAL float *x) { *x = 0; }";
    inlay_function function = {0};
    assert_ok(inlayi_program_function(
        device, &(inlayi_source){.name = "clear", .parts = &text, .part_count = 1}, &function));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(discovery_makes_no_context),
        CASE(time_runs_either_way_across_a_wrap), // before any other work moves the clock
        CASE(free_memory_follows_allocations),
        CASE(a_recent_driver_tells_what_others_hold),
        cmocka_unit_test(managed_memory_need_not_be_concurrent),
        CASE(one_allocation_has_a_limit),
        CASE(a_pool_gets_all_that_there_is),
        CASE(a_region_stays_within_32_bits),
        CASE(ordinary_memory_may_have_gaps),
        CASE(each_direction_has_a_copy_engine),
        CASE(a_stream_keeps_no_larger_slab_from_a_trim),
        CASE(the_application_may_append_to_a_stream),
        CASE(a_list_is_in_order_where_it_can_be),
        CASE(the_application_may_lend_its_context_and_list),
        cmocka_unit_test(a_foreign_context_is_refused),
        CASE(ocloc_compiles_even_under_a_sanitizer),
        CASE(spirv_and_binaries_run),
        CASE(bad_images_give_the_log),
        CASE(double_needs_fp64),
        CASE(bad_launches_are_refused),
        CASE(threads_share_a_function),
        cmocka_unit_test(events_are_reused_only_after_their_waiters),
        cmocka_unit_test(time_counts_the_wraps),
    };
    if (argc != 4)
        return 2;
    image_paths = argv + 1;
    found = discover(NULL);
    device = found.devices;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    inlayi_ze_close(&found);
    return failures;
}
