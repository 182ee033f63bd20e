// What the user sees: fatal errors, lost devices, the statistics, and INLAY_LOG's summary at exit.
// All is thread-safe.
#ifndef INLAY_PBLAS_REPORT_H
#define INLAY_PBLAS_REPORT_H

#include <stdbool.h>

#include <inlay/pblas.h>

struct blacs_grid;
struct inlay_device;
struct operation;

// PBLAS has no way to return an error, so this ends the job.
__attribute__((noreturn, cold, format(printf, 1, 2))) void report_fatal(const char *format, ...);

// For a call that gives a status. A macro, because passing one would copy its kilobyte.
#define REQUIRE(where, call)                                                                       \
    do {                                                                                           \
        inlay_status outcome = (call);                                                             \
        if (outcome.code != INLAY_OK)                                                              \
            report_fatal("%s: %s", where, outcome.message);                                        \
    } while (0)

// Comes before the rest, once.
void report_start(bool log);

// In a forked child. It prints no summary, and a fatal error there ends only the child.
void report_forked(void);

// This process's in MPI_COMM_WORLD.
int report_rank(void);

// A call's `start`. The clock is read only for the summary.
double report_clock(void);

// For a call that has just ended. The first rank of the grid lists its shape.
void report_call(const struct operation *call, const struct blacs_grid *grid, double start);

// Adds to the tile operations that a device has run. The first time that it is lost, says so.
void report_device(const struct inlay_device *device, int64_t tasks, const char *loss_reason);

// A line for the summary, such as the reason for a fallback. Repeats are dropped.
__attribute__((format(printf, 1, 2))) void report_note(const char *format, ...);

// Another rank names this backend's absence, so this one's summary will not.
void report_absence_elsewhere(int backend);

// `backend` is an index among the built-in ones.
void report_absence(int backend, const char *name, const char *reason);

inlay_pblas_statistics report_statistics(void);

#endif
