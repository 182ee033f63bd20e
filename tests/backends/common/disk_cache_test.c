// The disk cache, through devices that open and close as those of separate runs would.
#define _GNU_SOURCE

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <utime.h>

#include "runtime/discovery/options.h"
#include "tests/backends/common/mock.h"
#include "tests/backends/common/scratch.h"

// Stands in for libc's, to fill the disk after so many bytes. Negative: it never fills.
static int64_t room = -1;

ssize_t pwrite(int descriptor, const void *data, size_t bytes, off_t offset) { // NOLINT(*-name)
    if (room == 0) {
        errno = ENOSPC;
        return -1;
    }
    bytes = room < 0 ? bytes : (size_t)inlayi_min(room, (int64_t)bytes);
    room -= room < 0 ? 0 : (int64_t)bytes;
    return syscall(SYS_pwrite64, descriptor, data, bytes, offset);
}

static inlay_status cache_status; // at the end of the latest run

// One run of a program. Gives the number of its compilations.
static int run_with(inlayi_compiler compiler, inlayi_disk_cache cache, const char *text) {
    inlay_device device = mock_device(compiler, NULL);
    inlay_compiler_info info = {0};
    inlayi_programs_of(&device)->builder.cache = cache;
    mock.compilations = 0;
    assert_ok(mock_run(&device, "axpy", text));
    assert_ok(inlay_device_compiler(&device, &info));
    cache_status = info.cache_status;
    inlayi_programs_close(&device);
    return mock.compilations;
}

static int run_in(const char *folder, const char *text) {
    return run_with(mock_compiler(), inlayi_disk_cache_at(folder), text);
}

static path only_entry(void) {
    path entry;
    assert_int_equal(count_files(scratch, &entry), 1);
    return entry;
}

static void set_age(const char *name, time_t seconds) {
    time_t then = time(NULL) - seconds;
    assert_int_equal(utime(name, &(struct utimbuf){then, then}), 0);
}

static void a_second_run_compiles_nothing(void **state) {
    (void)state;
    path folder = in_scratch("any/number/of/new/folders"), entry;
    mode_t mask = umask(0);
    assert_int_equal(run_in(folder.text, "axpy"), 1);
    umask(mask);
    assert_ok(cache_status);
    assert_int_equal(run_in(folder.text, "axpy"), 0);
    assert_int_equal(count_files(folder.text, &entry), 1);
    assert_int_equal(facts_of(folder.text).st_mode & 0777, 0700);
    assert_int_equal(facts_of(entry.text).st_mode & 0777, 0600);
}

static void the_key_has_all_that_shapes_the_image(void **state) {
    (void)state;
    inlayi_disk_cache cache = inlayi_disk_cache_at(scratch);
    inlayi_compiler compiler = mock_compiler();
    path library = in_scratch("library");
    put_bytes(library.text, 0, "1", 1);
    compiler.path = inlayi_path_in(scratch, "library");
    compiler.variables[1] = "MOCK_OPTIONS";
    assert_int_equal(run_with(compiler, cache, "axpy"), 1);
    assert_int_equal(run_with(compiler, cache, "axpy 2"), 1);
#define EXPECT_MISS(change) (change), assert_int_equal(run_with(compiler, cache, "axpy"), 1)
    EXPECT_MISS(compiler.name = "other");
    EXPECT_MISS(compiler.prelude = "other\n");
    EXPECT_MISS(compiler.version[0] = '2');
    EXPECT_MISS(strcpy(compiler.options, "-arch=2\n")); // NOLINT(*.strcpy)
    EXPECT_MISS(setenv("MOCK_OPTIONS", "-g", 1));
    EXPECT_MISS(put_bytes(library.text, 1, "2", 1));
    EXPECT_MISS(set_age(library.text, 100));
    assert_int_equal(run_with(compiler, cache, "axpy"), 0);
}

static void any_damage_is_repaired(void **state) {
    (void)state;
    int64_t bytes = 0;
    run_in(scratch, "axpy");
    path entry = only_entry();
    char *good = contents_of(entry.text, &bytes);
    for (int64_t i = 0; i <= bytes; i++) { // the last is a byte too many
        put_bytes(entry.text, i, &(char){(char)(good[i] ^ 0x40)}, 1);
        assert_int_equal(run_in(scratch, "axpy"), 1);
        assert_int_equal(truncate(entry.text, i % bytes), 0);
        assert_int_equal(run_in(scratch, "axpy"), 1);
    }
    assert_int_equal(run_in(scratch, "axpy"), 0);
    free(good);
}

static void an_entry_of_another_key_is_not_taken(void **state) {
    (void)state;
    run_in(scratch, "axpy 1");
    path first = only_entry();
    assert_int_equal(remove(first.text), 0);
    run_in(scratch, "axpy 2");
    assert_int_equal(rename(only_entry().text, first.text), 0);
    assert_int_equal(run_in(scratch, "axpy 1"), 1);
}

static void an_entry_that_the_driver_refuses_is_replaced(void **state) {
    (void)state;
    run_in(scratch, "axpy");
    set_age(only_entry().text, 1000);
    time_t before = facts_of(only_entry().text).st_mtime;
    mock.refusal = INLAY_INVALID;
    mock.refusals = 2; // both looks at the cache
    assert_int_equal(run_in(scratch, "axpy"), 1);
    assert_true(facts_of(only_entry().text).st_mtime > before);
}

static void what_others_can_write_is_not_trusted(void **state) {
    (void)state;
    run_in(scratch, "axpy");
    assert_int_equal(chmod(only_entry().text, 0602), 0);
    assert_int_equal(run_in(scratch, "axpy"), 1);
    const mode_t modes[] = {0720, 0702, 01777};
    for (int i = 0; i < COUNT(modes); i++) {
        assert_int_equal(chmod(scratch, modes[i]), 0);
        assert_int_equal(run_in(scratch, "axpy") + run_in(scratch, "axpy 2"), 2);
        assert_fails(cache_status, INLAY_INVALID, scratch, "only this user");
        only_entry();
    }
    struct stat theirs = {.st_uid = geteuid() + 1, .st_mode = 0700};
    assert_false(inlayi_is_private(&theirs));
}

static void it_works_with_no_folder(void **state) {
    (void)state;
    char endless[5000] = {0};
    put_bytes(in_scratch("file").text, 0, "1", 1);
    assert_int_equal(run_in(NULL, "axpy"), 1);
    assert_fails(cache_status, INLAY_UNSUPPORTED, "INLAY_KERNEL_CACHE");
    setenv("HOME", in_scratch("absent").text, 1);
    assert_int_equal(run_in(in_scratch("absent/.cache/inlay/kernels").text, "axpy"), 1);
    assert_fails(cache_status, INLAY_INVALID, "cannot make");
    assert_int_equal(run_in(in_scratch("file").text, "axpy"), 1);
    assert_fails(cache_status, INLAY_INVALID, "not a folder");
    assert_int_equal(run_in(memset(endless, '/', sizeof endless - 1), "axpy"), 1);
    assert_fails(cache_status, INLAY_INVALID, "too long");
    only_entry();
}

// Root gives up, and takes back, its right to ignore permissions. Others never had it.
static void obey_permissions(bool obey) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct rights[2] = {0};
    assert_int_equal(syscall(SYS_capget, &header, rights), 0);
    rights[0].effective = rights[0].permitted & ~(obey ? 1U << CAP_DAC_OVERRIDE : 0);
    assert_int_equal(syscall(SYS_capset, &header, rights), 0);
}

static void a_read_only_folder_is_still_read(void **state) {
    (void)state;
    run_in(scratch, "axpy");
    assert_int_equal(chmod(scratch, 0500), 0);
    obey_permissions(true);
    assert_int_equal(run_in(scratch, "axpy"), 0);
    assert_int_equal(run_in(scratch, "axpy 2"), 1);
    assert_fails(cache_status, INLAY_INVALID, "cannot write", "Permission denied");
    assert_int_equal(run_in(in_scratch(".cache/inlay/kernels").text, "axpy"), 1);
    assert_fails(cache_status, INLAY_INVALID, "cannot make", "Permission denied");
    obey_permissions(false);
    assert_int_equal(chmod(scratch, 0700), 0);
    only_entry();
}

static void a_full_disk_is_left_clean(void **state) {
    (void)state;
    for (int bytes = 0; bytes < 90; bytes += 10) {
        room = bytes;
        assert_int_equal(run_in(scratch, "axpy"), 1);
        room = -1;
        assert_fails(cache_status, INLAY_FAILED, "No space");
        assert_int_equal(count_files(scratch, NULL), 0);
    }
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){40, usual.rlim_max});
    int compilations = run_in(scratch, "axpy");
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_int_equal(compilations, 1);
    assert_fails(cache_status, INLAY_UNSUPPORTED, "too large");
}

static void the_oldest_entries_make_room(void **state) {
    (void)state;
    inlayi_disk_cache cache = inlayi_disk_cache_at(scratch);
    inlayi_image image = {"image", 5}, found = {0};
    cache.capacity = 10 * (int64_t)(sizeof(inlayi_entry_header) + 1 + image.bytes);
    put_bytes(in_scratch("thesis").text, 5000, "1", 1);
    set_age(in_scratch("thesis").text, 1000000);
    for (char key[] = "a"; *key <= 'z'; key[0]++) {
        assert_ok(inlayi_disk_cache_write(&cache, key, image));
        set_age(inlayi_entry_path_of(&cache, key, "").text, 100 * (time_t)('z' - *key));
        assert_in_range(count_files(scratch, NULL) - 1, inlayi_min(*key - 'a' + 1, 5), 10);
    }
    assert_false(inlayi_disk_cache_read(&cache, "a", &found));
    assert_true(inlayi_disk_cache_read(&cache, "y", &found));
    assert_int_equal(facts_of(in_scratch("thesis").text).st_size, 5001);
    free(found.data);
}

static path claim; // as a process that was killed while it compiled would leave it

static void find_claim(void) {
    claim = only_entry();
}

static void a_dead_claim_hangs_nobody(void **state) {
    (void)state;
    inlayi_disk_cache cache = inlayi_disk_cache_at(scratch);
    mock.while_compiling = find_claim;
    run_in(scratch, "axpy");
    mock.while_compiling = NULL;
    // An old one is not waited for at all, and one from a fast clock only for so long.
    for (int fast = 0; fast < 2; fast++) {
        assert_int_equal(remove(only_entry().text), 0);
        put_bytes(claim.text, 0, "", 0);
        set_age(claim.text, fast ? -100000 : 100000);
        cache.max_wait = fast ? 0.05 : 10000;
        assert_int_equal(run_with(mock_compiler(), cache, "axpy"), 1);
        assert_string_not_equal(only_entry().text, claim.text);
    }
}

enum { PROCESSES = 12 };
static int *started; // shared by the processes

// The compilation lasts until every process has begun.
static void wait_for_all(void) {
    while (__atomic_load_n(started, __ATOMIC_RELAXED) < PROCESSES)
        usleep(1000);
    usleep(20000);
}

// Gives the sum of the exit statuses.
static int in_processes(int (*work)(void)) {
    int sum = 0, status = 0;
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0) {
            setenv("CMOCKA_TEST_ABORT", "1", 1);
            _exit(work());
        }
    for (int i = 0; i < PROCESSES; i++) {
        assert_true(wait(&status) > 0 && WIFEXITED(status));
        sum += WEXITSTATUS(status);
    }
    return sum;
}

static int start_a_rank(void) {
    mock.while_compiling = wait_for_all;
    __atomic_fetch_add(started, 1, __ATOMIC_RELAXED);
    return run_in(in_scratch("inlay/kernels").text, "axpy");
}

static void one_process_of_a_node_compiles(void **state) {
    (void)state;
    started = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(in_processes(start_a_rank), 1);
    assert_int_equal(count_files(in_scratch("inlay/kernels").text, NULL), 1);
}

// As on different nodes, which do not wait for each other. Gives 1 if a read missed.
static int write_and_read(void) {
    static char data[20000];
    inlayi_disk_cache cache = inlayi_disk_cache_at(scratch);
    bool missed = false;
    for (int i = 0; i < 20; i++) {
        inlayi_image found = {0};
        memset(data, getpid() + i, sizeof data);
        assert_ok(inlayi_disk_cache_write(&cache, "key", (inlayi_image){data, sizeof data}));
        missed |= !inlayi_disk_cache_read(&cache, "key", &found);
        free(found.data);
    }
    return missed;
}

static void entries_appear_whole(void **state) {
    (void)state;
    assert_int_equal(in_processes(write_and_read), 0);
    only_entry();
}

static void expect_folder(const char *option, const char *folder) {
    inlay_options resolved = {0};
    assert_ok(inlayi_options_resolve(&(inlay_options){.kernel_cache = option}, &resolved));
    assert_string_equal(resolved.kernel_cache, folder);
    inlayi_options_free(&resolved);
}

static void the_folder_is_a_setting(void **state) {
    (void)state;
    inlay_options resolved;
    unsetenv("INLAY_KERNEL_CACHE");
    unsetenv("HOME");
    setenv("XDG_CACHE_HOME", "relative", 1);
    expect_folder(NULL, "off");
    setenv("HOME", "/home/ada", 1);
    expect_folder(NULL, "/home/ada/.cache/inlay/kernels");
    setenv("XDG_CACHE_HOME", "/caches", 1);
    expect_folder(NULL, "/caches/inlay/kernels");
    setenv("INLAY_KERNEL_CACHE", "off", 1);
    expect_folder(NULL, "off");
    expect_folder("/mine", "/mine");
    setenv("INLAY_KERNEL_CACHE", "0", 1);
    assert_fails(inlayi_options_resolve(NULL, &resolved), INLAY_INVALID, "INLAY_KERNEL_CACHE",
                 "\"0\"", "absolute path");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_CASE(a_second_run_compiles_nothing),
        SCRATCH_CASE(the_key_has_all_that_shapes_the_image),
        SCRATCH_CASE(any_damage_is_repaired),
        SCRATCH_CASE(an_entry_of_another_key_is_not_taken),
        SCRATCH_CASE(an_entry_that_the_driver_refuses_is_replaced),
        SCRATCH_CASE(what_others_can_write_is_not_trusted),
        SCRATCH_CASE(it_works_with_no_folder),
        SCRATCH_CASE(a_read_only_folder_is_still_read),
        SCRATCH_CASE(a_full_disk_is_left_clean),
        SCRATCH_CASE(the_oldest_entries_make_room),
        SCRATCH_CASE(a_dead_claim_hangs_nobody),
        SCRATCH_CASE(one_process_of_a_node_compiles),
        SCRATCH_CASE(entries_appear_whole),
        SCRATCH_CASE(the_folder_is_a_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
