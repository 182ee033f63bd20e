// A clock on which no rank is ever held up, for tests that a loaded machine would otherwise take
// past one of Inlay's time limits. It replaces the monotonic clock of the library and of the test,
// but not MPI's. A program that links steady_clock.c needs the linker flags of its Bazel target.
#ifndef INLAY_TESTS_SUPPORT_STEADY_CLOCK_H
#define INLAY_TESTS_SUPPORT_STEADY_CLOCK_H

#include <stdint.h>

// Collective, for ranks on one machine. From then on, no more than `tick` nanoseconds pass between
// two readings, and a rank's clock nearly stops while it is a tick ahead of another's last reading.
void steady_clock_start(int64_t tick);

// This rank returns to the real clock, and the others no longer keep pace with it.
void steady_clock_stop(void);

// Like pause_for, but it reads the clock as it goes, so all of the pause counts.
void pause_steadily(int64_t nanoseconds);

#endif
