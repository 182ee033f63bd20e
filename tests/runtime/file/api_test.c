// The calls of <inlay/file.h>.
#define _DEFAULT_SOURCE
#include <fenv.h>
#include <locale.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

#include "tests/support/fixture.h"

enum { ROWS = 23, COLUMNS = 17 };

static double parts[2][2 * ROWS * COLUMNS];

static int enter_folder(void **state __attribute__((unused))) {
    const char *folder = getenv("TEST_TMPDIR");
    return chdir(folder ? folder : "/tmp");
}

// Numbers that need every digit, and the extremes.
static double entry(int64_t row, int64_t column, int part) {
    static const double special[] = {0x1p-1074, 0x1.fffffffffffffp1023, -0.0, INFINITY};
    if (column == 0 && row < COUNT(special))
        return special[row];
    return (double)(row - INT64_C(7) * part) / (double)(3 + 2 * column) * 1e-100;
}

static void visit(const inlay_matrix *matrix, bool compares) {
    const int64_t rows = inlay_local_rows(matrix, world_rank());
    const int64_t columns = inlay_local_columns(matrix, world_rank());
    const bool by_rows = matrix->storage == INLAY_ROW_MAJOR;
    for (int64_t at = 0; at < 2 * rows * columns; at++) {
        const int64_t i = by_rows ? at / 2 / columns : at / 2 % rows;
        const int64_t j = by_rows ? at / 2 % columns : at / 2 / rows;
        double value = entry(inlay_global_row(matrix, world_rank(), i),
                             inlay_global_column(matrix, world_rank(), j), (int)(at % 2));
        if (compares)
            assert_memory_equal((double *)matrix->local + at, &value, sizeof value);
        else
            ((double *)matrix->local)[at] = value;
    }
}

static void write_and_read_in(const char *path, int rounding, inlay_storage written,
                              inlay_storage read) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_matrix out = {INLAY_COMPLEX_DOUBLE,     ROWS, COLUMNS, parts[0], .block_rows = 2,
                        .grid_rows = world_size()};
    inlay_matrix in = {.local = parts[1], .block_columns = 3, .grid_columns = world_size()};
    out.storage = written;
    in.storage = read;
    visit(&out, false);
    memset(parts[1], 0xff, sizeof parts[1]);
    fesetround(rounding);
    assert_ok(inlay_write_matrix(context, path, &out));
    assert_ok(inlay_read_shape(context, path, &in));
    assert_true(in.type == INLAY_COMPLEX_DOUBLE && in.rows == ROWS && in.columns == COLUMNS);
    assert_ok(inlay_read_matrix(context, path, &in));
    assert_int_equal(fegetround(), rounding);
    fesetround(FE_TONEAREST);
    visit(&in, true);
    assert_ok(inlay_close(context));
}

static void write_and_read_back(const char *path, int rounding) {
    write_and_read_in(path, rounding, INLAY_COLUMN_MAJOR, INLAY_COLUMN_MAJOR);
}

TEST(either_storage_order_is_written_and_read) {
    for (int i = 2; i < 8; i++)
        write_and_read_in(i % 2 ? "rows.npy" : "rows.mtx", FE_TONEAREST, (inlay_storage)(i / 4),
                          (inlay_storage)(i / 2 % 2));
    char header[64] = "";
    FILE *file = fopen("rows.npy", "r");
    assert_true(file && fseek(file, 10, SEEK_SET) == 0 && fgets(header, sizeof header, file));
    assert_says(header, "'fortran_order': False");
    fclose(file);
}

TEST(every_bit_comes_back_on_another_layout) {
    write_and_read_back("x.npy", FE_TONEAREST);
    write_and_read_back("x.MTX", FE_TONEAREST);
}

TEST(the_rounding_mode_changes_nothing) {
    write_and_read_back("up.mtx", FE_UPWARD);
    write_and_read_back("down.mtx", FE_DOWNWARD);
}

TEST(a_locale_with_a_decimal_comma_changes_nothing) {
    char half[8], line[64] = "";
    if (!setlocale(LC_ALL, "de_DE.UTF-8")) {
        fail_msg("there is no locale de_DE.UTF-8; install locales-all");
    }
    snprintf(half, sizeof half, "%.1f", 0.5);
    assert_string_equal(half, "0,5");
    write_and_read_back("comma.mtx", FE_TONEAREST);
    setlocale(LC_ALL, "C");
    FILE *file = fopen("comma.mtx", "r");
    while (fgets(line, sizeof line, file))
        assert_null(strchr(line, ','));
    fclose(file);
}

TEST(bad_arguments_fail_on_every_rank) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_matrix matrix = {INLAY_COMPLEX_DOUBLE, 3, 2, .local = parts[0]}, other = matrix;
    assert_ok(inlay_write_matrix(context, "y.mtx", &matrix));
    assert_fails(
        agreed(inlay_read_matrix(context, world_rank() == last_rank() ? NULL : "y.mtx", &matrix)),
        INLAY_INVALID, "path");
    if (world_size() > 1)
        assert_fails(agreed(inlay_read_matrix(context, world_rank() ? "y.mtx" : "z.mtx", &matrix)),
                     INLAY_MISMATCH, "y.mtx", "z.mtx");
    other.rows = 2;
    assert_fails(agreed(inlay_read_matrix(context, "y.mtx", &other)), INLAY_INVALID,
                 "y.mtx is 3 x 2", "2 x 2");
    other.type = INLAY_DOUBLE;
    assert_fails(agreed(inlay_read_shape(context, "y.mtx", &other)), INLAY_INVALID, "complex");
    assert_int_equal(other.rows, 2);
    other.type = INLAY_INT64;
    assert_fails(agreed(inlay_write_matrix(context, "y.mtx", &other)), INLAY_UNSUPPORTED, "y.mtx");
    assert_ok(inlay_read_matrix(context, "y.mtx", &matrix));
    assert_ok(inlay_close(context));
}

static void put(const char *path, const void *data, size_t bytes) {
    FILE *file = world_rank() == 0 ? fopen(path, "w") : NULL;
    if (file)
        assert_true(fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0);
}

static void put_integer(const char *path, int64_t value) {
    char text[160];
    int length = snprintf(text, sizeof text,
                          "%%%%MatrixMarket matrix array integer general\n1 1\n%" PRId64, value);
    if (strstr(path, ".npy")) {
        length = snprintf(text, sizeof text, "\x93NUMPY\1%c\x76%c%-117s\n", 0, 0,
                          "{'descr': '>i8', 'fortran_order': False, 'shape': (1, 1)}");
        for (int shift = 56; shift >= 0; shift -= 8)
            text[length++] = (char)((uint64_t)value >> shift);
    }
    put(path, text, (size_t)length);
}

TEST(integers_are_rounded_only_to_a_type_that_the_program_chose) {
    const int64_t limit = INT64_C(1) << 53,
                  values[] = {limit, -limit, limit + 1, -limit - 1, INT64_MIN};
    inlay_context *context = open_cpu((inlay_options){0});
    for (int i = 0; i < 2 * COUNT(values); i++) {
        const char *path = i % 2 ? "i.npy" : "i.mtx";
        double found = 0;
        inlay_matrix matrix = {.local = &found};
        int64_t value = values[i / 2];
        put_integer(path, value);
        if (i / 2 >= 2) {
            assert_fails(agreed(inlay_read_shape(context, path, &matrix)), INLAY_INVALID, path,
                         "2^53");
            matrix.type = INLAY_DOUBLE;
        }
        assert_ok(inlay_read_shape(context, path, &matrix));
        assert_ok(inlay_read_matrix(context, path, &matrix));
        assert_true(matrix.type == INLAY_DOUBLE && found == (world_rank() ? 0 : (double)value));
    }
    assert_ok(inlay_close(context));
}

TEST(repeated_integers_are_rounded_only_to_a_type_that_the_program_chose) {
    const struct {
        const char *symmetry, *after; // an entry of 2^53 - 1 in row 2 and column 1
        bool is_exact;
    } cases[] = {{"general", "2 1 1\n1 1 9", true},
                 {"general", "1 2 2\n2 1 1", true},
                 {"general", "2 1 1\n2 1 1", false},
                 {"general", "2 1 2\n2 1 -2", false},
                 {"symmetric", "2 1 2\n1 1 0", false}};
    inlay_context *context = open_cpu((inlay_options){0});
    for (int i = 0; i < COUNT(cases); i++) {
        char text[200];
        double found[4] = {0};
        inlay_matrix matrix = {.local = found};
        snprintf(text, sizeof text,
                 "%%%%MatrixMarket matrix coordinate integer %s\n2 2 3\n2 1 9007199254740991\n%s",
                 cases[i].symmetry, cases[i].after);
        put("r.mtx", text, strlen(text));
        if (!cases[i].is_exact) {
            assert_fails(agreed(inlay_read_shape(context, "r.mtx", &matrix)), INLAY_INVALID,
                         "r.mtx, line", "entry (2, 1) has repeats whose sum is past 2^53");
            assert_int_equal(matrix.type, INLAY_UNTYPED);
            matrix.type = INLAY_DOUBLE;
        }
        assert_ok(inlay_read_shape(context, "r.mtx", &matrix));
        assert_ok(inlay_read_matrix(context, "r.mtx", &matrix));
        assert_true(!cases[i].is_exact || found[1] == (world_rank() ? 0 : 0x1p53));
    }
    assert_ok(inlay_close(context));
}

TEST(a_pipe_without_a_reader_is_an_error_and_no_signal) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlay_matrix matrix = {INLAY_DOUBLE, 3, 2, .local = parts[0]};
    int ends[2];
    assert_true(pipe(ends) == 0 && dup2(ends[1], 200) == 200 && close(ends[0]) == 0);
    signal(SIGPIPE, SIG_DFL);
    assert_fails(agreed(inlay_write_matrix(context, "/dev/fd/200", &matrix)), INLAY_FAILED,
                 "/dev/fd/200", "Broken pipe");
    assert_true(close(ends[1]) == 0 && close(200) == 0);
    assert_ok(inlay_close(context));
}

// Gives the descriptor 200 of rank 0 a pipe with this text.
static void pipe_in(const char *text) {
    int ends[2];
    if (world_rank() != 0)
        return;
    assert_true(pipe(ends) == 0 && dup2(ends[0], 200) == 200 && close(ends[0]) == 0);
    assert_true(write(ends[1], text, strlen(text)) == (ssize_t)strlen(text) && close(ends[1]) == 0);
}

TEST(a_pipe_is_held_until_its_elements_are_read) {
    const char *path = "/dev/fd/200";
    inlay_context *context = open_cpu((inlay_options){0});
    double found[2] = {0};
    inlay_matrix matrix = {.local = found}, wrong = {INLAY_DOUBLE, 1, 1, .local = found};
    pipe_in("%%MatrixMarket matrix array real general\n2 1\n5\n7\n");
    assert_ok(inlay_read_shape(context, path, &matrix));
    assert_fails(agreed(inlay_read_matrix(context, path, &wrong)), INLAY_INVALID, "is 2 x 1");
    assert_ok(inlay_read_matrix(context, path, &matrix));
    assert_true(world_rank() != 0 || (found[0] == 5 && found[1] == 7));
    assert_fails(agreed(inlay_read_shape(context, path, &matrix)), INLAY_INVALID, "is empty");
    pipe_in("%%MatrixMarket matrix array real general\n1 1\n9\n");
    assert_ok(inlay_read_shape(context, path, &matrix));
    assert_int_equal(matrix.rows, 1);
    assert_ok(inlay_close(context)); // with that one still held
    assert_true(world_rank() != 0 || close(200) == 0);
}

static void copy_all(inlay_device *gpu, void *to, const void *from) {
    inlay_stream stream;
    assert_ok(inlay_stream_create(gpu, &stream));
    assert_ok(inlay_copy(stream, &(inlay_copy_desc){to, from, .bytes = sizeof parts[0]}));
    assert_ok(inlay_stream_wait(stream));
    assert_ok(inlay_stream_destroy(stream));
}

TEST(an_array_on_a_gpu_is_read_and_written) {
    inlay_context *context = open_gpu((inlay_options){0});
    inlay_device *gpu = inlay_device_at(context, 1);
    void *array = NULL;
    assert_ok(inlay_allocate(gpu, INLAY_MEMORY_DEVICE, sizeof parts[0], &array));
    for (int i = 0; i < 4; i++) {
        const char *path = i % 2 ? "gpu.npy" : "gpu.mtx";
        inlay_matrix host = {INLAY_COMPLEX_DOUBLE,
                             ROWS,
                             COLUMNS,
                             parts[0],
                             .block_rows = 2,
                             .grid_rows = world_size(),
                             .storage = (inlay_storage)(i / 2)};
        inlay_matrix padded = {
            INLAY_COMPLEX_DOUBLE,   ROWS, COLUMNS, NULL, .block_rows = 5, .grid_rows = world_size(),
            .storage = host.storage};
        padded.ld = i / 2 && world_size() == 1 ? COLUMNS : ROWS;
        visit(&host, false);
        assert_ok(inlay_write_matrix(context, path, &host));

        // The gaps must stay as they are, as they do on the host.
        memset(parts, 0x55, sizeof parts);
        copy_all(gpu, array, parts[0]);
        padded.local = parts[0];
        assert_ok(inlay_read_matrix(context, path, &padded));
        padded.local = array;
        assert_ok(inlay_read_matrix(context, path, &padded));
        copy_all(gpu, parts[1], array);
        assert_memory_equal(parts[0], parts[1], sizeof parts[0]);

        path = i % 2 ? "back.npy" : "back.mtx";
        assert_ok(inlay_write_matrix(context, path, &padded));
        assert_ok(inlay_read_matrix(context, path, &host));
        visit(&host, true);
    }
    assert_ok(inlay_free(gpu, INLAY_MEMORY_DEVICE, array));
    assert_ok(inlay_close(context));
}

#define IN_FOLDER(test) cmocka_unit_test_setup(test, enter_folder)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(every_bit_comes_back_on_another_layout),
        IN_FOLDER(either_storage_order_is_written_and_read),
        IN_FOLDER(the_rounding_mode_changes_nothing),
        IN_FOLDER(a_locale_with_a_decimal_comma_changes_nothing),
        IN_FOLDER(bad_arguments_fail_on_every_rank),
        IN_FOLDER(integers_are_rounded_only_to_a_type_that_the_program_chose),
        IN_FOLDER(repeated_integers_are_rounded_only_to_a_type_that_the_program_chose),
        IN_FOLDER(a_pipe_without_a_reader_is_an_error_and_no_signal),
        IN_FOLDER(a_pipe_is_held_until_its_elements_are_read),
        IN_FOLDER(an_array_on_a_gpu_is_read_and_written),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
