// A cable with a latency, for tests/cluster/hosts, since many kernels have no netem. It makes two
// network interfaces, and from the background passes each frame from one to the other that much
// later.
//
//     delay MICROSECONDS NAME NAME
#define _GNU_SOURCE // for ppoll
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

// Frames beyond the first IN_FLIGHT wait in the kernel, and so are late.
enum { IN_FLIGHT = 256, FRAME_BYTES = 65536, GIGA = 1000000000 };

typedef struct frame {
    int64_t due;
    ssize_t size;
    int to;
    char bytes[FRAME_BYTES];
} frame;

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * GIGA + time.tv_nsec;
}

static int make_interface(const char *name) {
    struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int interface = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
    if (interface < 0 || ioctl(interface, TUNSETIFF, &request) != 0) {
        perror("/dev/net/tun");
        exit(1);
    }
    return interface;
}

// All frames have the same delay, so one queue in the order of arrival serves both directions.
static void pass_frames(const int ends[2], int64_t delay) {
    static frame queue[IN_FLIGHT];
    for (uint64_t first = 0, end = 0;;) {
        for (int i = 0; i < 2 && end - first < IN_FLIGHT; i++) {
            frame *next = &queue[end % IN_FLIGHT];
            next->size = read(ends[i], next->bytes, sizeof next->bytes);
            next->to = ends[1 - i];
            next->due = now() + delay;
            end += next->size > 0;
        }
        const frame *oldest = &queue[first % IN_FLIGHT];
        const int64_t left = first < end ? oldest->due - now() : GIGA;
        if (left > 0) {
            struct pollfd readable[] = {{ends[0], POLLIN, 0}, {ends[1], POLLIN, 0}};
            const struct timespec limit = {left / GIGA, left % GIGA};
            ppoll(readable, end - first < IN_FLIGHT ? 2 : 0, &limit, NULL);
            continue;
        }
        // An interface that is down refuses the frame, which is then lost as on a cable.
        (void)!write(oldest->to, oldest->bytes, (size_t)oldest->size);
        first++;
    }
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: delay MICROSECONDS NAME NAME\n", stderr);
        return 2;
    }
    const int ends[] = {make_interface(argv[2]), make_interface(argv[3])};
    if (daemon(0, 0) != 0) {
        perror("daemon");
        return 1;
    }
    prctl(PR_SET_TIMERSLACK, 1);
    pass_frames(ends, 1000 * strtoll(argv[1], NULL, 10));
}
