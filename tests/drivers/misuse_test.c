// The simulated driver catches what it claims to. Each case misuses it in a child process. Runs
// under `tests/drivers/simulate cuda --devices 2`, and needs no CUDA header.
#define _DEFAULT_SOURCE

#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "backends/cuda/backend.h"
#include "tests/drivers/probe.h"
#include "tests/support/test.h"

enum { SIZE = 1024 };

// In the child only.
static inlay_discovery found;
static inlay_device *gpu;
static const inlayi_cuda_api *cuda;
static inlay_stream first, second;
static inlay_event event;
static char *memory, *pinned;

// cmocka's assertions would carry on with the next case inside the child.
static void must(bool condition) {
    if (!condition)
        _exit(EXIT_FAILURE);
}

static void ok(inlay_status status) {
    must(status.code == INLAY_OK);
}

static void start(void) {
    void *address = NULL;
    ok(inlayi_cuda_backend().open(NULL, NULL, &found));
    must(found.device_count == 2 && sim_probe_of(found.library));
    gpu = found.devices;
    cuda = inlayi_cuda_api_of(gpu);
    ok(inlay_stream_create(gpu, &first));
    ok(inlay_stream_create(gpu, &second));
    ok(inlay_event_create(gpu, &event));
    ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, SIZE, &address));
    memory = address;
    ok(inlay_allocate(gpu, INLAY_MEMORY_PINNED, SIZE, &address));
    pinned = memset(address, 0, SIZE);
}

static void finish(void) {
    ok(inlay_stream_destroy(first));
    ok(inlay_stream_destroy(second));
    ok(inlay_event_destroy(event));
    ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, memory));
    ok(inlay_free(gpu, INLAY_MEMORY_PINNED, pinned));
    inlayi_cuda_backend().close(&found);
}

static void copy(inlay_stream stream, void *to, const void *from, int64_t bytes) {
    ok(inlay_copy(stream, &(inlay_copy_desc){to, from, bytes, 1, 0, 0}));
}

static void multiply(const void *a, void *c, int64_t ldc) {
    ok(inlay_device_gemm(first, &(inlay_product){.type = INLAY_FLOAT,
                                                 .m = 2,
                                                 .n = 2,
                                                 .k = 2,
                                                 .alpha = {1, 0},
                                                 .a = a,
                                                 .b = a,
                                                 .c = c,
                                                 .lda = 2,
                                                 .ldb = 2,
                                                 .ldc = ldc}));
}

// Proper uses, which show how late the work is done.

static void fresh_memory_is_nan(void) {
    copy(first, pinned, memory, SIZE);
    ok(inlay_stream_wait(first));
    must(isnan(((float *)pinned)[0]) && isnan(((double *)pinned)[SIZE / 8 - 1]));
}

static void buffers_are_touched_at_the_last_moment(void) {
    copy(first, memory, pinned, 1);
    copy(first, pinned + 1, memory, 1);
    ok(inlay_stream_wait(second));
    pinned[0] = 7;
    must(pinned[1] == 0);
    ok(inlay_stream_wait(first));
    must(pinned[1] == 7);
}

static void polling_runs_only_what_the_event_needs(void) {
    copy(first, pinned, memory, 1);
    ok(inlay_event_record(event, first));
    copy(first, pinned + 1, memory, 1);
    ok(inlay_stream_after(second, event));
    ok(inlay_event_record(event, second));
    int polls = 0;
    for (bool complete = false; !complete; polls++) {
        must(pinned[0] == 0 && polls < 5);
        ok(inlay_event_test(event, &complete));
    }
    must(polls > 1 && pinned[0] != 0 && pinned[1] == 0);
}

static void interleaved_tiles_do_not_race(void) {
    ok(inlay_copy(first, &(inlay_copy_desc){memory, pinned, 8, 10, 16, 8}));
    ok(inlay_copy(second, &(inlay_copy_desc){memory + 8, pinned, 8, 10, 16, 8}));
}

static void memory_is_limited_and_counted(void) {
    void *more = NULL;
    int64_t available = 0;
    ok(inlay_available(gpu, &available));
    must(available == gpu->info.memory - SIZE);
    must(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, available + 1, &more).code ==
         INLAY_OUT_OF_MEMORY);
    ok(inlay_allocate(gpu, INLAY_MEMORY_MANAGED, 10, &more));
    ok(inlay_free(gpu, INLAY_MEMORY_MANAGED, more));
    ok(inlayi_cuda_enter(gpu, &(int){0}));
    int (*synchronise)(void) = NULL;
    *(void **)&synchronise = dlsym(dlopen(found.library, RTLD_NOW), "cuCtxSynchronize");
    must(synchronise && synchronise() == 0);
    ok(inlayi_cuda_leave(gpu, 0));
    sim_counters counters = sim_probe_of(found.library)->counters(0);
    must(counters.memory == SIZE && counters.peak_memory == SIZE + 10);
    must(counters.allocations == 3 && counters.frees == 1 && counters.synchronisations == 1);
}

// Misuses.

static void host_reads_device_memory(void) {
    must(*(volatile char *)memory);
}

static void host_reads_freed_pinned_memory(void) {
    ok(inlay_free(gpu, INLAY_MEMORY_PINNED, pinned));
    must(*(volatile char *)pinned);
}

static void no_context(void) {
    inlayi_twin_driver_of(gpu)->api.stream_wait.call(inlay_stream_native(first));
}

static void wrong_context(void) {
    first.device = &found.devices[1];
    ok(inlay_stream_wait(first));
}

static void memory_of_another_device(void) {
    ok(inlay_stream_create(&found.devices[1], &second));
    copy(second, memory, pinned, 1);
}

static void copy_past_the_end(void) {
    copy(first, memory + 1, pinned, SIZE);
}

static void copy_before_the_start(void) {
    copy(first, memory, pinned - 1, 8);
}

static void gemm_past_the_end(void) {
    multiply(memory, memory + 16, SIZE / 4);
}

static void gemm_on_ordinary_memory(void) {
    multiply((float[4]){0}, memory, 2);
}

static void gemm_in_place(void) {
    multiply(memory, memory, 2);
}

static void free_of_a_target(void) {
    copy(first, memory + 100, pinned, 1);
    ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, memory));
}

static void free_of_a_source(void) {
    copy(first, memory, pinned, 1);
    ok(inlay_free(gpu, INLAY_MEMORY_PINNED, pinned));
}

static void free_twice(void) {
    ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, memory));
}

static void free_as_another_kind(void) {
    ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, pinned));
}

static void use_after_free(void) {
    ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, memory));
    copy(first, memory, pinned, 1);
}

static void destroyed_event(void) {
    ok(inlay_event_destroy(event));
    ok(inlay_event_wait(event));
}

static void read_races_with_write(void) {
    ok(inlay_event_record(event, first)); // too early to order anything
    ok(inlay_copy(first, &(inlay_copy_desc){memory, pinned, 8, 10, 16, 8}));
    ok(inlay_stream_after(second, event));
    copy(second, pinned + 512, memory + 40, 9);
}

static void write_races_with_read(void) {
    multiply(memory, memory + 16, 2);
    copy(second, memory, pinned, 1);
}

static void too_much_managed_memory(void) {
    void *address = NULL;
    ok(inlayi_cuda_enter(gpu, &(int){0}));
    inlayi_twin_driver_of(gpu)->api.allocate_managed.call(&address, (size_t)gpu->info.memory,
                                                          INLAYI_TWIN_ATTACH_GLOBAL);
}

static void leak_of_memory(void) {
    memory = NULL;
}

static void leak_of_a_stream(void) {
    first.device = NULL;
}

static void leak_of_an_event(void) {
    event.device = NULL;
}

static void leak_of_a_context(void) {
    inlayi_cu_context context = NULL;
    cuda->retain.call(&context, 1);
}

typedef struct scenario {
    const char *name;
    void (*act)(void);
    int status;            // as a shell would give it
    const char *complaint; // on stderr
} scenario;

static void run_in_child(void **state) {
    const scenario *s = *state;
    char output[1024] = "";
    int ends[2], status = 0;
    assert_int_equal(pipe(ends), 0);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGSEGV, SIG_DFL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        dup2(ends[1], STDERR_FILENO);
        start();
        s->act();
        finish();
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    assert_true(read(ends[0], output, sizeof output - 1) >= 0);
    close(ends[0]);
    assert_int_equal(waitpid(child, &status, 0), child);
    status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    if (status != s->status || !strstr(output, s->complaint))
        fail_msg("expected status %d and \"%s\", not %d and \"%s\"", s->status, s->complaint,
                 status, output);
}

// clang-format off
#define PASSES(act) {#act, act, EXIT_SUCCESS, ""}
#define FAULTS(act) {#act, act, 128 + SIGSEGV, ""}
#define CAUGHT(act, complaint) {#act, act, SIM_MISUSE_STATUS, complaint}
// clang-format on

int main(void) {
    static scenario scenarios[] = {
        PASSES(fresh_memory_is_nan),
        PASSES(buffers_are_touched_at_the_last_moment),
        PASSES(polling_runs_only_what_the_event_needs),
        PASSES(interleaved_tiles_do_not_race),
        PASSES(memory_is_limited_and_counted),
        FAULTS(host_reads_device_memory),
        FAULTS(host_reads_freed_pinned_memory),
        CAUGHT(no_context, "cuStreamSynchronize: no context"),
        CAUGHT(wrong_context, "cuStreamSynchronize: wrong context"),
        CAUGHT(memory_of_another_device, "belongs to device 0, not 1"),
        CAUGHT(copy_past_the_end, "out of bounds: bytes 1 to 1025"),
        CAUGHT(copy_before_the_start, "out of bounds: bytes -1 to 7"),
        CAUGHT(gemm_past_the_end, "cublasSgemm_v2: out of bounds"),
        CAUGHT(gemm_on_ordinary_memory, "cannot reach"),
        CAUGHT(gemm_in_place, "C overlaps"),
        CAUGHT(free_of_a_target, "still in use"),
        CAUGHT(free_of_a_source, "still in use"),
        CAUGHT(free_twice, "already freed"),
        CAUGHT(free_as_another_kind, "another kind"),
        CAUGHT(use_after_free, "after it was freed"),
        CAUGHT(destroyed_event, "not a live event"),
        CAUGHT(read_races_with_write, "race: this reads"),
        CAUGHT(write_races_with_read, "race: this writes"),
        CAUGHT(too_much_managed_memory, "can hang"),
        CAUGHT(leak_of_memory, "leak: device 0 still has allocations: 1"),
        CAUGHT(leak_of_a_stream, "leak: device 0 still has streams: 1"),
        CAUGHT(leak_of_an_event, "leak: device 0 still has events: 1"),
        CAUGHT(leak_of_a_context, "at exit: leak: the context of device 1"),
    };
    struct CMUnitTest tests[COUNT(scenarios)];
    for (int i = 0; i < COUNT(scenarios); i++)
        tests[i] = (struct CMUnitTest){scenarios[i].name, run_in_child, NULL, NULL, &scenarios[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
