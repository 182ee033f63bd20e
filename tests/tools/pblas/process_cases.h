// The cases for what the grids of a process share.
#ifndef INLAY_TESTS_PBLAS_PROCESS_CASES_H
#define INLAY_TESTS_PBLAS_PROCESS_CASES_H

#include <dirent.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/tools/pblas/fixture.h"

// 0 under a sanitizer, which has a heap of its own.
static int64_t heap_in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static int threads_in_process(void) {
    DIR *tasks = opendir("/proc/self/task");
    int entries = 0;
    assert_non_null(tasks);
    while (readdir(tasks))
        entries++;
    closedir(tasks);
    return entries - 2;
}

// Grids of all the ranks and of each alone take turns, twice, so that connections are made again.
static void an_idle_grid_costs_kilobytes(void **state) {
    (void)state;
    enum { GRIDS = 60, WARM = 24 };
    grid grids[GRIDS];
    for (int i = 0; i < GRIDS; i++)
        grids[i] = i % 3 == 1 ? grid_from(i / 3 % ranks, 1, 1) : grid_of_all();
    setenv("INLAY_THREADS", "2", 1);
    int64_t heap = 0;
    int faults = 0, threads = 0;
    for (int i = 0; i < 2 * GRIDS; i++) {
        if (i == WARM)
            heap = heap_in_use(), threads = threads_in_process();
        faults += faults_of_a_cube(&grids[i % GRIDS], LARGE);
        faults += faults_of_a_cube(&grids[i % GRIDS], SMALL);
    }
    int64_t each = (heap_in_use() - heap) / (GRIDS - WARM);
    int more_threads = threads_in_process() - threads;
    unsetenv("INLAY_THREADS");
    for (int i = 0; i < GRIDS; i++)
        grid_exit(&grids[i]);
    print_message("a grid took %lld bytes\n", (long long)each);
    assert_no_faults(faults + (each > 32 << 10) + (more_threads != 0));
    // The last grid has ended the worker, but /proc may list a thread after it has been joined.
    for (int naps = 0; naps < 30000 && threads_in_process() >= threads; naps++)
        usleep(1000);
    assert_no_faults(threads_in_process() != threads - 1);
}

// The child's exit code, or -1 if a signal ended it.
static int in_a_child(const grid *on) {
    int status = 0;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        int faults = faults_of_a_cube(on, LARGE) + faults_of_a_cube(on, SMALL);
        inlay_pblas_trim();
        _exit(faults ? 2 : 0);
    }
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void a_forked_child_may_use_a_grid_of_one_rank(void **state) {
    (void)state;
    const grid all = grid_of_all(), first = grid_from(0, 1, 1);
    int faults = faults_of_a_cube(&all, LARGE) + faults_of_a_cube(&first, LARGE);
    if (rank == 0)
        faults += (in_a_child(&first) != 0) + (in_a_child(&all) != 1);
    faults += faults_of_a_cube(&all, LARGE);
    grid_exit(&all);
    grid_exit(&first);
    assert_no_faults(faults);
}

#endif
