// A short seeded run of fuzz.c, on mutations of good files. INLAY_TEST_SEED picks others.
#include "tests/runtime/file/fuzz.h"

#include <stdlib.h>

#include "tests/support/test.h"

enum { TRIALS = 4000, ROOM = 512 };

typedef struct sample {
    size_t size;
    uint8_t bytes[ROOM];
} sample;

#define SAMPLE(text)                                                                               \
    { sizeof(text) - 1, text }

static void mutate(random_state *random, sample *file) {
    static const char *const words[] = {"\n",
                                        "\r",
                                        " ",
                                        "%",
                                        "-",
                                        "0",
                                        "9",
                                        "1e999",
                                        "D+",
                                        ",",
                                        ".",
                                        "nan",
                                        "99999999999999999999",
                                        "'",
                                        "(",
                                        ")",
                                        "\xff",
                                        "symmetric"};
    size_t at = (size_t)random_between(random, 0, (int)file->size - 1);
    const char *word = words[random_between(random, 0, COUNT(words) - 1)];
    size_t added = random_between(random, 0, 1) ? strlen(word) : 0;
    size_t removed = (size_t)random_between(random, 0, 2);
    removed = removed < file->size - at ? removed : 0;
    memmove(file->bytes + at + added, file->bytes + at + removed, file->size - at - removed);
    memcpy(file->bytes + at, word, added);
    file->size += added - removed;
    if (random_between(random, 0, 3) == 0)
        file->bytes[at] ^= (uint8_t)(1 << random_between(random, 0, 7));
}

static void shake(const sample *good) {
    const char *seed = getenv("INLAY_TEST_SEED");
    random_state random = {seed ? strtoull(seed, NULL, 10) : 1};
    int read = 0;
    assert_true(fuzz_reads(good->bytes, good->size));
    for (int trial = 0; trial < TRIALS; trial++) {
        sample file = *good;
        for (int changes = random_between(&random, 1, 3); changes > 0; changes--)
            mutate(&random, &file);
        read += fuzz_reads(file.bytes, file.size);
    }
    assert_in_range(read, TRIALS / 100, TRIALS * 9 / 10);
}

static void matrix_market(void **state) {
    static const sample samples[] = {
        SAMPLE("%%MatrixMarket matrix array real general\n% c\n2 2\n1.5\n-2e3\n1D-2\n4\n"),
        SAMPLE("%%MatrixMarket matrix array integer skew-symmetric\r\n3 3\r\n1\r\n2\r\n3"),
        SAMPLE("%%MatrixMarket matrix coordinate complex hermitian\n3 3 3\n1 1 1 0\n3 1 2 -1\n\n3 "
               "2 0 5\n"),
        SAMPLE("%%MatrixMarket matrix coordinate integer symmetric\n2 2 3\n2 1 4\n2 1 -3\n1 1 9\n"),
        SAMPLE(
            "\xef\xbb\xbf%%MatrixMarket matrix coordinate pattern general\n2 3 2\n1\t3\n2\t1\n")};
    (void)state;
    for (int i = 0; i < COUNT(samples); i++)
        shake(&samples[i]);
}

static void npy(void **state) {
    static const sample samples[] = {
        SAMPLE("\x93NUMPY\1\0\x39\0{'descr': '>i2', 'fortran_order': False, 'shape': (2, "
               "3)}abcdefghijkl"),
        SAMPLE("\x93NUMPY\3\0\x36\0\0\0{'descr': '<c8', 'fortran_order': True, 'shape': "
               "(2,)}0123456789abcdef")};
    (void)state;
    for (int i = 0; i < COUNT(samples); i++)
        shake(&samples[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(matrix_market), cmocka_unit_test(npy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
