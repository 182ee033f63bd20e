// An OpenMP program under OMP_PROC_BIND=true still gets all its cores.
// Needs cmocka, -pthread, -ldl, -lm and -fopenmp. It sets the variable and starts itself again.
#define _XOPEN_SOURCE 700

#include "runtime/discovery/machine.h"
#include "tests/runtime/os/environment.h"
#include "tests/support/test.h"

#include <pthread.h>

extern int omp_get_num_procs(void);

typedef struct worker {
    const inlayi_machine *machine;
    inlayi_cores inherited, bound;
} worker;

static void *run_worker(void *argument) {
    worker *self = argument;
    self->inherited = inlayi_thread_cores();
    inlayi_machine_bind_worker(self->machine);
    self->bound = inlayi_thread_cores();
    return NULL;
}

static void workers_get_the_cores_that_openmp_took_away(void **state) {
    (void)state;
    int cores = omp_get_num_procs();
    inlayi_cores before = inlayi_thread_cores();
    if (inlayi_cores_count(&before) == cores) {
        print_message("skipped: there is one core, so binding takes none away\n");
        skip();
    }

    inlayi_transport transport = inlayi_one_rank();
    inlayi_machine machine = {0};
    assert_ok(inlayi_machine_open(&(inlay_options){.backends = "cpu"}, &transport, &machine));
    assert_int_equal(machine.threads, inlayi_min(cores, inlayi_core_quota("")));

    worker thread = {.machine = &machine};
    pthread_t id;
    assert_int_equal(pthread_create(&id, NULL, run_worker, &thread), 0);
    assert_int_equal(pthread_join(id, NULL), 0);
    assert_memory_equal(&thread.inherited, &before, sizeof before);
    assert_int_equal(inlayi_cores_count(&thread.bound), cores);

    inlayi_cores after = inlayi_thread_cores();
    assert_memory_equal(&after, &before, sizeof before);
    inlayi_machine_close(&machine);
}

int main(int argc, char **argv) {
    if (argc == 1) {
        // The caller's own OpenMP settings may have narrowed this process already.
        inlayi_cores cores = inlayi_process_cores();
        inlayi_sched_setaffinity(0, sizeof cores, &cores);
        use_environment("OMP_PROC_BIND=true");
        execv("/proc/self/exe", (char *[]){argv[0], "bound", NULL});
        perror("execv");
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_get_the_cores_that_openmp_took_away)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
