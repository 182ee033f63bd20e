// Reading and writing coordinate files.
#ifndef INLAY_TESTS_RUNTIME_SPARSE_FILE_CASES_H
#define INLAY_TESTS_RUNTIME_SPARSE_FILE_CASES_H

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/runtime/sparse/reference.h"

static inline const char *path_of(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", name);
    return path;
}

// `banner` is its last two words.
static inline inlay_status read_text(const char *banner, const char *text, inlay_sparse *matrix) {
    FILE *file = rank == 0 ? fopen(path_of("text.mtx"), "w") : NULL;
    if (file) {
        fprintf(file, "%%%%MatrixMarket matrix coordinate %s\n%s", banner, text);
        fclose(file);
    }
    return agreed(inlay_read_sparse(context, path_of("text.mtx"), NULL, matrix));
}

TEST(a_file_reads_back_in_any_layout) {
    for (int i = 0; i < COUNT(shapes); i++) {
        const reference whole = random_reference(type_for(i), shapes[i], (uint64_t)i);
        const inlay_sparse_layout layout = layout_for(&whole, (i + 1) % SHARINGS, EVENLY, places);
        assert_ok(inlay_write_sparse(
            context, path_of("a.mtx"),
            assembled(&whole, layout_for(&whole, i % SHARINGS, EVENLY, places))));
        assert_ok(inlay_read_sparse(context, path_of("a.mtx"), &layout, next_matrix()));
        assert_is(made[1], whole);
        end_case();
    }
}

// They are spelled in many ways, over many chunks, and libc is the judge.
TEST(numbers_are_rounded_as_strtod_does) {
    enum { N = 30000 };
    static const char *const formats[] = {"%.17g", "%.16e",  "%g",  "%.18E",
                                          "%.9f",  "%+.20e", "%.0f"};
    char *text = KEEP(char, 100 * N), *at = text + sprintf(text, "%d 1 %d\n", N, N);
    const reference whole = {INLAY_DOUBLE, N, 1, N, KEEP(entry, N)};
    random_state random = {3};
    for (int i = 0; i < N; i++) {
        char *number = at += sprintf(at, i % 5 ? "%d 1 " : " %d\t1  ", i + 1);
        if (i % 11 == 0) // halfway between two doubles, or nearly
            at += sprintf(at, "%" PRIu64 ".%s", (UINT64_C(1) << 53) + 2 * (uint64_t)i + 1,
                          i % 2 ? "00" : "01");
        else if (i % 11 == 1) // as near to halfway as 19 digits come
            at += sprintf(at, "%.18Le",
                          ldexpl((1LL << 53) + 2LL * random_between(&random, 0, 1 << 30) + 1,
                                 random_between(&random, -82, -1)));
        else
            at += sprintf(at, formats[i % COUNT(formats)],
                          ldexp(random_real(&random), random_between(&random, -70, 130)));
        whole.entries[i] = (entry){i, 0, strtod(number, NULL)};
        at += sprintf(at, "%s", i % 13 ? "\n" : " \r\n% a comment\n");
    }
    assert_ok(read_text("real general", text, next_matrix()));
    assert_is(made[0], whole);
    end_case();
}

TEST(a_symmetry_stands_for_the_other_triangle) {
    entry hermitian[] = {{0, 0, 5}, {2, 0, CMPLX(1, 2)}, {0, 2, CMPLX(1, -2)}};
    entry skew[] = {{1, 0, 7}, {0, 1, -7}}, pattern[] = {{1, 1, 1}, {2, 1, 1}, {1, 2, 1}};
    assert_ok(read_text("complex hermitian", "3 3 2\n1 1 5 0\n3 1 1 2", next_matrix()));
    assert_is(made[0], (reference){INLAY_COMPLEX_DOUBLE, 3, 3, 3, hermitian});
    assert_ok(read_text("integer skew-symmetric", "3 3 1\n2 1 7\n", next_matrix()));
    assert_is(made[1], (reference){INLAY_DOUBLE, 3, 3, 2, skew});
    assert_ok(read_text("pattern symmetric", "3 3 2\n2 2\n3 2\n", next_matrix()));
    assert_is(made[2], (reference){INLAY_DOUBLE, 3, 3, 3, pattern});
    end_case();
}

// The sums depend on their order. Only rank 0 has the descriptor, so the text must be passed on.
TEST(repeats_are_summed_in_the_order_of_the_file) {
    enum { N = 30000 };
    char *text = KEEP(char, 40 * N), *at = text + sprintf(text, "3 3 %d\n", N);
    entry sums[] = {{0, 0, 0}, {2, 1, 0}, {1, 2, 0}};
    random_state random = {4};
    for (int i = 0; i < N; i++) {
        const double value = ldexp(random_real(&random), random_between(&random, -30, 30));
        at += sprintf(at, i % 2 ? "3 2 %.17g\n" : "1 1 %.17g\n", value);
        sums[i % 2].value += value;
    }
    sums[2].value = sums[1].value;
    assert_ok(read_text("real symmetric", text, next_matrix()));
    assert_is(made[0], (reference){INLAY_DOUBLE, 3, 3, 3, sums});
    const int file = rank == 0 ? open(path_of("text.mtx"), O_RDONLY) : -1;
    assert_true(rank != 0 || (dup2(file, 200) == 200 && close(file) == 0));
    assert_ok(inlay_read_sparse(context, "/dev/fd/200", NULL, next_matrix()));
    assert_is(made[1], (reference){INLAY_DOUBLE, 3, 3, 3, sums});
    assert_true(rank != 0 || close(200) == 0);
    end_case();
}

// Large enough for several buckets on a rank, with rows of every length. In the first file nearly
// every entry comes once, so its arrays are kept. The last has indices past 2^31.
TEST(a_shuffled_file_gives_the_matrix_of_its_triplets) {
    enum { N = 60000 };
    const int64_t extents[] = {4000, 150, INT64_C(1) << 40};
    for (int i = 0; i < COUNT(extents); i++) {
        const int64_t n = extents[i], count = i < 2 ? N : 2000;
        int64_t *rows = KEEP(int64_t, count), *columns = KEEP(int64_t, count);
        double *values = KEEP(double, count);
        char *text = KEEP(char, 60 * count);
        char *at = text + sprintf(text, "%" PRId64 " %" PRId64 " %" PRId64 "\n", n, n, count);
        random_state random = {5};
        for (int k = 0; k < count; k++) {
            rows[k] = (n - 1) / random_between(&random, 1, 1 + k % 3000);
            columns[k] = n - 1 - random_between(&random, 0, (int)inlayi_min(n, 4000) - 1);
            rows[k] = k % 8 ? random_between(&random, 0, (int)inlayi_min(n, 4000) - 1) : rows[k];
            values[k] = random_between(&random, 1, 99) / 10.0;
            at +=
                sprintf(at, "%" PRId64 " %" PRId64 " %g\n", rows[k] + 1, columns[k] + 1, values[k]);
        }
        assert_ok(read_text("real general", text, next_matrix()));
        assert_ok(inlay_sparse_assemble(
            context, &(inlay_sparse_layout){INLAY_DOUBLE, n, .columns = n},
            &(inlay_triplets){rank ? 0 : count, rows, columns, values}, next_matrix()));
        const inlay_sparse_info found = info_of(made[0]), wanted = info_of(made[1]);
        assert_int_equal(found.local_rows.count, wanted.local_rows.count);
        for (int64_t row = 0; row < wanted.local_rows.count; row++) {
            assert_int_equal(inlay_index_at(found.local_rows, row),
                             inlay_index_at(wanted.local_rows, row));
            assert_int_equal(found.starts[row + 1], wanted.starts[row + 1]);
        }
        for (int32_t e = 0; e < wanted.starts[wanted.local_rows.count]; e++) {
            assert_int_equal(inlay_index_at(found.local_columns, found.indices[e]),
                             inlay_index_at(wanted.local_columns, wanted.indices[e]));
            assert_equal(((const double *)found.values)[e], ((const double *)wanted.values)[e]);
        }
        end_case();
    }
}

TEST(a_bad_file_is_refused_at_its_line) {
    static const char *const cases[][3] = {
        {"real general", "3 3 3\n1 1 1\n% c\n2 2 2\n4 1 3\n", "line 6: '4' is past the last row"},
        {"real general", "3 3 3\n1 1 1\n2 0 2\n3 x 3\n", "line 4: '0' is no index"},
        {"real general", "3 3 3\n1 1 1.25\n2 2 2.25\n\n\n",
         "after 2 entries, but line 2 calls for 3"},
        {"real general", "3 3 1\n1 1 1\n2 2 2\n3 3 3\n", "after 3 entries, but line 2 calls for 1"},
        {"integer general", "3 3 2\n3 2 1\n3 2 9007199254740992\n",
         "entry (3, 2) has repeats whose sum is past 2^53"},
        {"real symmetric", "3 3 2\n3 2 1\n2 3 1\n", "both triangles"},
        {"real skew-symmetric", "3 3 2\n2 1 1\n2 2 1\n", "line 4: entry (2, 2) is not 0"},
        {"real general", "3 3 2\n1 1 1.5\n2 2 1,5\n", "line 3 has a point, and line 4 a comma"},
        {"integer general", "3 3 1\n1 1 9007199254740993\n", "past 2^53"}};
    inlay_sparse matrix = {0};
    double number = 1;
    for (int i = 0; i < COUNT(cases); i++)
        assert_fails(read_text(cases[i][0], cases[i][1], &matrix), INLAY_INVALID, cases[i][2]);
    assert_fails(
        inlay_read_sparse(context, path_of("text.mtx"), &(inlay_sparse_layout){.rows = 4}, &matrix),
        INLAY_INVALID, "shapes do not match");
    assert_ok(inlay_write_matrix(context, path_of("dense.mtx"),
                                 &(inlay_matrix){INLAY_DOUBLE, 1, 1, .local = &number}));
    assert_fails(inlay_read_sparse(context, path_of("dense.mtx"), NULL, &matrix), INLAY_INVALID,
                 "dense");
    assert_int_equal(matrix.internal.serial, 0);
    const reference whole = random_reference(INLAY_DOUBLE, shapes[3], 1);
    assert_fails(inlay_write_sparse(context, path_of("a.npy"), evenly(&whole)), INLAY_INVALID,
                 ".mtx");
    end_case();
}

#endif
