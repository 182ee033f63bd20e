// Open MPI never frees much of what it allocates while it starts and stops. It has no frame
// pointers, so a suppression could tell that from Inlay's leaks only with slow, whole stacks.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

// NULL without LeakSanitizer.
extern void ignore_leaks(void) __asm__("__lsan_disable") __attribute__((weak));
extern void report_leaks(void) __asm__("__lsan_enable") __attribute__((weak));

static void enter(void) {
    if (ignore_leaks)
        ignore_leaks();
}

static int leave(int code) {
    if (report_leaks)
        report_leaks();
    return code;
}

int MPI_Init(int *argc, char ***argv) {
    enter();
    return leave(PMPI_Init(argc, argv));
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    enter();
    return leave(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void) {
    // A suppression can name only a library that is still loaded.
    if (ignore_leaks)
        (void)dlopen("libpmix.so.2", RTLD_NOW | RTLD_NOLOAD);
    enter();
    return leave(PMPI_Finalize());
}
