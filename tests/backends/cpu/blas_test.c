// Which BLAS the CPU uses, and that it leaves the application's threading alone.
//
//     blas_test FAKE_OPENBLAS FAKE_MKL FAKE_REFERENCE [REAL_BLAS]
//
// The first three arguments are the paths of the libraries built from fake_blas.c. A fourth names
// another real BLAS to try, such as MKL. Needs libopenblas.so.0 (for POSIX threads)
// and libblis.so.4 on the loader's path, and must not be linked with a BLAS. Uses threads.
#define _POSIX_C_SOURCE 200809L

#include <dirent.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/backends/cpu/fake_blas.h"
#include "tests/backends/cpu/reference.h"

static const char *fake_openblas, *fake_mkl, *fake_reference;
static const char *real_blas = "libopenblas.so.0";

static void *load(const char *name, int scope) {
    void *handle = dlopen(name, RTLD_NOW | scope);
    if (!handle)
        fail_msg("%s", dlerror());
    return handle;
}

static void bind_function(void *handle, const char *name, void *function) {
    void *address = dlsym(handle, name);
    assert_non_null(address);
    memcpy(function, &address, sizeof address);
}

static fake_blas *load_fake(const char *path, int scope) {
    fake_blas *(*state)(void) = NULL;
    bind_function(load(path, scope), "fake_blas_state", (void *)&state);
    return state();
}

static bool is_loaded(const char *name) {
    return dlopen(name, RTLD_NOW | INLAYI_RTLD_NOLOAD) != NULL;
}

static int64_t threads_in_process(void) {
    DIR *tasks = opendir("/proc/self/task");
    int64_t threads = -2; // "." and ".."
    assert_non_null(tasks);
    while (readdir(tasks))
        threads++;
    closedir(tasks);
    return threads;
}

static void assert_mentions(const char *text, const char *word) {
    if (!text || !strstr(text, word))
        fail_msg("\"%s\" is not in \"%s\"", word, text ? text : "(null)");
}

static void assert_uses(const host *cpu, const char *library) {
    inlay_gemm_kernel kernel = {0};
    assert_ok(inlay_device_gemm_kernel(cpu->device, INLAY_DOUBLE, &kernel));
    if (kernel.reason)
        fail_msg("%s is not used: %s", library, kernel.reason);
    assert_mentions(kernel.name, library);
}

// A fake BLAS gives wrong results, so right ones prove that it was not called.
static void assert_falls_back(const host *cpu, const char *reason) {
    inlay_gemm_kernel kernel = {0};
    assert_ok(inlay_device_gemm_kernel(cpu->device, INLAY_DOUBLE, &kernel));
    assert_string_equal(kernel.name, "builtin");
    assert_mentions(kernel.reason, reason);
    check_transposes(on_host, cpu, INLAY_DOUBLE, 9, 7, 5, 0);
}

static void assert_refused(const char *setting, const char *reason) {
    host cpu = host_open(setting);
    assert_falls_back(&cpu, reason);
    host_close(&cpu);
}

static inlay_product one_by_one(const double *a, double *c) {
    return (inlay_product){.type = INLAY_DOUBLE,
                           .m = 1,
                           .n = 1,
                           .k = 1,
                           .alpha = {1, 0},
                           .a = a,
                           .b = a,
                           .c = c,
                           .lda = 1,
                           .ldb = 1,
                           .ldc = 1};
}

static void assert_runs_on_one_thread(const char *setting, const char *path, fake_blas *fake) {
    host cpu = host_open(setting);
    int threads = fake->threads, next = fake->next_threads();
    double a = 3, c = 1;
    inlay_product product = one_by_one(&a, &c);
    assert_uses(&cpu, path);
    fake->calls = 0;
    on_host(&cpu, &product);
    assert_int_equal(fake->calls, 1);
    assert_int_equal(fake->threads_used, 1);
    assert_int_equal(fake->threads, threads);
    assert_int_equal(fake->next_threads(), next);
    host_close(&cpu);
}

// The last product is large enough for any BLAS to want threads.
static void assert_real_library_serves(const char *setting, const char *name) {
    host cpu = host_open(setting);
    assert_uses(&cpu, name);
    int64_t threads = threads_in_process();
    enable_traps(TRAPS);
    for (int i = 0; i < COUNT(gemm_types); i++)
        check_transposes(on_host, &cpu, gemm_types[i], 13, 7, 9, i);
    check_infinities(on_host, &cpu, INLAY_FLOAT);
    check_infinities(on_host, &cpu, INLAY_DOUBLE);
    check_product(
        on_host, &cpu,
        (inlay_product){.type = INLAY_DOUBLE, .m = 200, .n = 200, .k = 200, .alpha = {1, 0}});
    assert_int_equal(enable_traps(0), TRAPS);
    assert_int_equal(threads_in_process(), threads);
    host_close(&cpu);
}

static void nothing_is_loaded_before_the_first_product(void) {
    host cpu = host_open("system");
    assert_refused("builtin", "INLAY_BLAS is builtin");
    assert_false(is_loaded("libopenblas.so.0"));
    assert_uses(&cpu, "libopenblas");
    assert_true(is_loaded("libopenblas.so.0"));
    host_close(&cpu);
}

static void the_default_is_the_builtin_kernel_where_it_leads(void) {
    host cpu = host_open(NULL);
    for (int i = 0; i < COUNT(gemm_types); i++) {
        inlay_gemm_kernel kernel;
        assert_ok(inlay_device_gemm_kernel(cpu.found.devices, gemm_types[i], &kernel));
        bool leads = inlayi_cpu_kernel_find(inlayi_processor_isa(), gemm_types[i])->leads;
        assert_mentions(kernel.name, leads ? "builtin" : "libopenblas");
        if (leads)
            assert_mentions(kernel.reason, "INLAY_BLAS=system");
    }
    host_close(&cpu);
}

static void a_named_library_must_be_a_blas(void) {
    inlay_backend backend = inlayi_cpu_backend();
    inlay_discovery found = {0};
    assert_fails(backend.open(NULL, &(inlay_options){.blas = "/no/such/blas.so"}, &found),
                 INLAY_INVALID, "INLAY_BLAS", "/no/such/blas.so", "No such file");
    assert_fails(backend.open(NULL, &(inlay_options){.blas = "libm.so.6"}, &found), INLAY_INVALID,
                 "INLAY_BLAS", "libm.so.6", "sgemm_");
    assert_null(found.state);
}

static void openblas_serves_at_one_thread(void) {
    assert_real_library_serves("system", "libopenblas");
}

static void a_named_library_serves(void) {
    assert_real_library_serves(real_blas, real_blas);
}

static void openblas_follows_the_application(void) {
    void *openblas = load("libopenblas.so.0", RTLD_GLOBAL);
    void (*set_threads)(int) = NULL;
    int (*threads)(void) = NULL;
    bind_function(openblas, "openblas_set_num_threads", (void *)&set_threads);
    bind_function(openblas, "openblas_get_num_threads", (void *)&threads);
    host cpu = host_open("system");
    set_threads(3);
    assert_falls_back(&cpu, "several threads");
    assert_int_equal(threads(), 3);
    set_threads(1);
    assert_uses(&cpu, "libopenblas");
    set_threads(2);
    assert_falls_back(&cpu, "OPENBLAS_NUM_THREADS=1");
    assert_int_equal(threads(), 2);
    host_close(&cpu);
}

static void blis_is_given_one_thread_for_each_call(void) {
    void *blis = load("libblis.so.4", RTLD_GLOBAL);
    void (*set_threads)(int64_t) = NULL;
    int64_t (*threads)(void) = NULL;
    bind_function(blis, "bli_thread_set_num_threads", (void *)&set_threads);
    bind_function(blis, "bli_thread_get_num_threads", (void *)&threads);
    set_threads(2);
    assert_real_library_serves("system", "libblis");
    assert_int_equal(threads(), 2);
    assert_false(is_loaded("libopenblas.so.0"));
}

static void mkl_is_held_by_its_thread_local_setter(void) {
    assert_runs_on_one_thread(fake_mkl, fake_mkl, load_fake(fake_mkl, RTLD_LOCAL));
}

static void the_local_setter_of_openblas_is_not_trusted(void) {
    fake_blas *fake = load_fake(fake_openblas, RTLD_LOCAL);
    assert_refused(fake_openblas, "several threads");
    assert_int_equal(fake->threads, 4);
    fake->threads = 1;
    assert_runs_on_one_thread(fake_openblas, fake_openblas, fake);
}

static void openblas_on_openmp_is_held_by_openmp(void) {
    fake_blas *fake = load_fake(fake_openblas, RTLD_LOCAL);
    fake->parallel = 2;
    assert_runs_on_one_thread(fake_openblas, fake_openblas, fake);
    fake->config = "OpenBLAS 0.3.9 USE_OPENMP";
    assert_refused(fake_openblas, "several threads");
}

static void sequential_openblas_needs_locking(void) {
    fake_blas *fake = load_fake(fake_openblas, RTLD_LOCAL);
    fake->parallel = 0;
    fake->threads = 1;
    assert_refused(fake_openblas, "not thread-safe");
    fake->config = "OpenBLAS 0.3.30 USE_LOCKING SINGLE_THREADED";
    assert_runs_on_one_thread(fake_openblas, fake_openblas, fake);
}

static void an_old_kernel_is_slow_on_a_new_processor(void) {
    fake_blas *fake = load_fake(fake_openblas, RTLD_LOCAL);
    fake->threads = 1;
    fake->core = "Prescott";
    if (inlayi_processor_isa() >= INLAYI_ISA_AVX2)
        assert_refused(fake_openblas, "slow Prescott kernel");
    else
        assert_runs_on_one_thread(fake_openblas, fake_openblas, fake);
}

static void other_conventions_are_refused(void) {
    fake_blas *fake = load_fake(fake_mkl, RTLD_LOCAL);
    fake->keeps_nans = true;
    assert_refused(fake_mkl, "reads C when beta is 0");
    fake->wide_integers = true;
    assert_refused(fake_mkl, "64-bit integers");
}

static void the_applications_blas_comes_first(void) {
    assert_runs_on_one_thread(NULL, fake_mkl, load_fake(fake_mkl, RTLD_GLOBAL));
    assert_false(is_loaded("libopenblas.so.0"));
}

static void the_reference_blas_is_not_mistaken_for_one_behind_it(void) {
    load_fake(fake_reference, RTLD_GLOBAL);
    load_fake(fake_mkl, RTLD_GLOBAL);
    assert_refused("system", fake_reference);
    assert_refused("system", "may be slow");
    assert_false(is_loaded("libopenblas.so.0"));
}

static void an_unknown_library_serves_if_it_is_named(void) {
    host cpu = host_open(fake_reference);
    assert_uses(&cpu, fake_reference);
    host_close(&cpu);
}

static void some_products_never_reach_the_blas(void) {
    fake_blas *fake = load_fake(fake_mkl, RTLD_LOCAL);
    host cpu = host_open(fake_mkl);
    double a = 3, c = 1;
    inlay_product product = one_by_one(&a, &c);
    fake->calls = 0;
    product.ldb = INT64_C(1) << 31;
    on_host(&cpu, &product);
    assert_true(c == 9);
    product = (inlay_product){.type = INLAY_FLOAT, .m = 3, .n = 2, .k = 2, .beta = {2, 0}};
    check_product(on_host, &cpu, product);
    assert_int_equal(fake->calls, 0);
    host_close(&cpu);
}

typedef struct racer {
    pthread_t thread;
    inlay_stream stream;
    double a, c;
    inlay_status status;
} racer;

static void *race(void *argument) {
    racer *self = argument;
    inlay_product product = one_by_one(&self->a, &self->c);
    self->status = inlay_device_gemm(self->stream, &product);
    return NULL;
}

static void threads_may_race_to_the_first_product(void) {
    host cpu = host_open("system");
    racer racers[4] = {0};
    for (int i = 0; i < COUNT(racers); i++) {
        racers[i].a = i + 1;
        assert_ok(inlay_stream_create(cpu.device, &racers[i].stream));
        assert_int_equal(pthread_create(&racers[i].thread, NULL, race, &racers[i]), 0);
    }
    for (int i = 0; i < COUNT(racers); i++) {
        assert_int_equal(pthread_join(racers[i].thread, NULL), 0);
        assert_ok(racers[i].status);
        assert_true(racers[i].c == (i + 1) * (i + 1));
        assert_ok(inlay_stream_destroy(racers[i].stream));
    }
    assert_uses(&cpu, "libopenblas");
    host_close(&cpu);
}

typedef struct isolated {
    void (*body)(void);
} isolated;

// A library cannot be unloaded, so each case has a process of its own.
static void run_isolated(void **state) {
    int status = 0;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        ((isolated *)*state)->body();
        exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

#define ISOLATED(body)                                                                             \
    {                                                                                              \
#body, run_isolated, NULL, NULL, &(isolated) {                                             \
            body                                                                                   \
        }                                                                                          \
    }

int main(int argc, char **argv) {
    if (argc < 4) {
        fprintf(stderr, "usage: %s FAKE_OPENBLAS FAKE_MKL FAKE_REFERENCE [REAL_BLAS]\n", *argv);
        return 2;
    }
    fake_openblas = argv[1];
    fake_mkl = argv[2];
    fake_reference = argv[3];
    if (argc > 4)
        real_blas = argv[4];
    setenv("OPENBLAS_NUM_THREADS", "1", 1);
    const struct CMUnitTest tests[] = {
        ISOLATED(nothing_is_loaded_before_the_first_product),
        ISOLATED(the_default_is_the_builtin_kernel_where_it_leads),
        ISOLATED(a_named_library_must_be_a_blas),
        ISOLATED(a_named_library_serves),
        ISOLATED(openblas_serves_at_one_thread),
        ISOLATED(openblas_follows_the_application),
        ISOLATED(blis_is_given_one_thread_for_each_call),
        ISOLATED(mkl_is_held_by_its_thread_local_setter),
        ISOLATED(the_local_setter_of_openblas_is_not_trusted),
        ISOLATED(openblas_on_openmp_is_held_by_openmp),
        ISOLATED(sequential_openblas_needs_locking),
        ISOLATED(an_old_kernel_is_slow_on_a_new_processor),
        ISOLATED(other_conventions_are_refused),
        ISOLATED(the_applications_blas_comes_first),
        ISOLATED(the_reference_blas_is_not_mistaken_for_one_behind_it),
        ISOLATED(an_unknown_library_serves_if_it_is_named),
        ISOLATED(some_products_never_reach_the_blas),
        ISOLATED(threads_may_race_to_the_first_product),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
