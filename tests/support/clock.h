// Time, for putting events in order and for making work slow.
#ifndef INLAY_TESTS_SUPPORT_CLOCK_H
#define INLAY_TESTS_SUPPORT_CLOCK_H

#include <stdint.h>

enum { MICROSECOND = 1000, MILLISECOND = 1000 * MICROSECOND, SECOND = 1000 * MILLISECOND };

// Nanoseconds on a clock that all the processes of a machine share.
int64_t now(void);

void pause_for(int64_t nanoseconds);

// How often this process has given up a core to sleep. Yielding does not count.
int64_t sleeps_so_far(void);

#endif
