// GPU-aware MPI, played by PMPI shims that report support and reach the simulated driver's
// memory. Run on 2 ranks, with --gpus.
// With AS_MPICH the shim has MPICH's queries, and otherwise Open MPI's.
#define _POSIX_C_SOURCE 200809L
#include "tests/support/fixture.h"
#include "tests/support/gpu_aware_mpi.h"

#include <mpi.h>

enum { LENGTH = 3000, BYTES = LENGTH * sizeof(double), ROUNDS = 6 };

static struct {
    const char *answers; // the query that says yes, or another word if the library is aware
    const char *version; // in place of the library's own
    bool pipelines;      // as MPICH 4.3 may: data from a GPU is probed as 0 bytes
    const sim_probe *driver;

} shim;

#ifdef AS_MPICH
// As in MPICH 3.4, a query by name aborts.
#define QUERY(name)                                                                                \
    int name(void) {                                                                               \
        abort();                                                                                   \
    }

int MPIX_GPU_query_support(int type, int *yes) {
    static const char *const types[] = {"MPIX_Query_cuda_support", "MPIX_Query_ze_support",
                                        "MPIX_Query_hip_support", "MPIX_Query_rocm_support"};
    *yes = strcmp(shim.answers, types[type]) == 0 ||
           (type == 2 && strcmp(shim.answers, types[3]) == 0);
    return MPI_SUCCESS;
}
#else
#define QUERY(name)                                                                                \
    int name(void) {                                                                               \
        return strcmp(shim.answers, #name) == 0;                                                   \
    }
#endif
QUERY(MPIX_Query_cuda_support)
QUERY(MPIX_Query_rocm_support)
QUERY(MPIX_Query_hip_support)
QUERY(MPIX_Query_ze_support)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// In these tests only data is as long as this.
int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count) {
    int code = PMPI_Get_count(status, type, count);
    *count = shim.pipelines && *count == BYTES ? 0 : *count;
    return code;
}

int MPI_Get_library_version(char *version, int *length) {
    if (!shim.version)
        return PMPI_Get_library_version(version, length);
    *length = snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "%s", shim.version);
    return MPI_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// One of the two by which the backend's MPIs report it.
static const char *query(int which) {
    static const char *const hip[] = {"MPIX_Query_rocm_support", "MPIX_Query_hip_support"};
    return strcmp(gpu_backend(), "hip") == 0  ? hip[which]
           : strcmp(gpu_backend(), "ze") == 0 ? "MPIX_Query_ze_support"
                                              : "MPIX_Query_cuda_support";
}

static inlay_context *open_with(const char *answers, inlay_options options) {
    shim.answers = answers;
    gpu_aware_mpi.sent = gpu_aware_mpi.received = 0;
    options.placement = INLAY_PLACE_GPU;
    inlay_context *context = open_gpu(options);
    for (int i = 0; !shim.driver && i < inlay_backend_count(context); i++)
        shim.driver = sim_probe_of(inlay_backend_at(context, i)->found.library);
    assert_non_null(shim.driver);
    gpu_aware_mpi.driver = answers[0] ? shim.driver : NULL;
    return context;
}

// The statistics agree with what the shim saw.
static void assert_direct(inlay_context *context, int64_t sent, int64_t received) {
    assert_int_equal(gpu_aware_mpi.sent, sent);
    assert_int_equal(gpu_aware_mpi.received, received);
    assert_int_equal(device_statistics_of(context, 1).bytes_sent_directly, sent);
    assert_int_equal(device_statistics_of(context, 1).bytes_received_directly, received);
}

static void move(inlay_device *gpu, void *to, int64_t to_ld, const void *from, int64_t from_ld) {
    inlay_stream stream;
    assert_ok(inlay_stream_create(gpu, &stream));
    assert_ok(
        inlay_copy(stream, &(inlay_copy_desc){to, from, BYTES / 2, 2, to_ld * 8, from_ld * 8}));
    assert_ok(inlay_stream_destroy(stream));
}

// Rank 0 sends an array that it keeps on its GPU, which rank 1 receives in its own, and copies
// there.
static void pass_resident(inlay_context *context, int64_t ld) {
    static double x[LENGTH], y[LENGTH];
    inlay_device *gpu = inlay_device_at(context, 1);
    inlay_data kept, copied;
    inlay_data_desc desc = {"kept", NULL, INLAY_DOUBLE,  LENGTH / 2,
                            2,      ld,   .local = true, .device = gpu};
    for (int i = 0; i < LENGTH; i++)
        x[i] = y[i] = world_rank() == 0 ? i : -1;
    assert_ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, ld * 16, &desc.address));
    move(gpu, desc.address, ld, x, LENGTH / 2);
    assert_ok(inlay_register(context, &desc, &kept));
    assert_ok(inlay_register(
        context, &(inlay_data_desc){"y", y, INLAY_DOUBLE, LENGTH / 2, 2, .local = true}, &copied));

    inlay_message message = {.peer = 1 - world_rank(), .data = kept};
    assert_ok((world_rank() ? inlay_receive : inlay_send)(context, &message, NULL));
    submit(context, define(context, "copy", gpu_backend(), copy_over),
           USES({kept, INLAY_READ}, {copied, INLAY_WRITE}), LOCALLY);
    assert_ok(inlay_wait(context));
    move(gpu, x, LENGTH / 2, desc.address, ld);
    for (int i = 0; i < LENGTH; i++) {
        assert_equal(x[i], i);
        assert_equal(y[i], i);
    }
    assert_ok(inlay_unregister(context, kept));
    assert_ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, desc.address));
}

TEST(an_array_that_lives_on_a_gpu_travels_directly_if_its_columns_adjoin) {
    for (int which = 0; which < 2; which++)
        for (int gap = 0; gap < 2; gap++) {
            inlay_context *context = open_with(query(which), (inlay_options){0});
            assert_true(device_statistics_of(context, 1).mpi_reaches);
            pass_resident(context, LENGTH / 2 + gap);
            assert_direct(context, !gap && !world_rank() ? BYTES : 0,
                          !gap && world_rank() ? BYTES : 0);
            assert_int_equal(gpu_statistics_of(context).bytes_to_device,
                             gap && world_rank() ? BYTES : 0);
            assert_ok(inlay_close(context));
        }
}

TEST(it_is_staged_if_mpi_does_not_report_this_vendor_or_the_switch_is_off) {
    const char *other =
        strcmp(gpu_backend(), "ze") ? "MPIX_Query_ze_support" : "MPIX_Query_cuda_support";
    for (int reason = 0; reason < 4; reason++) {
        assert_int_equal(setenv("INLAY_GPU_AWARE_MPI",
                                reason == 3   ? "0"
                                : reason == 2 ? "1"
                                              : "",
                                1),
                         0);
        inlay_context *context = open_with(reason == 0   ? ""
                                           : reason == 1 ? other
                                                         : query(0),
                                           (inlay_options){.no_gpu_aware_mpi = reason == 2});
        assert_false(device_statistics_of(context, 1).mpi_reaches);
        pass_resident(context, LENGTH / 2);
        assert_direct(context, 0, 0);
        assert_ok(inlay_close(context));
    }
    unsetenv("INLAY_GPU_AWARE_MPI");
}

// Passes an array, and checks which way it went.
static void assert_goes_directly(const char *answers, inlay_options options, bool direct) {
    inlay_context *context = open_with(answers, options);
    pass_resident(context, LENGTH / 2);
    assert_direct(context, direct && !world_rank() ? BYTES : 0, direct && world_rank() ? BYTES : 0);
    assert_ok(inlay_close(context));
}

TEST(the_switch_overrules_a_library_that_does_not_report_what_it_can_do) {
    assert_goes_directly("silent", (inlay_options){0}, false);
    assert_goes_directly("silent", (inlay_options){.force_gpu_aware_mpi = true}, true);
    setenv("INLAY_GPU_AWARE_MPI", "1", 1);
    assert_goes_directly("silent", (inlay_options){0}, true);
    unsetenv("INLAY_GPU_AWARE_MPI");
}

TEST(data_that_is_probed_as_empty_arrives) {
    shim.pipelines = true;
    assert_goes_directly(query(0), (inlay_options){0}, true);
    shim.pipelines = false;
}

#ifdef AS_MPICH
TEST(it_is_staged_where_the_librarys_yes_cannot_be_trusted) {
    setenv("MPIR_CVAR_CH4_OFI_ENABLE_GPU_PIPELINE", "1", 1);
    assert_goes_directly(query(0), (inlay_options){0}, false);
    setenv("MPIR_CVAR_CH4_OFI_ENABLE_GPU_PIPELINE", "0", 1);
    assert_goes_directly(query(0), (inlay_options){0}, true);
}
#else
// The two libraries are empty, and have only UCX's names.
TEST(it_is_staged_where_the_librarys_yes_cannot_be_trusted) {
    const bool cuda = strcmp(gpu_backend(), "cuda") == 0;
    const struct {
        const char *transports;
        bool direct;
    } cases[] = {{"", true},       {"all", true},    {"rc,cuda_copy", true},
                 {"rc,sm", false}, {"^cuda", false}, {"^cuda_ipc", true}};
    void *ucx = dlopen("tests/runtime/comm/libucp.so.0", RTLD_NOW);
    assert_non_null(ucx);
    shim.version = "Open MPI v5.0.3, package: ...";
    assert_goes_directly(query(0), (inlay_options){0}, true);
    shim.version = "Open MPI v4.1.4, package: ...";
    assert_goes_directly(query(0), (inlay_options){0}, !cuda);
    void *module = dlopen("tests/runtime/comm/libuct_cuda.so.0", RTLD_NOW);
    assert_non_null(module);
    for (int i = 0; cuda && i < COUNT(cases); i++) {
        setenv("UCX_TLS", cases[i].transports, 1);
        assert_goes_directly(query(0), (inlay_options){0}, cases[i].direct);
    }
    unsetenv("UCX_TLS");
    shim.version = NULL;
    dlclose(module);
    dlclose(ucx);
}
#endif

// Two host arrays are copied into each other, on each rank's GPU in turn. The last rank's is lost
// after so many calls. The ranks submit in turn, so that all is in flight before anything ends.
static inlay_status ping_pong(inlay_context *context, int64_t calls) {
    static double x[2][LENGTH];
    inlay_data data[2];
    inlay_class copy = define(context, "copy", NULL, copy_over);
    for (int i = 0; i < 2 * LENGTH; i++)
        x[i / LENGTH][i % LENGTH] = i < LENGTH ? i : -1;
    for (int rank = 0; rank < 2; rank++)
        data[rank] = shared_vector(context, "x", x[rank], LENGTH, rank);
    if (world_rank() == 1)
        shim.driver->lose_after(0, calls);
    for (int turn = 1; turn >= 0; turn--) {
        for (int i = 0; world_rank() == turn && i < 2 * ROUNDS; i++)
            submit(context, copy, USES({data[i % 2], INLAY_READ}, {data[1 - i % 2], INLAY_WRITE}));
        sum_over_ranks(0);
    }
    inlay_status status = agreed(inlay_wait(context));
    for (int i = 0; i < LENGTH && status.code == INLAY_OK; i++)
        assert_equal(x[world_rank()][i], i);
    return status;
}

// The first message leaves from the host. Data lands on the GPU if its reader has been submitted.
TEST(without_recovery_the_copies_of_host_arrays_travel_directly_too) {
    for (int64_t room = 2; room <= 8; room += 6) {
        inlay_context *context = open_with(
            query(0), (inlay_options){.no_recovery = true, .device_memory = room * (BYTES + 256)});
        assert_ok(ping_pong(context, INT64_MAX));
        assert_int_equal(gpu_statistics_of(context).tasks, ROUNDS);
        assert_direct(context, (ROUNDS - (world_rank() == 0)) * (int64_t)BYTES,
                      gpu_aware_mpi.received);
        assert_int_equal(gpu_statistics_of(context).bytes_from_device, BYTES);
        assert_int_equal(gpu_statistics_of(context).bytes_to_device + gpu_aware_mpi.received,
                         ROUNDS * BYTES);
        assert_true(room == 2 || gpu_aware_mpi.received > 0);
        assert_ok(inlay_close(context));
    }
}

TEST(a_loss_gives_the_result_with_recovery_and_never_a_wrong_one_without) {
    int64_t losses = 0, errors = 0;
    for (int calls = 0; calls < 60; calls += 3) {
        bool recovers = calls % 2;
        inlay_context *context = open_with(query(0), (inlay_options){.no_recovery = !recovers});
        inlay_status status = ping_pong(context, calls);
        if (recovers || status.code == INLAY_OK)
            assert_ok(status);
        else
            assert_fails(status, INLAY_DEVICE_LOST, "rank 1");
        if (recovers)
            assert_direct(context, 0, 0);
        losses += sum_over_ranks(recovers && gpu_statistics_of(context).lost);
        errors += status.code != INLAY_OK;
        assert_ok(inlay_close(context));
        shim.driver->lose_after(0, INT64_MAX);
    }
    assert_true(losses > 3 && errors > 3);
}

// As if MPI_TAG_UB were 6 and a count could not pass 1000: each datum goes in 24 parts.
TEST(data_on_gpus_arrives_whole_within_the_limits_of_mpi) {
    for (int direct = 0; direct < 2; direct++) {
        inlay_context *context = NULL;
        shim.answers = direct ? query(0) : "";
        gpu_aware_mpi.driver = direct ? shim.driver : NULL;
        gpu_aware_mpi.sent = gpu_aware_mpi.received = 0;
        assert_int_equal(setenv("INLAY_PLACEMENT", "gpu", 1), 0);
        assert_ok(world_open_within(6, 1000, &context));
        pass_resident(context, LENGTH / 2);
        assert_direct(context, direct && !world_rank() ? BYTES : 0,
                      direct && world_rank() ? BYTES : 0);
        assert_ok(ping_pong(context, INT64_MAX));
        assert_int_equal(gpu_statistics_of(context).tasks, 1 + ROUNDS);
        assert_true(statistics_of(context).peak_in_flight > ROUNDS);
        assert_ok(inlay_close(context));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_that_lives_on_a_gpu_travels_directly_if_its_columns_adjoin),
        cmocka_unit_test(it_is_staged_if_mpi_does_not_report_this_vendor_or_the_switch_is_off),
        cmocka_unit_test(the_switch_overrules_a_library_that_does_not_report_what_it_can_do),
        cmocka_unit_test(data_that_is_probed_as_empty_arrives),
        cmocka_unit_test(it_is_staged_where_the_librarys_yes_cannot_be_trusted),
        cmocka_unit_test(without_recovery_the_copies_of_host_arrays_travel_directly_too),
        cmocka_unit_test(a_loss_gives_the_result_with_recovery_and_never_a_wrong_one_without),
        cmocka_unit_test(data_on_gpus_arrives_whole_within_the_limits_of_mpi),
    };
#ifdef AS_MPICH
    const int count = 5; // the rest do not depend on the queries
#else
    const int count = COUNT(tests);
#endif
    setenv("INLAY_SIM_FILL_PINNED", "0", 1);
    return run_runtime_tests(argc, argv, tests, count);
}
