// Modelled time, in place of running the work. The rates are those of a profile in profiles.c, and
// the figures here are assumptions. The clock is the host's: only calls, waits and the probe move
// it, so a program takes the same time on every run and every machine.
#include <math.h>

#include "tests/drivers/core/core.h"

static const double allocation_rate = 1e12, pinning_rate = 4e9, allocation_seconds = 200e-6;
static const double registration_seconds = 30e-6; // for each call, beside the profile's rate
static const double submission_seconds = 3e-6, poll_seconds = 1e-6; // of the host
static const double start_seconds = 3e-6;                           // of an engine, for any work

// A product is done in waves of one square of C on each multiprocessor. Starting and storing a
// square costs as much as this much more of K.
enum { SQUARE = 128, EXTRA_DEPTH = 32 };

static bool accepted;
static double now, soonest = INFINITY; // the earliest end that has been polled for in vain

bool sim_modelled(void) {
    static int modelled = -1;
    if (modelled < 0)
        modelled = sim_setting("INLAY_SIM_MODEL", 0) != 0;
    return modelled;
}

void sim_model_accept(void) {
    accepted = true;
}

double sim_model_now(void) {
    return now;
}

void sim_model_spend(double seconds) {
    now += seconds;
}

void sim_model_await(double time) {
    now = fmax(now, time);
}

bool sim_model_poll(double time) {
    now += poll_seconds;
    if (time > now)
        soonest = fmin(soonest, time);
    return time <= now;
}

void sim_model_idle(void) {
    if (soonest < INFINITY)
        sim_model_await(soonest);
    soonest = INFINITY;
}

// Gives each square to the multiprocessor that is free first, and returns when the last ends. So a
// product on another stream may use those that this one leaves idle, and no others.
static double book_squares(sim_device *device, sim_cost cost, double start) {
    const int units = sim_model_profile()->multiprocessors;
    const int64_t squares = cost.squares ? cost.squares : units;
    const double seconds = cost.seconds / (double)inlayi_divide_up(squares, units);
    double *free_at = device->multiprocessors_free_at, end = start;
    SIM_REQUIRE(units <= SIM_MAX_MULTIPROCESSORS, "a profile has at most %d multiprocessors",
                SIM_MAX_MULTIPROCESSORS);
    for (int64_t square = 0; square < squares; square++) {
        int place = device->soonest_free;
        end = fmax(start, free_at[place]) + seconds;
        device->soonest_free = (place + 1) % units;
        for (int before; place != device->soonest_free; place = before) {
            before = (place + units - 1) % units;
            if (free_at[before] <= end)
                break;
            free_at[place] = free_at[before];
        }
        free_at[place] = end;
    }
    return end;
}

double sim_model_book(sim_device *device, sim_cost cost, double ready) {
    now += submission_seconds;
    double start = fmax(now, ready), *free_at = &device->engines_free_at[cost.engine];
    if (cost.seconds == 0)
        return start;
    const double end = cost.engine == SIM_COMPUTE
                           ? book_squares(device, cost, start + start_seconds)
                           : fmax(start, *free_at) + start_seconds + cost.seconds;
    *free_at = fmax(*free_at, end);
    device->modelled.busy[cost.engine] += start_seconds + cost.seconds;
    if (cost.blocks)
        sim_model_await(end);
    return end;
}

static void await_device(const sim_device *device) {
    for (int engine = 0; engine < SIM_ENGINES; engine++)
        sim_model_await(device->engines_free_at[engine]);
}

// A release waits for the whole device, as hipHostUnregister does. CUDA's is assumed to.
void sim_model_registration(const sim_device *device, size_t bytes, bool releases) {
    const sim_profile *machine = sim_model_profile();
    if (releases)
        await_device(device);
    now += registration_seconds +
           (double)bytes / (releases ? machine->release_rate : machine->register_rate);
}

void sim_model_allocation(const sim_device *device, inlay_memory kind, size_t bytes, bool frees) {
    SIM_REQUIRE(accepted, "with --time modelled memory has no contents, and this program has not "
                          "said that it needs none; run it without that option");
    if (frees)
        await_device(device);
    now += allocation_seconds +
           (double)bytes / (kind == INLAY_MEMORY_PINNED ? pinning_rate : allocation_rate);
}

sim_cost sim_copy_cost(inlay_memory to, inlay_memory from, int64_t bytes) {
    const sim_profile *machine = sim_model_profile();
    bool up = to == INLAY_MEMORY_DEVICE,
         staged = to == INLAY_MEMORY_HOST || from == INLAY_MEMORY_HOST;
    if (up && from == INLAY_MEMORY_DEVICE)
        return (sim_cost){SIM_COMPUTE, 2 * (double)bytes / machine->memory_rate, false, 0};
    double link_rate = up ? machine->upload_rate : machine->download_rate;
    return (sim_cost){up ? SIM_UPLOAD : SIM_DOWNLOAD,
                      (double)bytes / (staged ? machine->pageable_rate : link_rate), staged, 0};
}

// As for GEMM's sums, in which an item reads two doubles and writes one, in each of eight columns.
sim_cost sim_kernel_cost(double items) {
    return (sim_cost){SIM_COMPUTE, items * 3 * 8 * 8 / sim_model_profile()->memory_rate, false, 0};
}

sim_cost sim_product_cost(const inlay_product *p) {
    const sim_profile *machine = sim_model_profile();
    int64_t squares = inlayi_divide_up(p->m, SQUARE) * inlayi_divide_up(p->n, SQUARE);
    double flops = (inlay_type_is_complex(p->type) ? 8.0 : 2.0) * SQUARE * SQUARE *
                   (double)(p->k + EXTRA_DEPTH) *
                   (double)inlayi_round_up(squares, machine->multiprocessors);
    double rate = inlayi_type_is_fp64(p->type) ? machine->fp64_rate : machine->fp32_rate;
    return (sim_cost){SIM_COMPUTE, flops / rate, false, squares};
}
