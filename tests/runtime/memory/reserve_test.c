// When a task that lacks room evicts a copy, and when it waits. The pool is in the CPU's memory.
#include <inlay/inlay.h>

#include "backends/cpu/backend.h"
#include "runtime/sched/reserve.h"
#include "tests/support/test.h"

enum { BYTES = 4096, FIT = 2 };

// Whether a task gets room in a full pool. No task that has been submitted needs what is there.
static bool evicts(bool planned, unsigned tasks_ahead, bool downloading) {
    inlay_discovery cpu;
    assert_ok(inlayi_cpu_backend().open(NULL, &(inlay_options){0}, &cpu));
    inlayi_gpu gpu = {.cache.pool = {.device = cpu.devices, .limit = (int64_t)FIT * BYTES}};
    inlayi_datum data[FIT + 1];
    inlayi_pool_plan(&gpu.cache.pool, planned ? gpu.cache.pool.limit : 0, false);
    gpu.reserved = tasks_ahead;
    gpu.cache.down.started = downloading;
    for (int i = 0; i <= FIT; i++) {
        data[i] = (inlayi_datum){
            .array = inlayi_array_of("", INLAY_FLOAT, BYTES / 4, 1, NULL, BYTES / 4)};
        inlayi_use use = {.datum = &data[i], .mode = INLAY_READ};
        inlayi_task task = {.node = {.use_count = 1, .uses = &use}};
        const inlay_status status = inlayi_reserve(&gpu, &task);
        assert_int_equal(status.code, use.copy || i < FIT ? INLAY_OK : INLAY_OUT_OF_MEMORY);
        if (use.copy)
            use.copy->version = data[i].array.version;
        inlayi_release_copies(&task);
    }
    const bool evicted = data[FIT].array.copies != NULL;
    assert_int_equal(gpu.cache.evictions, evicted);
    assert_int_equal(data[0].array.copies == NULL, evicted);
    inlayi_cache_close(&gpu.cache);
    inlayi_cpu_backend().close(&cpu);
    return evicted;
}

// A GEMM submits no further than the window, so its later products may need any copy.
static void a_planned_pool_waits_while_anything_may_free_room(void **state) {
    (void)state;
    assert_false(evicts(true, 1, false));
    assert_false(evicts(true, 0, true));
    assert_true(evicts(true, 0, false));
}

static void another_pool_evicts_what_no_task_needs(void **state) {
    (void)state;
    assert_true(evicts(false, 3, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_planned_pool_waits_while_anything_may_free_room),
        cmocka_unit_test(another_pool_evicts_what_no_task_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
