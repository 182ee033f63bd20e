// Opening a machine: options, made-up backends, and several ranks played by threads.
// Needs cmocka, -pthread, -ldl and -lm; no MPI and no driver.
#define _XOPEN_SOURCE 700
#define INLAY_IMPLEMENTATION // not all that the public headers declare is defined here

#include "runtime/discovery/machine.h"
#include "tests/runtime/os/environment.h"
#include "tests/support/test.h"

#include <pthread.h>

typedef enum fault { SOUND, REFUSES, NO_DEVICES, NO_OPS, NO_COPY } fault;

// A backend with a device for each letter of `uuids`. A capital is the application's current one.
typedef struct mock {
    const char *uuids;
    fault fault;
    bool confined;
    int opens, closes;
    inlay_device devices[4];
    inlay_device_ops ops;
} mock;

static inlay_status mock_open(void *user, const inlay_options *options, inlay_discovery *found) {
    (void)options;
    mock *self = user;
    self->opens++;
    inlayi_cpu_fill_ops(&self->ops);
    if (self->fault == NO_COPY)
        self->ops.copy = NULL;
    *found = (inlay_discovery){.devices = self->devices, .state = self};
    for (const char *uuid = self->uuids; *uuid && self->fault != NO_DEVICES; uuid++)
        self->devices[found->device_count++] = (inlay_device){
            .info = {.uuid = {(char)(*uuid | ' ')}, .numa_node = -1, .current = *uuid < 'a'},
            .ops = self->fault == NO_OPS ? NULL : &self->ops,
            .internal.confined = self->confined};
    return self->fault == REFUSES ? inlay_error(INLAY_NO_LIBRARY, "no mock driver") : inlay_ok();
}

static void mock_close(inlay_discovery *found) {
    ((mock *)found->state)->closes++;
}

static inlay_backend mock_backend(const char *name, mock *self) {
    return (inlay_backend){name, mock_open, mock_close, self};
}

static inlay_status open_alone(const char *variables, inlay_options options,
                               inlayi_machine *machine) {
    use_environment(variables);
    inlayi_transport transport = inlayi_one_rank();
    return inlayi_machine_open(&options, &transport, machine);
}

// Each GPU's letter and its sharers.
static void assert_gpus(const inlayi_machine *machine, const char *expected) {
    char gpus[64] = "";
    for (int i = 1; i < machine->device_count; i++)
        inlayi_append(gpus, sizeof gpus, "%s%d", machine->devices[i]->info.uuid,
                      machine->sharers[i]);
    assert_string_equal(gpus, expected);
}

static void defaults_list_every_backend(void **state) {
    (void)state;
    use_environment("INLAY_BACKENDS= INLAY_THREADS= INLAY_GPUS= INLAY_LOG= INLAY_DEVICE_MEMORY=");
    inlayi_transport transport = inlayi_one_rank();
    inlayi_machine machine = {0};
    assert_ok(inlayi_machine_open(NULL, &transport, &machine));
    const char *names[] = {"cpu", "cuda", "hip", "ze"};
    assert_int_equal(machine.backend_count, COUNT(names));
    for (int i = 0; i < COUNT(names); i++)
        assert_string_equal(machine.backends[i].name, names[i]);
    assert_string_equal(machine.devices[0]->info.backend, "cpu");
    assert_int_equal(machine.sharers[0], 1);
    assert_int_equal(machine.options.window, 4096);
    assert_string_equal(machine.options.blas, "auto");
    inlayi_cores cores = inlayi_thread_cores();
    assert_int_equal(machine.threads,
                     inlayi_min(inlayi_cores_count(&cores), inlayi_core_quota("")));
    inlayi_machine_close(&machine);
}

static void fields_come_before_the_environment(void **state) {
    (void)state;
    inlayi_machine machine = {0};
    assert_ok(open_alone("INLAY_THREADS=999 INLAY_DEVICE_MEMORY=3M INLAY_LOG=1 INLAY_BLAS=builtin",
                         (inlay_options){.backends = "cpu"}, &machine));
    assert_int_equal(machine.threads, 999);
    assert_int_equal(machine.options.device_memory, 3 << 20);
    assert_true(machine.options.log);
    assert_string_equal(machine.options.blas, "builtin");
    inlayi_machine_close(&machine);

    char backends[] = "cpu";
    assert_ok(open_alone("INLAY_THREADS=bad INLAY_DEVICE_MEMORY=3M INLAY_BACKENDS=bad",
                         (inlay_options){.backends = backends, .threads = 7, .device_memory = 5},
                         &machine));
    backends[0] = '\0';
    assert_string_equal(machine.options.backends, "cpu");
    assert_int_equal(machine.threads, 7);
    assert_int_equal(machine.options.device_memory, 5);
    inlayi_machine_close(&machine);

    assert_ok(open_alone("OMP_NUM_THREADS=1", (inlay_options){.backends = "cpu"}, &machine));
    assert_int_equal(machine.threads, 1);
    inlayi_machine_close(&machine);
}

static void bad_settings_are_named(void **state) {
    (void)state;
    const struct {
        const char *variables, *name, *allowed;
        inlay_options options;
    } cases[] = {
        {"INLAY_THREADS=0", "INLAY_THREADS", "1 to 1024", {0}},
        {"INLAY_THREADS=1025", "INLAY_THREADS", "1 to 1024", {0}},
        {"INLAY_THREADS=2x", "INLAY_THREADS is \"2x\"", "1 to 1024", {0}},
        {"INLAY_DEVICE_MEMORY=1.5G", "INLAY_DEVICE_MEMORY", "K, M or G", {0}},
        {"INLAY_DEVICE_MEMORY=0", "INLAY_DEVICE_MEMORY", "positive", {0}},
        {"INLAY_PLACEMENT=cpu", "INLAY_PLACEMENT", "auto or gpu", {0}},
        {"INLAY_LOG=yes", "INLAY_LOG", "0 or 1", {0}},
        {"INLAY_BACKENDS=cpu,cud", "INLAY_BACKENDS", "cpu, cuda, hip, ze", {0}},
        {"INLAY_BACKENDS=cpu,", "INLAY_BACKENDS", "cpu, cuda, hip, ze", {0}},
        {"INLAY_GPUS=0,0", "INLAY_GPUS", "different", {0}},
        {"INLAY_GPUS=0,", "INLAY_GPUS", "0,2", {0}},
        {"INLAY_GPUS=0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16", "INLAY_GPUS", "at most 16", {0}},
        {"INLAY_GPUS=0 INLAY_BACKENDS=cpu", "INLAY_GPUS", "found 0", {0}},
        {"", "threads is -1", "1 to 1024", {.threads = -1}},
        {"", "threads is 1025", "1 to 1024", {.threads = 1025}},
        {"", "max_threads", "positive", {.max_threads = -1}},
        {"", "max_gpus", "INLAY_NO_GPUS", {.max_gpus = -2}},
        {"", "device_memory", "positive", {.device_memory = -1}},
        {"", "window", "positive", {.window = -1}},
        {"", "driver_seconds", "positive", {.driver_seconds = -1}},
        {"", "placement", "INLAY_PLACE_GPU", {.placement = (inlay_placement)7}},
        {"", "extra_backend_count", "length", {.extra_backend_count = 1}},
        {"", "extra_backend_count", "length", {.extra_backend_count = -1}}};
    for (int i = 0; i < COUNT(cases); i++) {
        inlayi_machine machine = {.threads = -5};
        assert_fails(open_alone(cases[i].variables, cases[i].options, &machine), INLAY_INVALID,
                     cases[i].name, cases[i].allowed);
        assert_int_equal(machine.threads, -5);
    }
}

static void extra_backends_are_checked_before_any_opens(void **state) {
    (void)state;
    mock good = {.uuids = "a"};
    const struct {
        inlay_backend backend;
        const char *complaint;
    } cases[] = {{mock_backend(NULL, &good), "needs a name"},
                 {mock_backend("", &good), "needs a name"},
                 {mock_backend("a,b", &good), "needs a name"},
                 {mock_backend("cpu", &good), "already"},
                 {mock_backend("good", &good), "already"},
                 {{"other", NULL, mock_close, &good}, "no open"},
                 {{"other", mock_open, NULL, &good}, "no close"}};
    for (int i = 0; i < COUNT(cases); i++) {
        inlay_backend extra[] = {mock_backend("good", &good), cases[i].backend};
        inlay_options options = {.extra_backends = extra, .extra_backend_count = 2};
        inlayi_machine machine = {0};
        assert_fails(open_alone("", options, &machine), INLAY_INVALID, "extra_backends[1]",
                     cases[i].complaint);
    }
    assert_int_equal(good.opens, 0);
}

static void a_broken_backend_harms_nothing_unless_named(void **state) {
    (void)state;
    const struct {
        fault fault;
        inlay_code code;
        const char *reason;
    } cases[] = {{REFUSES, INLAY_NO_LIBRARY, "no mock driver"},
                 {NO_DEVICES, INLAY_NO_DEVICE, "no device"},
                 {NO_OPS, INLAY_INVALID, "`ops`"},
                 {NO_COPY, INLAY_INVALID, "`copy`"}};
    for (int i = 0; i < COUNT(cases); i++) {
        mock good = {.uuids = "ab"}, broken = {.uuids = "x", .fault = cases[i].fault};
        inlay_backend extra[] = {mock_backend("good", &good), mock_backend("broken", &broken)};
        inlay_options options = {.extra_backends = extra, .extra_backend_count = 2};
        inlayi_machine machine = {0};
        assert_ok(open_alone("", options, &machine));
        assert_fails(machine.backends[5].status, cases[i].code, cases[i].reason);
        assert_null(machine.backends[5].found.devices);
        assert_ptr_equal(machine.devices[machine.device_count - 1], &good.devices[1]);
        assert_string_equal(good.devices[1].info.backend, "good");
        assert_int_equal(good.devices[1].info.index, 1);
        inlayi_machine_close(&machine);

        assert_fails(open_alone("INLAY_BACKENDS=good,broken", options, &machine), cases[i].code,
                     "asks for broken", cases[i].reason);
        assert_int_equal(good.closes, 2);
        assert_int_equal(broken.closes, cases[i].fault == REFUSES ? 0 : 2);

        assert_ok(open_alone("INLAY_BACKENDS=good", options, &machine));
        assert_ok(machine.backends[0].status);
        assert_fails(machine.backends[5].status, INLAY_UNSUPPORTED, "left out of INLAY_BACKENDS");
        assert_int_equal(broken.opens, 2);
        inlayi_machine_close(&machine);
    }
}

static void a_broken_first_backend_fails_the_open(void **state) {
    (void)state;
    mock broken = {.uuids = "x", .fault = REFUSES};
    inlay_backend first = mock_backend("cpu", &broken);
    inlay_backend_info info = {0};
    assert_fails(inlayi_backends_open(&first, 1, &(inlay_options){0}, &info), INLAY_NO_LIBRARY,
                 "no mock driver");
}

static void a_rank_picks_by_setting_then_current_device_then_launcher(void **state) {
    (void)state;
    const char *second_of_two = "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2";
    const struct {
        const char *first, *variables, *gpus;
        int max_gpus;
        const char *chosen;
    } cases[] = {{"ab", "", NULL, 0, "a1b1c1d1"},
                 {"ab", "", NULL, 3, "a1b1c1"},
                 {"ab", "INLAY_GPUS=1", NULL, INLAY_NO_GPUS, ""},
                 {"aB", "INLAY_GPUS=3,0", NULL, 0, "d1a1"},
                 {"aB", "INLAY_GPUS=3,0", "2,1", 1, "c1"},
                 {"Ab", "", NULL, 0, "a1"},
                 {"aB", second_of_two, NULL, 0, "b1"},
                 {"Ab", second_of_two, NULL, 0, "b1d1"}, // as MPI_Init may leave every rank
                 {"Ab", second_of_two, "0", 0, "a1"},

                 {"ab", second_of_two, NULL, 0, "b1d1"},
                 {"ab", "MPI_LOCALRANKID=6 MPI_LOCALNRANKS=8", NULL, 0, "c1"}};
    for (int i = 0; i < COUNT(cases); i++) {
        mock one = {.uuids = cases[i].first}, two = {.uuids = "cd"};
        inlay_backend extra[] = {mock_backend("one", &one), mock_backend("two", &two)};
        inlay_options options = {.backends = "one,two",
                                 .gpus = cases[i].gpus,
                                 .max_gpus = cases[i].max_gpus,
                                 .extra_backends = extra,
                                 .extra_backend_count = 2};
        inlayi_machine machine = {0};
        assert_ok(open_alone(cases[i].variables, options, &machine));
        assert_gpus(&machine, cases[i].chosen);
        inlayi_machine_close(&machine);
    }
}

static void gpus_are_told_apart_by_uuid_then_pci_address(void **state) {
    (void)state;
    const inlay_device_info infos[] = {{.backend = "x", .uuid = "1", .pci_address = "0000:3b:00.0"},
                                       {.backend = "x", .uuid = "2", .pci_address = "0000:3b:00.0"},
                                       {.backend = "x", .pci_address = "0000:3c:00.0"},
                                       {.backend = "x", .pci_address = "0000:3d:00.0"},
                                       {.backend = "x"},
                                       {.backend = "x", .index = 1},
                                       {.backend = "y"}};
    for (int i = 0; i < COUNT(infos); i++) {
        for (int j = 0; j < i; j++)
            assert_int_not_equal(inlay_device_identity(&infos[i]),
                                 inlay_device_identity(&infos[j]));
        inlay_device_info renumbered = infos[i];
        renumbered.index += 5;
        assert_int_equal(inlay_device_identity(&renumbered) == inlay_device_identity(&infos[i]),
                         i < 4);
    }
}

enum { RANKS = 3 };

typedef struct rank {
    mock gpus;
    inlay_options options;
    inlayi_transport transport;
    inlayi_machine machine;
    inlay_status status;
    int collectives;
    const void *offer;
    struct rank *all;
    pthread_barrier_t *barrier;
} rank;

static inlay_status gather(void *state, const void *mine, int bytes, void *all) {
    rank *self = state;
    self->collectives++;
    self->offer = mine;
    pthread_barrier_wait(self->barrier);
    for (size_t i = 0; i < RANKS; i++)
        memcpy((char *)all + i * (size_t)bytes, self->all[i].offer, (size_t)bytes);
    pthread_barrier_wait(self->barrier);
    return inlay_ok();
}

// Agreeing needs only the minimum of three numbers, and the broadcast of a status.
static inlay_status reduce(void *state, inlayi_reduction reduction, void *values, int count) {
    int64_t all[RANKS][3], *least = values;
    if (reduction != INLAYI_MIN_INT64 || count != COUNT(all[0]))
        return inlay_error(INLAY_UNSUPPORTED, "an unexpected reduction");
    gather(state, values, sizeof all[0], all);
    for (int i = 0; i < RANKS; i++)
        for (int j = 0; j < count; j++)
            least[j] = inlayi_min(least[j], all[i][j]);
    return inlay_ok();
}

static inlay_status broadcast(void *state, void *data, int bytes, int root) {
    inlay_status all[RANKS];
    if (bytes != sizeof all[0])
        return inlay_error(INLAY_UNSUPPORTED, "an unexpected broadcast");
    gather(state, data, bytes, all);
    memcpy(data, &all[root], sizeof all[0]);
    return inlay_ok();
}

static void *open_rank(void *argument) {
    rank *self = argument;
    inlay_backend backend = mock_backend("mock", &self->gpus);
    self->options.backends = "mock";
    self->options.extra_backends = &backend;
    self->options.extra_backend_count = 1;
    self->status = inlayi_machine_open(&self->options, &self->transport, &self->machine);
    return NULL;
}

static void open_together(rank ranks[RANKS]) {
    static const inlayi_transport_ops ops = {
        .reduce = reduce, .broadcast = broadcast, .node_gather = gather};
    pthread_barrier_t barrier;
    pthread_t threads[RANKS];
    use_environment("");
    pthread_barrier_init(&barrier, NULL, RANKS);
    alarm(60); // ranks that disagree about the collectives would wait for ever
    for (int i = 0; i < RANKS; i++) {
        ranks[i].all = ranks;
        ranks[i].barrier = &barrier;
        ranks[i].transport = (inlayi_transport){.ops = &ops,
                                                .state = &ranks[i],
                                                .rank = i,
                                                .size = RANKS,
                                                .node_rank = i,
                                                .node_size = RANKS};
        assert_int_equal(pthread_create(&threads[i], NULL, open_rank, &ranks[i]), 0);
    }
    for (int i = 0; i < RANKS; i++) {
        pthread_join(threads[i], NULL);
        ranks[i].barrier = NULL;
    }
    alarm(0);
    pthread_barrier_destroy(&barrier);
    for (int i = 1; i < RANKS; i++)
        assert_int_equal(ranks[i].collectives, ranks[0].collectives);
}

static void ranks_share_the_node(void **state) {
    (void)state;
    const struct {
        const char *seen[RANKS], *chosen[RANKS];
    } cases[] = {{{"ab", "ab", "ab"}, {"a2", "b1", "a2"}},
                 {{"a", "b", "a"}, {"a2", "b1", "a2"}},
                 {{"abcd", "abcd", "Abcd"}, {"b1d1", "c1", "a1"}},
                 {{"Abc", "Abc", "Abc"}, {"a1", "b1", "c1"}}, // as MPI_Init may leave them
                 {{"Abc", "Abc", "aBc"}, {"a2", "a2", "b1"}},
                 {{"Abc", "Bca", "Cab"}, {"a1", "b1", "c1"}},
                 {{"Ab", "Cd", "Cd"}, {"a1", "c2", "c2"}}};
    inlayi_cores cores = inlayi_thread_cores();
    int64_t usable = inlayi_min(inlayi_cores_count(&cores), inlayi_core_quota(""));
    for (int i = 0; i < COUNT(cases); i++) {
        rank ranks[RANKS] = {0};
        for (int r = 0; r < RANKS; r++)
            ranks[r].gpus.uuids = cases[i].seen[r];
        open_together(ranks);
        for (int r = 0; r < RANKS; r++) {
            assert_ok(ranks[r].status);
            assert_gpus(&ranks[r].machine, cases[i].chosen[r]);
            assert_int_equal(ranks[r].machine.sharers[0], RANKS);
            assert_int_equal(ranks[r].machine.threads, inlayi_max(usable / RANKS, 1));
            inlayi_machine_close(&ranks[r].machine);
        }
    }
}

static void gpus_are_isolated_if_a_cgroup_keeps_ranks_from_each_others(void **state) {
    (void)state;
    const struct {
        const char *seen[RANKS];
        bool first_is_confined, isolated;
    } cases[] = {{{"a", "b", "c"}, true, true},
                 {{"a", "ab", "ab"}, true, true},
                 {{"a", "b", "c"}, false, false},
                 {{"ab", "ba", "aB"}, true, false}};
    for (int i = 0; i < COUNT(cases); i++) {
        rank ranks[RANKS] = {{.gpus.confined = cases[i].first_is_confined}};
        for (int r = 0; r < RANKS; r++)
            ranks[r].gpus.uuids = cases[i].seen[r];
        open_together(ranks);
        for (int r = 0; r < RANKS; r++) {
            assert_ok(ranks[r].status);
            assert_int_equal(ranks[r].machine.gpus_are_isolated, cases[i].isolated);
            inlayi_machine_close(&ranks[r].machine);
        }
    }
}

static void a_failure_on_one_rank_is_a_failure_on_all(void **state) {
    (void)state;
    const struct {
        inlay_options options;
        fault fault;
        inlay_code code;
        const char *reason;
    } cases[] = {{{.window = -1}, SOUND, INLAY_INVALID, "window"},
                 {{0}, REFUSES, INLAY_NO_LIBRARY, "no mock driver"},
                 {{.gpus = "1"}, SOUND, INLAY_INVALID, "names GPU 1"}};
    for (int i = 0; i < COUNT(cases); i++) {
        rank ranks[RANKS] = {
            {.gpus.uuids = "a"},
            {.gpus = {.uuids = "a", .fault = cases[i].fault}, .options = cases[i].options},
            {.gpus.uuids = "a"}};
        open_together(ranks);
        for (int r = 0; r < RANKS; r++) {
            const mock *gpus = &ranks[r].gpus;
            assert_fails(ranks[r].status, cases[i].code, "rank 1: ", cases[i].reason);
            assert_int_equal(gpus->closes, gpus->fault == REFUSES ? 0 : gpus->opens);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_list_every_backend),
        cmocka_unit_test(fields_come_before_the_environment),
        cmocka_unit_test(bad_settings_are_named),
        cmocka_unit_test(extra_backends_are_checked_before_any_opens),
        cmocka_unit_test(a_broken_backend_harms_nothing_unless_named),
        cmocka_unit_test(a_broken_first_backend_fails_the_open),
        cmocka_unit_test(a_rank_picks_by_setting_then_current_device_then_launcher),
        cmocka_unit_test(gpus_are_told_apart_by_uuid_then_pci_address),
        cmocka_unit_test(ranks_share_the_node),
        cmocka_unit_test(gpus_are_isolated_if_a_cgroup_keeps_ranks_from_each_others),
        cmocka_unit_test(a_failure_on_one_rank_is_a_failure_on_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
