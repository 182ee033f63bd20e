// Reading and writing distributed matrices. Needs MPI: run it on 1 rank and on 4. Writes in TMPDIR.
#define _DEFAULT_SOURCE
#include "runtime/file/matrix_file.h"

#include <dirent.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <utime.h>

#include "tests/runtime/matrix/ranks.h"

static char folder[INLAYI_MAX_PATH];
static inlayi_output scratch;

// These two definitions take the place of libc's pread and pwrite.
static struct {
    int64_t calls, largest;
    int error;       // the errno of every call, or 0
    bool grudgingly; // interrupt every other call, and do 3 bytes in the rest
} disk;

static ssize_t use_disk(long call, int descriptor, const void *data, size_t bytes, int64_t offset) {
    disk.calls++;
    disk.largest = inlayi_max(disk.largest, (int64_t)bytes);
    if (disk.error || (disk.grudgingly && disk.calls % 2)) {
        errno = disk.error ? disk.error : EINTR;
        return -1;
    }
    return syscall(call, descriptor, data, disk.grudgingly && bytes > 3 ? 3 : bytes, offset);
}

ssize_t inlayi_pread(int descriptor, void *data, size_t bytes, int64_t offset) {
    return use_disk(SYS_pread64, descriptor, data, bytes, offset);
}

ssize_t inlayi_pwrite(int descriptor, const void *data, size_t bytes, int64_t offset) {
    return use_disk(SYS_pwrite64, descriptor, data, bytes, offset);
}

// Counts the files in the working directory, hidden ones too, and may remove them.
static int visit_files(bool remove_them) {
    int count = 0;
    DIR *directory = opendir(".");
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            count += !remove_them || remove(entry->d_name) == 0;
    if (directory)
        closedir(directory);
    return count;
}

static void assert_files(int count) {
    barrier();
    assert_int_equal(visit_files(false), count);
    barrier();
}

static int enter_folder(void **state) {
    (void)state;
    snprintf(folder, sizeof folder, "%s/npy-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    if (world.rank == 0)
        assert_non_null(mkdtemp(folder));
    assert_ok(inlayi_broadcast(&world, folder, sizeof folder, 0));
    memset(&disk, 0, sizeof disk);
    return chdir(folder);
}

static int leave_folder(void **state) {
    (void)state;
    barrier();
    return world.rank == 0 && (visit_files(true) < 0 || rmdir(folder) != 0);
}

static inlay_scalar position(const void *argument, int64_t row, int64_t column) {
    (void)argument;
    return (inlay_scalar){(double)(row * 2048 + column + 1), (double)-column};
}

static inlay_matrix numbered(inlay_matrix layout, int64_t padding) {
    inlay_matrix matrix = with_array(layout, padding);
    fill(&matrix, position, NULL);
    return matrix;
}

// Also shows that the padding is untouched.
static void assert_numbered(const inlay_matrix *matrix, int64_t padding) {
    inlay_matrix expected = numbered(*matrix, padding);
    assert_memory_equal(matrix->local, expected.local,
                        matrix->ld * inlay_local_columns(matrix, world.rank) *
                            inlay_type_size(matrix->type));
    free(expected.local);
}

static void assert_file_is_numbered(const char *path, inlay_matrix layout) {
    inlayi_input npy = {0};
    inlay_matrix matrix = with_array(layout, 0);
    assert_ok(inlayi_input_open(&world, path, &npy));
    assert_ok(inlayi_input_read(&world, &npy, &matrix));
    inlayi_input_close(&npy);
    assert_numbered(&matrix, 0);
    free(matrix.local);
}

static inlay_status write_numbered(const char *path, inlay_matrix layout) {
    inlay_matrix matrix = numbered(layout, 0);
    inlay_status status =
        inlayi_write(&world, path, &matrix, (inlayi_npy_form){2, false}, &scratch);
    free(matrix.local);
    return status;
}

// Checks the file against the definition of its order, with none of the code under test.
static void assert_stored_in_order(const char *path, const inlayi_dense_layout *layout) {
    FILE *stream = fopen(path, "rb");
    assert_non_null(stream);
    for (int64_t i = 0; i < layout->rows * layout->columns; i++) {
        union {
            float narrow[4];
            double wide[2];
        } stored = {0};
        assert_int_equal(fread(&stored, (size_t)inlayi_encoding_size(layout->encoding), 1, stream),
                         1);
        inlay_scalar expected = layout->fortran_order
                                    ? position(NULL, i % layout->rows, i / layout->rows)
                                    : position(NULL, i / layout->columns, i % layout->columns);
        for (int part = 0; part < inlayi_encoding_parts(layout->encoding); part++)
            assert_true(
                (layout->encoding.part_bytes == 8 ? stored.wide[part] : stored.narrow[part]) ==
                (part ? expected.imaginary : expected.real));
    }
    assert_int_equal(fgetc(stream), EOF);
    fclose(stream);
}

static inlay_matrix random_layout(random_state *random, inlay_type type, int rows, int columns) {
    inlay_matrix matrix = {.type = type, .rows = rows, .columns = columns};
    matrix.block_rows = random_between(random, 0, 6);
    matrix.block_columns = random_between(random, 0, 6);
    matrix.grid_rows = random_between(random, 1, world.size);
    matrix.grid_columns = random_between(random, 1, world.size / matrix.grid_rows);
    return matrix;
}

// Tiny slabs give many rounds, lines that span slabs, and ranks with nothing to do.
static void any_layout_is_written_and_read_on_any_other(void **state) {
    (void)state;
    random_state random = {7};
    for (int trial = 0; trial < 120; trial++) {
        int rows = random_between(&random, 1, 17), columns = random_between(&random, 1, 17);
        inlay_type type = (inlay_type)random_between(&random, INLAY_FLOAT, INLAY_COMPLEX_DOUBLE);
        inlayi_dense_layout layout = {rows, columns, inlayi_native_encoding(type), trial % 2, 0, 2};
        int64_t slab_bytes = random_between(&random, 16, 600), bytes = 0;

        inlay_matrix written = numbered(random_layout(&random, type, rows, columns), trial % 3);
        inlayi_output output;
        assert_ok(inlayi_output_open(&world, "raw", 1, &output));
        disk.largest = 0;
        assert_ok(inlayi_dense_transfer(&world, &output.file, &layout, &written, INLAYI_TO_FILE,
                                        slab_bytes));
        assert_ok(inlayi_output_commit(&world, &output));
        assert_stored_in_order("raw", &layout);

        // Half of the reads convert between float and double.
        inlay_type other = inlay_type_is_complex(type) ? INLAY_COMPLEX_FLOAT : INLAY_FLOAT;
        other += random_between(&random, 0, 1);
        inlay_matrix read = with_array(random_layout(&random, other, rows, columns), 2);
        inlayi_file file = {0};
        assert_ok(inlayi_file_open("raw", &file, &bytes));
        assert_ok(
            inlayi_dense_transfer(&world, &file, &layout, &read, INLAYI_FROM_FILE, slab_bytes));
        assert_numbered(&read, 2);
        assert_true(disk.largest <= slab_bytes);
        assert_true(inlayi_file_close(&file));
        barrier();
        free(written.local);
        free(read.local);
    }
    assert_files(1);
}

static void blocks_of_one_take_few_calls(void **state) {
    (void)state;
    inlay_matrix layout = on_all_ranks(INLAY_DOUBLE, 1100, 1000, 1); // three slabs
    assert_ok(write_numbered("x.npy", layout));
    assert_file_is_numbered("x.npy", layout);
    assert_true(disk.largest <= INLAYI_SLAB_BYTES);
    int64_t calls[] = {disk.calls, disk.calls};
    assert_ok(inlayi_reduce(&world, INLAYI_SUM_INT64, &calls[0], 1));
    assert_ok(inlayi_reduce(&world, INLAYI_MAX_INT64, &calls[1], 1));
    const int64_t for_the_header = 4, to_compare = world.size > 1;
    assert_int_equal(calls[0], for_the_header + world.size * to_compare + 6);
    assert_int_equal(calls[1], for_the_header + to_compare + 2 * inlayi_divide_up(3, world.size));
}

static void empty_matrices_and_short_calls_are_fine(void **state) {
    (void)state;
    disk.grudgingly = true;
    const int shapes[][2] = {{0, 0}, {0, 5}, {5, 0}, {1, 1}, {9, 7}};
    for (int i = 0; i < COUNT(shapes); i++) {
        inlay_matrix layout = on_all_ranks(INLAY_COMPLEX_FLOAT, shapes[i][0], shapes[i][1], 2);
        assert_ok(write_numbered("x.npy", layout));
        assert_file_is_numbered("x.npy", layout);
    }
    assert_files(1);
}

static void a_disk_that_fills_on_one_rank_keeps_the_old_file(void **state) {
    (void)state;
    inlay_matrix old = on_all_ranks(INLAY_FLOAT, 5, 5, 2);
    assert_ok(write_numbered("x.npy", old));
    disk.error = world.rank == 1 % world.size ? ENOSPC : 0;
    assert_fails(write_numbered("x.npy", on_all_ranks(INLAY_DOUBLE, 800, 800, 64)), INLAY_FAILED,
                 "x.npy", "No space left");
    disk.error = 0;
    assert_files(1);
    assert_file_is_numbered("x.npy", old);
}

static void a_failed_read_reaches_every_rank(void **state) {
    (void)state;
    inlay_matrix matrix = numbered(on_all_ranks(INLAY_FLOAT, 5, 6, 2), 0), other = matrix;
    inlayi_input npy = {0};
    assert_fails(inlayi_input_open(&world, "x.npy", &npy), INLAY_INVALID, "x.npy", "No such file");
    assert_fails(inlayi_input_open(&world, ".", &npy), INLAY_INVALID, "directory");
    assert_ok(inlayi_write(&world, "x.npy", &matrix, (inlayi_npy_form){2, true}, &scratch));
    assert_ok(inlayi_input_open(&world, "x.npy", &npy));
    other.rows = 4;
    assert_fails(inlayi_input_read(&world, &npy, &other), INLAY_INVALID, "5 x 6", "4 x 6");
    if (world.rank == 0)
        assert_int_equal(truncate("x.npy", 140), 0);
    assert_fails(inlayi_input_read(&world, &npy, &matrix), INLAY_INVALID, "x.npy is truncated");
    inlayi_input_close(&npy);
    free(matrix.local);
}

static struct stat facts_of(const char *path) {
    struct stat facts = {0};
    assert_int_equal(lstat(path, &facts), 0);
    barrier();
    return facts;
}

static void permissions_and_links_are_kept(void **state) {
    (void)state;
    inlay_matrix small = on_all_ranks(INLAY_FLOAT, 2, 2, 1), large = small;
    large.rows = 4;
    umask(027);
    if (world.rank == 0)
        assert_int_equal(symlink("x.npy", "link"), 0);
    assert_ok(write_numbered("./link", small));
    assert_int_equal(facts_of("x.npy").st_mode, S_IFREG | 0640);
    assert_int_equal(chmod("x.npy", 0604), 0);
    assert_ok(write_numbered("link", large));
    assert_int_equal(facts_of("x.npy").st_mode, S_IFREG | 0604);
    assert_true(S_ISLNK(facts_of("link").st_mode));
    assert_file_is_numbered("x.npy", large);
    assert_files(2);
}

static void an_unusable_path_is_found_beforehand(void **state) {
    (void)state;
    inlay_matrix layout = on_all_ranks(INLAY_FLOAT, 2, 2, 1);
    char too_long[400] = "";
    memset(too_long, 'x', sizeof too_long - 1);
    if (world.rank == 0)
        assert_true(mkfifo("pipe", 0600) == 0 && symlink("loop", "loop") == 0);
    const char *const cases[][2] = {{"", "empty"},          {".", "directory"},
                                    {"pipe", "a pipe"},     {"loop", "symbolic links"},
                                    {too_long, "too long"}, {"absent/x.npy", "No such file"}};
    for (int i = 0; i < COUNT(cases); i++)
        assert_fails(inlayi_can_write(&world, cases[i][0], &layout, &scratch), INLAY_INVALID,
                     cases[i][0], cases[i][1]);
    assert_ok(inlayi_can_write(&world, "x.npy", &layout, &scratch));
    assert_true(S_ISFIFO(facts_of("pipe").st_mode));
    assert_files(2);
}

// Ranks on several nodes cannot share an unnamed temporary file.
static void a_named_temporary_file_is_renamed_or_removed(void **state) {
    (void)state;
    inlayi_transport apart = world;
    inlay_matrix matrix = numbered(on_all_ranks(INLAY_FLOAT, 5, 6, 2), 0);
    apart.node_size = 0;
    assert_ok(inlayi_output_open(&apart, "x.npy", 1, &scratch));
    assert_files(1);
    if (world.rank == world.size - 1)
        inlayi_output_abandon(&scratch);
    assert_files(0);
    inlayi_output_discard(&scratch);
    assert_ok(inlayi_write(&apart, "x.npy", &matrix, (inlayi_npy_form){2, true}, &scratch));
    assert_file_is_numbered("x.npy", matrix);
    assert_files(1);
    free(matrix.local);
}

static void make_file(const char *path, time_t age) {
    struct utimbuf times = {time(NULL) - age, time(NULL) - age};
    if (world.rank == 0)
        assert_true(close(creat(path, 0600)) == 0 && utime(path, &times) == 0);
}

static void drafts_of_killed_runs_are_removed_and_live_ones_kept(void **state) {
    (void)state;
    inlayi_transport apart = world;
    inlayi_output live, killed;
    inlay_matrix layout = on_all_ranks(INLAY_FLOAT, 2, 2, 1);
    apart.node_size = 0;
    assert_ok(inlayi_output_open(&apart, "live.npy", 1, &live));
    assert_ok(inlayi_output_open(&apart, "killed.npy", 1, &killed));
    inlayi_output_close(&killed); // all that death does
    assert_int_equal(utime(live.plan.temporary, &(struct utimbuf){0, 0}), 0);
    // Another node's lock may not show here.
    make_file(".inlay-0000000000000001", 60);
    make_file(".inlay-0000000000000002", 7200);
    make_file(".inlay-0000000000000003.txt", 7200);
    assert_files(5);
    assert_ok(write_numbered("x.npy", layout));
    assert_files(4);
    assert_int_equal(access(killed.plan.temporary, F_OK), -1);
    assert_int_equal(access(".inlay-0000000000000002", F_OK), -1);
    assert_ok(inlayi_output_commit(&apart, &live));
    assert_true(S_ISREG(facts_of("live.npy").st_mode));
}

// Fills the folder with `count` stale drafts, and returns how many one sweep removes.
static int drafts_swept(int count, uint32_t random) {
    char name[32];
    make_file("old", 7200);
    for (int i = 0; i < count; i++) {
        snprintf(name, sizeof name, ".inlay-%016x", (unsigned)i);
        assert_true(link("old", name) == 0 || errno == EEXIST);
    }
    assert_int_equal(unlink("old"), 0);
    inlayi_drafts_remove_stale("x.npy", random);
    return count - visit_files(false);
}

// The listing also counts "." and "..", wherever the file system puts them.
static void a_large_folder_is_swept_in_part_and_sometimes_whole(void **state) {
    (void)state;
    enum { LEAST = INLAYI_ENTRIES_ALWAYS_SWEPT, DRAFTS = 2 * LEAST + 100 };
    if (world.rank == 0) {
        assert_in_range(drafts_swept(DRAFTS, UINT32_MAX), LEAST - 2, LEAST);
        assert_in_range(drafts_swept(DRAFTS, UINT32_MAX / 2), 2 * LEAST - 2, 2 * LEAST);
        assert_int_equal(drafts_swept(DRAFTS, 0), DRAFTS);
    }
    assert_files(0);
}

// It makes a null device of its own, so that a failure cannot harm the system's.
static void a_null_device_is_written_in_place(void **state) {
    (void)state;
    if (world.rank == 0)
        (void)mknod("null", S_IFCHR | 0600, makedev(1, 3));
    barrier();
    int descriptor = open("null", O_WRONLY);
    if (descriptor < 0) {
        print_message("this user cannot make a device in TMPDIR\n");
        unsetenv("CMOCKA_TEST_ABORT"); // which would take a skip for a failure; this test is last
        skip();
    }
    close(descriptor);
    assert_ok(write_numbered("null", on_all_ranks(INLAY_FLOAT, 9, 9, 2)));
    assert_true(S_ISCHR(facts_of("null").st_mode));
    assert_files(1);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(any_layout_is_written_and_read_on_any_other),
        IN_FOLDER(blocks_of_one_take_few_calls),
        IN_FOLDER(empty_matrices_and_short_calls_are_fine),
        IN_FOLDER(a_disk_that_fills_on_one_rank_keeps_the_old_file),
        IN_FOLDER(a_failed_read_reaches_every_rank),
        IN_FOLDER(permissions_and_links_are_kept),
        IN_FOLDER(an_unusable_path_is_found_beforehand),
        IN_FOLDER(a_named_temporary_file_is_renamed_or_removed),
        IN_FOLDER(drafts_of_killed_runs_are_removed_and_live_ones_kept),
        IN_FOLDER(a_large_folder_is_swept_in_part_and_sometimes_whole),
        IN_FOLDER(a_null_device_is_written_in_place),
    };
    return run_on_ranks("file", tests, COUNT(tests));
}
