// Calls, settings and devices.
#include <fenv.h>
#include <pthread.h>
#include <unistd.h>

#include "runtime/os/base.h"
#include "tests/drivers/core/core.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *current_call;
static pid_t owner; // the process that started the driver; 0 until then
static uint64_t random_state;
static sim_device devices[SIM_MAX_DEVICES];
static int device_count;

static int64_t calls_made, failing_call;
static int failing_code;

static void lose(sim_device *device) {
    device->lost = true;
    sim_abandon_all(device);
}

// The calls that giving something back takes: choosing the device, waiting, and freeing.
static bool serves_to_free(const char *name) {
    static const char *const words[] = {"Push", "Pop",     "SetDevice", "Synchronize", "estroy",
                                        "Free", "Release", "Unload",    "Unregister"};
    for (int i = 0; i < INLAYI_LENGTH(words); i++)
        if (strstr(name, words[i]))
            return true;
    return strcmp(name, "hipGetDevice") == 0;
}

int sim_call_begin(const char *name) {
    pthread_mutex_lock(&lock);
    current_call = name;
    if (strcmp(name, "sim_probe") != 0 && ++calls_made == failing_call) {
        if (device_count == 0 || !serves_to_free(name))
            return failing_code;
        lose(&devices[0]);
    }
    static const char *failure;
    if (!failure)
        failure = getenv("INLAY_SIM_FAIL") ? getenv("INLAY_SIM_FAIL") : "";
    size_t length = strlen(name);
    bool named = failure && strncmp(failure, name, length) == 0 && failure[length] == '=';
    return named ? (int)strtol(failure + length + 1, NULL, 10) : 0;
}

void sim_call_end(const int *injected) {
    (void)injected;
    pthread_mutex_unlock(&lock);
}

void sim_misuse(const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "simulated driver: %s: %s\n", current_call, message);
    _exit(SIM_MISUSE_STATUS);
}

int64_t sim_setting(const char *name, int64_t otherwise) {
    const char *text = getenv(name), *units = "KMG";
    if (!text || !*text)
        return otherwise;
    char *end = NULL;
    int64_t value = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int64_t scale = unit ? INLAYI_KIB << 10 * (unit - units) : 1;
    SIM_REQUIRE(end != text && !end[unit != NULL] && inlayi_multiply(value, scale, &value),
                "%s is \"%s\", not a count or a size", name, text);
    return value;
}

bool sim_hidden(const char *part) {
    const char *parts = getenv("INLAY_SIM_HIDE");
    return parts && strstr(parts, part);
}

static void seed_random(void) {
    random_state = (uint64_t)sim_setting("INLAY_SIM_SEED", 0);
}

int sim_random(int bound) {
    random_state = inlayi_hash(random_state, 1);
    return (int)(random_state % (uint64_t)bound);
}

void *sim_zeroed(size_t size) {
    void *memory = calloc(1, size);
    SIM_REQUIRE(memory, "the simulator itself is out of memory");
    return memory;
}

void sim_careless_arithmetic(void) {
    feraiseexcept(FE_INVALID);
}

static void add_device(int physical) {
    devices[device_count++] = (sim_device){
        .physical = physical,
        .capacity = sim_setting("INLAY_SIM_MEMORY",
                                sim_modelled() ? sim_model_profile()->memory : INLAYI_GIB),
        .max_pitch = sim_setting("INLAY_SIM_MAX_PITCH", INT32_MAX),
        .lose_after = sim_setting("INLAY_SIM_LOSE_AFTER", INT64_MAX),
    };
}

// The list ends at the first entry that names no device, or names one again.
static void add_visible(const char *list, int64_t installed) {
    bool seen[SIM_MAX_DEVICES] = {false};
    for (char *end = NULL;; list = end + 1) {
        long physical = strtol(list, &end, 10);
        if (end == list || physical < 0 || physical >= installed || seen[physical])
            return;
        seen[physical] = true;
        add_device((int)physical);
        if (*end != ',')
            return;
    }
}

void sim_start(const char *visible) {
    if (owner)
        return;
    owner = getpid();
    sim_careless_arithmetic();
    seed_random();
    int64_t installed = sim_setting("INLAY_SIM_DEVICES", 1);
    SIM_REQUIRE(installed <= SIM_MAX_DEVICES, "INLAY_SIM_DEVICES is at most %d", SIM_MAX_DEVICES);
    if (visible)
        add_visible(visible, installed);
    else
        while (device_count < installed)
            add_device(device_count);
}

int sim_device_count(void) {
    return device_count;
}

sim_device *sim_device_at(int index) {
    return index >= 0 && index < device_count ? &devices[index] : NULL;
}

int sim_device_index(const sim_device *device) {
    return (int)(device - devices);
}

int sim_attribute(const int (*pairs)[2], int count, int key) {
    for (int i = 0; i < count; i++)
        if (pairs[i][0] == key)
            return pairs[i][1];
    sim_misuse("attribute %d is not simulated", key);
}

// Nothing can be freed on a lost device, so nothing on one is a leak.
static void require_no_leak(const sim_device *device) {
    static const char *const names[] = {"allocations", "streams",       "events",
                                        "modules",     "registrations", "BLAS handles"};
    for (int kind = 0; kind < SIM_RESOURCE_KINDS; kind++)
        SIM_REQUIRE(device->lost || device->live[kind] == 0,
                    "leak: device %d still has %s: %" PRId64, device->physical, names[kind],
                    device->live[kind]);
}

void sim_retain(sim_device *device) {
    sim_careless_arithmetic();
    if (device->references++ == 0)
        device->counters.contexts++;
}

void sim_release(sim_device *device) {
    SIM_REQUIRE(device->references > 0, "the context of device %d is not retained",
                device->physical);
    if (--device->references > 0)
        return;
    require_no_leak(device);
    device->peers = 0;
    sim_destroy_all(device);
    sim_free_all(device);
}

bool sim_use(sim_device *device) {
    if (device->counters.calls++ == device->lose_after)
        lose(device);
    return !device->lost;
}

void sim_trap(sim_device *device) {
    device->lost = true;
    device->lose_after = device->counters.calls;
}

__attribute__((destructor)) static void check_at_exit(void) {
    if (owner != getpid()) // a forked child inherits what its parent holds
        return;
    sim_call_begin("at exit");
    for (int i = 0; i < device_count; i++) {
        require_no_leak(&devices[i]);
        SIM_REQUIRE(devices[i].references == 0, "leak: the context of device %d is still retained",
                    devices[i].physical);
    }
    sim_call_end(NULL);
}

static sim_device *probe_begin(int index) {
    sim_call_begin("sim_probe");
    SIM_REQUIRE(sim_device_at(index), "there is no device %d", index);
    return sim_device_at(index);
}

static sim_counters probe_counters(int index) {
    const sim_device *device = probe_begin(index);
    sim_counters counters = device->counters;
    counters.queues = device->live[SIM_QUEUES];
    sim_call_end(NULL);
    return counters;
}

static void probe_lose(int index) {
    lose(probe_begin(index));
    sim_call_end(NULL);
}

// What could not be freed went with it.
static void revive(sim_device *device) {
    if (!device->lost)
        return;
    sim_destroy_all(device);
    sim_free_all(device);
    memset(device->live, 0, sizeof device->live);
    device->lost = false;
}

static void probe_replace(int index) {
    sim_device *device = probe_begin(index);
    revive(device);
    device->lose_after = INT64_MAX;
    device->fatal_address = 0;
    device->stalled_polls = 0;
    sim_call_end(NULL);
}

static void probe_lose_in_download(int index, const void *address) {
    probe_begin(index)->fatal_address = (uintptr_t)address;
    sim_call_end(NULL);
}

static void probe_stall(int index, int64_t polls) {
    probe_begin(index)->stalled_polls = polls;
    sim_call_end(NULL);
}

static void probe_limit_blas_handles(int index, int64_t count) {
    probe_begin(index)->most_handles = count;
    sim_call_end(NULL);
}

static void probe_lose_after(int index, int64_t calls) {
    sim_device *device = probe_begin(index);
    if (device->references == 0)
        revive(device);
    seed_random();
    device->lose_after = inlayi_min(calls, INT64_MAX / 2) + device->counters.calls;
    sim_call_end(NULL);
}

static int64_t probe_fail_call(int64_t number, int code) {
    sim_call_begin("sim_probe");
    int64_t made = calls_made;
    calls_made = 0;
    failing_call = number;
    failing_code = code;
    sim_call_end(NULL);
    return made;
}

static void *probe_reach(const void *address, size_t bytes, bool written) {
    sim_region region = {(uintptr_t)address, bytes, 1, bytes, written};
    void *contents = (void *)address;
    sim_call_begin("sim_probe");
    if (bytes > 0 && sim_locate(address) != INLAY_MEMORY_HOST) {
        SIM_REQUIRE(!sim_in_use(&region), "MPI is given %p, which unfinished work uses", address);
        contents = sim_resolve(sim_owner(address), &region);
    }
    sim_call_end(NULL);
    return contents;
}

static void probe_protect(const void *address, size_t bytes) {
    sim_call_begin("sim_probe");
    sim_protect(address, bytes);
    sim_call_end(NULL);
}

static void probe_limit_locking(int64_t bytes) {
    sim_call_begin("sim_probe");
    sim_limit_locking(bytes);
    sim_call_end(NULL);
}

static const sim_profile *probe_accept_model(void) {
    sim_call_begin("sim_probe");
    sim_model_accept();
    const sim_profile *profile = sim_modelled() ? sim_model_profile() : NULL;
    sim_call_end(NULL);
    return profile;
}

static sim_times probe_times(int index) {
    sim_times times = probe_begin(index)->modelled;
    times.now = sim_model_now();
    sim_call_end(NULL);
    return times;
}

static void probe_spend(double seconds) {
    sim_call_begin("sim_probe");
    sim_model_spend(seconds);
    sim_call_end(NULL);
}

static void probe_idle(void) {
    sim_call_begin("sim_probe");
    sim_model_idle();
    sim_call_end(NULL);
}

static double probe_dgemm_seconds(int64_t m, int64_t n, int64_t k) {
    sim_call_begin("sim_probe");
    sim_cost cost =
        sim_product_cost(&(inlay_product){.type = INLAY_DOUBLE, .m = m, .n = n, .k = k});
    sim_call_end(NULL);
    return cost.seconds;
}

static bool probe_poll(double time) {
    sim_call_begin("sim_probe");
    bool has_come = sim_model_poll(time);
    sim_call_end(NULL);
    return has_come;
}

const sim_probe inlay_sim_probe = {probe_counters,
                                   probe_lose,
                                   probe_lose_after,
                                   probe_lose_in_download,
                                   probe_stall,
                                   probe_fail_call,
                                   probe_reach,
                                   probe_replace,
                                   probe_protect,
                                   probe_limit_locking,
                                   probe_limit_blas_handles,
                                   probe_accept_model,
                                   probe_times,
                                   probe_spend,
                                   probe_idle,
                                   probe_dgemm_seconds,
                                   probe_poll};
