#define _POSIX_C_SOURCE 200809L
#include "tests/support/clock.h"

#include <sys/resource.h>
#include <time.h>

int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

void pause_for(int64_t nanoseconds) {
    struct timespec left = {nanoseconds / SECOND, nanoseconds % SECOND};
    while (nanoseconds > 0 && nanosleep(&left, &left) != 0)
        continue;
}

int64_t sleeps_so_far(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}
