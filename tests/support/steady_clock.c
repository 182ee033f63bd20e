#define _POSIX_C_SOURCE 200809L
#include "tests/support/steady_clock.h"

#include "tests/support/fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// A clock that stopped altogether would hang a rank whose peer is blocked in MPI.
enum { SLOWDOWN = 64 };

static struct {
    pthread_mutex_t lock;
    _Atomic int64_t *_Atomic readings; // each rank's last, in shared memory; NULL on the real clock
    int rank, ranks;
    int64_t tick, real; // `real` is the real time of this rank's last reading
} steady = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Taking the lock in other cases too would order their threads, and hide races from
// ThreadSanitizer.
static bool is_steady(void) {
    return atomic_load_explicit(&steady.readings, memory_order_relaxed) != NULL;
}

static int64_t in_nanoseconds(const struct timespec *time) {
    return time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec as_timespec(int64_t nanoseconds) {
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

static int64_t advance_to(int64_t real) {
    const int64_t last = steady.readings[steady.rank];
    const int64_t step = real - steady.real < steady.tick ? real - steady.real : steady.tick;
    bool ahead = false;
    for (int rank = 0; rank < steady.ranks; rank++)
        ahead |= last - steady.readings[rank] > steady.tick;
    const int64_t reading = last + (ahead ? step / SLOWDOWN : step);
    steady.readings[steady.rank] = reading;
    steady.real = real;
    return reading;
}

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __real_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *until);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC || !is_steady())
        return __real_clock_gettime(clock, time);
    pthread_mutex_lock(&steady.lock);
    const int result = __real_clock_gettime(clock, time);
    if (is_steady())
        *time = as_timespec(advance_to(in_nanoseconds(time)));
    pthread_mutex_unlock(&steady.lock);
    return result;
}

// The kernel holds the deadline against the real clock.
int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *until) {
    if (!is_steady())
        return __real_pthread_cond_timedwait(condition, mutex, until);
    pthread_mutex_lock(&steady.lock);
    const int64_t lag = is_steady() ? steady.real - steady.readings[steady.rank] : 0;
    pthread_mutex_unlock(&steady.lock);
    const struct timespec later = as_timespec(in_nanoseconds(until) + lag);
    return __real_pthread_cond_timedwait(condition, mutex, &later);
}

void steady_clock_start(int64_t tick) {
    const int rank = world_rank(), ranks = world_size();
    const size_t bytes = (size_t)ranks * sizeof *steady.readings;
    char path[] = "/tmp/inlay-clock-XXXXXX";
    if (rank == 0)
        assert_int_equal(close(mkstemp(path)), 0);
    world_broadcast(path, sizeof path);
    const int file = open(path, O_RDWR);
    assert_int_equal(ftruncate(file, (off_t)bytes), 0);
    _Atomic int64_t *readings = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    assert_ptr_not_equal(readings, MAP_FAILED);
    close(file);
    int64_t start = now();
    world_broadcast(&start, sizeof start);
    readings[rank] = start;
    sum_over_ranks(0);
    if (rank == 0)
        unlink(path);

    pthread_mutex_lock(&steady.lock);
    steady.readings = readings;
    steady.rank = rank;
    steady.ranks = ranks;
    steady.tick = tick;
    steady.real = start;
    pthread_mutex_unlock(&steady.lock);
}

void steady_clock_stop(void) {
    pthread_mutex_lock(&steady.lock);
    steady.readings[steady.rank] = INT64_MAX;
    munmap((void *)steady.readings, (size_t)steady.ranks * sizeof *steady.readings);
    steady.readings = NULL;
    pthread_mutex_unlock(&steady.lock);
}

void pause_steadily(int64_t nanoseconds) {
    for (const int64_t end = now() + nanoseconds; now() < end;)
        pause_for(MILLISECOND);
}
