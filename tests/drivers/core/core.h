// The part of a simulated GPU driver that is the same for every vendor. It is as unhelpful as a
// real driver is allowed to be, and it ends the process on a misuse that a real one might let pass.
//
// Each entry point of a vendor's API starts with SIM_CALL, and the rest of this header may only be
// used below one.
#ifndef INLAY_TESTS_DRIVERS_CORE_CORE_H
#define INLAY_TESTS_DRIVERS_CORE_CORE_H

#include <inlay/device.h>

#include "backends/common/tile_ops.h"
#include "tests/drivers/probe.h"

// device.c: calls, settings and devices.

// Holds the driver's one lock until the function returns, and obeys INLAY_SIM_FAIL.
#define SIM_CALL() SIM_CALL_AS(__func__)
#define SIM_CALL_AS(name)                                                                          \
    SIM_BEGIN(name);                                                                               \
    if (injected)                                                                                  \
    return injected
#define SIM_BEGIN(name)                                                                            \
    __attribute__((cleanup(sim_call_end))) const int injected = sim_call_begin(name)

#define SIM_QUOTE(name) SIM_QUOTE_EXPANDED(name)
#define SIM_QUOTE_EXPANDED(name) #name

int sim_call_begin(const char *name);
void sim_call_end(const int *injected);

// Unless the condition holds, reports a misuse in the current call and ends the process.
#define SIM_REQUIRE(condition, ...) ((condition) ? (void)0 : sim_misuse(__VA_ARGS__))
__attribute__((format(printf, 1, 2), noreturn)) void sim_misuse(const char *format, ...);

int64_t sim_setting(const char *name, int64_t otherwise);
int sim_random(int bound);     // from 0 to bound - 1
void *sim_zeroed(size_t size); // the simulator's own memory; never NULL

// Sets off the caller's floating-point traps, as a vendor's own arithmetic may.
void sim_careless_arithmetic(void);

// Defines `symbol` as `function`, but dlsym does not find it while INLAY_SIM_HIDE names `part`. A
// library that is merely left out would give way to the machine's real one.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SIM_HIDEABLE(part, symbol, function)                                                       \
    __attribute__((used)) static __typeof__(symbol) *find_##function(void) {                       \
        return sim_hidden(part) ? NULL : function;                                                 \
    }                                                                                              \
    __typeof__(symbol) symbol __attribute__((ifunc("find_" #function)))
// NOLINTEND(bugprone-macro-parentheses)
bool sim_hidden(const char *part);

typedef enum sim_resource {
    SIM_BLOCKS,
    SIM_QUEUES,
    SIM_EVENTS,
    SIM_MODULES,
    SIM_REGISTRATIONS,
    SIM_HANDLES
} sim_resource;
enum { SIM_RESOURCE_KINDS = SIM_HANDLES + 1, SIM_MAX_DEVICES = 16 };
enum { SIM_MAX_MULTIPROCESSORS = 1024 };

typedef struct sim_device {
    int physical; // its place among all devices, hidden ones too
    int64_t capacity, max_pitch, lose_after;
    int references; // to its context
    bool lost;
    unsigned peers; // a bit for each physical device whose memory it has access to
    int64_t live[SIM_RESOURCE_KINDS];
    int64_t most_handles;    // or 0
    uintptr_t fatal_address; // a copy to it loses the device; or 0
    int64_t stalled_polls;
    struct sim_queue *default_queue;
    const void *last_gemm_stream;
    double busy_seconds; // the clock that events read
    sim_counters counters;
    sim_times modelled;
    double engines_free_at[SIM_ENGINES];
    double multiprocessors_free_at[SIM_MAX_MULTIPROCESSORS]; // a ring, in order from `soonest_free`
    int soonest_free;
} sim_device;

// Sets up the devices that `visible`, a list such as "2,0", leaves; NULL leaves all. Only the first
// call has an effect.
void sim_start(const char *visible);
int sim_device_count(void);
sim_device *sim_device_at(int index); // NULL if there is none
int sim_device_index(const sim_device *device);

// Looks an attribute up in pairs of a key and a value. One that is not there is a misuse.
int sim_attribute(const int (*pairs)[2], int count, int key);

void sim_retain(sim_device *device);
void sim_release(sim_device *device); // the last one looks for leaks

// Counts a call on the device. False if the device is lost, by now or by this call.
bool sim_use(sim_device *device);

// For work that is running: loses the device, and leaves its queues to the next call to clear.
void sim_trap(sim_device *device);

// profiles.c

const sim_profile *sim_model_profile(void);

// model.c: with INLAY_SIM_MODEL, memory has no contents and work only takes modelled time.

typedef struct sim_cost {
    sim_engine engine;
    double seconds;  // with the device to itself
    bool blocks;     // the host waits for its end
    int64_t squares; // of a product; other computing has a part for every multiprocessor
} sim_cost;

bool sim_modelled(void);
void sim_model_accept(void); // see sim_probe
sim_cost sim_copy_cost(inlay_memory to, inlay_memory from, int64_t bytes);
sim_cost sim_kernel_cost(double items);
sim_cost sim_product_cost(const inlay_product *product);

// These move the host's clock.
double sim_model_now(void);
void sim_model_spend(double seconds);
void sim_model_await(double time);
bool sim_model_poll(double time); // whether that has come
void sim_model_idle(void);        // until the earliest that has not
void sim_model_allocation(const sim_device *device, inlay_memory kind, size_t bytes, bool frees);
void sim_model_registration(const sim_device *device, size_t bytes, bool releases);

// Submits work that can start at `ready`, and returns when it ends. Each way of the link, and each
// multiprocessor, keeps to that order.
double sim_model_book(sim_device *device, sim_cost cost, double ready);

// memory.c

// NULL if it does not fit. The new memory is full of NaNs.
void *sim_allocate(sim_device *device, inlay_memory kind, size_t bytes);
void sim_free(sim_device *device, void *address, bool pinned);
void sim_free_all(sim_device *device);
inlay_memory sim_locate(const void *address);
sim_device *sim_owner(const void *address); // of memory that sim_locate knows

// What some work touches: `count` runs of `bytes` bytes, a pitch apart.
typedef struct sim_region {
    uintptr_t start;
    size_t bytes, count, pitch;
    bool written;
} sim_region;

bool sim_overlap(const sim_region *a, const sim_region *b);

// Where the host finds the region's contents, once it is known to be in bounds for the device.
void *sim_resolve(const sim_device *device, const sim_region *region);

// What a pointer gives a kernel: `before` bytes of its allocation lie below `contents`, and `after`
// from there on. Zeroed for NULL.
typedef struct sim_buffer {
    char *contents;
    size_t before, after;
} sim_buffer;

sim_buffer sim_reach(const sim_device *device, const void *pointer);
void sim_require_margins(const sim_buffer *buffer); // that nothing was written around it

// The allocation or the registration that holds an address. Zeroed if none does.
sim_region sim_extent(const void *address);

// registration.c: memory that is registered reads as pinned.

typedef enum sim_registered {
    SIM_REGISTERED,
    SIM_ALREADY_REGISTERED,
    SIM_NOT_WRITABLE,
    SIM_CANNOT_LOCK
} sim_registered;

sim_registered sim_register(sim_device *device, void *address, size_t bytes);
void sim_unregister(const sim_device *device, void *address);
void sim_unregister_all(const sim_device *device);

// Who registered the address, or NULL. `range` may be NULL.
sim_device *sim_registration_at(const void *address, sim_region *range);

// One side of a copy must lie within one registration, which gives true, or outside them all.
bool sim_require_one_registration(const sim_region *region);

// See sim_probe for these two.
void sim_protect(const void *address, size_t bytes);
void sim_limit_locking(int64_t bytes);

// queue.c: work runs only when something waits for it.

typedef struct sim_queue sim_queue;
typedef struct sim_event sim_event;

enum { SIM_MAX_REGIONS = 40 };

typedef struct sim_work {
    void (*run)(const struct sim_work *work);
    int region_count;
    sim_region regions[SIM_MAX_REGIONS];
    void *contents[SIM_MAX_REGIONS]; // of each region; filled in on submission
    inlay_product product;           // the arguments of a BLAS routine
    inlayi_mask mask;                // with those, for SYRKX and HERKX
    inlayi_triangular triangular;    // or those of TRSM or TRMM
    void *state;                     // or any others
    void (*release)(void *state);    // if set, called once the work has run or been abandoned
    sim_cost cost;
    const sim_device *peer; // if set, the last region is in its memory
} sim_work;

sim_queue *sim_queue_create(sim_device *device);
sim_queue *sim_default_queue(sim_device *device); // lasts as long as the context
void sim_queue_destroy(sim_queue *queue);
sim_device *sim_queue_device(const sim_queue *queue); // a misuse unless the queue exists
void sim_submit(sim_queue *queue, const sim_work *work);
void sim_queue_after(sim_queue *queue, const sim_event *event);
bool sim_queue_has_work(const sim_queue *queue); // unfinished; events do not count
bool sim_queue_poll(sim_queue *queue);
void sim_queue_finish(sim_queue *queue);

void sim_finish_all(sim_device *device);
void sim_abandon_all(sim_device *device); // drops its unfinished work
void sim_destroy_all(sim_device *device);
bool sim_in_use(const sim_region *region);

sim_event *sim_event_create(sim_device *device);
void sim_event_destroy(sim_event *event);
sim_device *sim_event_device(const sim_event *event); // a misuse unless the event exists
void sim_event_record(sim_event *event, sim_queue *queue);
bool sim_event_poll(sim_event *event);
void sim_event_finish(sim_event *event);
bool sim_event_recorded(const sim_event *event);
bool sim_event_time(const sim_event *event, double *seconds); // false until it is complete

// work.c: copies and BLAS routines.

void sim_copy(sim_queue *queue, sim_region to, sim_region from);

// A and B must be valid even if alpha is zero: a vendor's library may read them.
void sim_gemm(sim_queue *queue, const inlay_product *product);

// C = alpha A + beta B, all m by n. An operand whose factor is zero is not read.
void sim_add(sim_queue *queue, const inlay_product *sum);

// As sim_gemm, on one triangle of a square C. It counts as touching both.
void sim_rank_update(sim_queue *queue, const inlay_product *product, const inlayi_mask *mask);
void sim_triangular(sim_queue *queue, const inlayi_triangular *triangular);

// kernel.c: any code, on pointers into the device's memory.

// How far a kernel goes from a pointer is unknown. So for races and frees it counts as reading the
// first byte, and a write that lands up to 4 KiB outside the allocation is found afterwards.
typedef struct sim_kernel {
    void (*run)(void *state, const sim_buffer *buffers); // one for each pointer
    void (*release)(void *state);                        // as in sim_work
    void *state;
    const void *pointers[SIM_MAX_REGIONS];
    int pointer_count;
    double items; // in all its groups, for modelled time
} sim_kernel;

void sim_launch(sim_queue *queue, const sim_kernel *kernel);

#endif
