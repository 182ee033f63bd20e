// An OpenMP program under OMP_PROC_BIND=true still gets all its cores.
// Needs cmocka, -pthread, -ldl, -lm and -fopenmp. It sets the variable and starts itself again.
#define _XOPEN_SOURCE 700

#include <inlay/inlay.h>

#include "tests/runtime/os/environment.h"
#include "tests/support/test.h"

#include <pthread.h>

extern int omp_get_num_procs(void);

typedef struct meeting {
    pthread_barrier_t all_there; // so that each task has a worker to itself
    inlayi_cores cores[2];
    int arrived;
} meeting;

static inlay_status note_cores(const inlay_job *job) {
    meeting *m = *(meeting *const *)job->arguments;
    m->cores[__atomic_fetch_add(&m->arrived, 1, __ATOMIC_RELAXED)] = inlayi_thread_cores();
    pthread_barrier_wait(&m->all_there);
    return inlay_ok();
}

static void workers_get_the_cores_that_openmp_took_away(void **state) {
    (void)state;
    int cores = omp_get_num_procs();
    inlayi_cores before = inlayi_thread_cores();
    if (inlayi_cores_count(&before) == cores) {
        print_message("skipped: there is one core, so binding takes none away\n");
        skip();
    }

    inlay_context *context = NULL;
    assert_ok(inlay_open(&(inlay_options){.backends = "cpu"}, &context));
    assert_int_equal(inlay_thread_count(context), inlayi_min(cores, inlayi_core_quota("")));
    assert_ok(inlay_close(context));

    meeting m = {0}, *argument = &m;
    inlay_incarnation body = {.body = note_cores};
    inlay_task_desc task = {.arguments = &argument, .argument_bytes = sizeof(meeting *)};
    pthread_barrier_init(&m.all_there, NULL, 2);
    assert_ok(inlay_open(&(inlay_options){.backends = "cpu", .threads = 2}, &context));
    assert_ok(inlay_define(context, &(inlay_class_desc){"note", &body, 1}, &task.task_class));
    assert_ok(inlay_submit(context, &task, NULL));
    assert_ok(inlay_submit(context, &task, NULL));
    assert_ok(inlay_close(context));
    pthread_barrier_destroy(&m.all_there);
    assert_int_equal(inlayi_max(inlayi_cores_count(&m.cores[0]), inlayi_cores_count(&m.cores[1])),
                     cores);

    inlayi_cores after = inlayi_thread_cores();
    assert_memory_equal(&after, &before, sizeof before);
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
