// The header of .npy files, and the conversion of their numbers. Needs nothing to run.
#include "runtime/file/npy_header.h"
#include "tests/support/test.h"

typedef struct image {
    char bytes[512];
    int64_t size;
} image;

static image make_image(int version, const char *dictionary, int64_t data_bytes) {
    image image = {INLAYI_NPY_MAGIC, 0};
    int64_t first = version == 1 ? 10 : 12, length = (int64_t)strlen(dictionary);
    image.bytes[6] = (char)version;
    image.bytes[8] = (char)length;
    memcpy(image.bytes + first, dictionary, (size_t)length);
    image.size = first + length + data_bytes;
    return image;
}

// The copy has the exact size, so that a sanitizer sees a read past the end of the file.
static inlay_status parse(image image, inlayi_dense_layout *layout) {
    char *copy = INLAYI_NEW(char, image.size);
    assert_non_null(copy);
    memcpy(copy, image.bytes, (size_t)image.size);
    inlay_status status = inlayi_npy_parse("x.npy", copy, image.size, layout);
    free(copy);
    return status.code != INLAY_OK ? status : inlayi_npy_check_length("x.npy", layout, image.size);
}

static const char usual[] = "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }    \n";

static void every_spelling_gives_the_same_layout(void **state) {
    (void)state;
    const char *const spellings[] = {
        usual,
        "{\"shape\":(2,3),\"descr\":\"<f8\",\"fortran_order\":False}",
        " { 'fortran_order' : False ,\t'shape' : ( 2L , 3L , ) , 'descr' : '<f8' }\r\n",
    };
    for (int version = 1; version <= 3; version++)
        for (int i = 0; i < COUNT(spellings); i++) {
            inlayi_dense_layout layout = {0};
            image image = make_image(version, spellings[i], 48);
            assert_ok(parse(image, &layout));
            assert_true(layout.rows == 2 && layout.columns == 3 && !layout.fortran_order);
            assert_true(layout.encoding.kind == INLAYI_NUMBER_REAL && !layout.encoding.big_endian);
            assert_int_equal(layout.encoding.part_bytes, 8);
            assert_int_equal(layout.offset, image.size - 48);
        }
}

static void a_bad_dictionary_is_refused_with_its_cause(void **state) {
    (void)state;
    const char *const cases[][2] = {
        {"'descr'", "expected '{' at byte 10"},
        {"{'descr': '<f8', 'shape': (2, 3)}", "'fortran_order' is missing"},
        {"{'shape': (2, 3), 'shape': (3, 2)}", "'shape' is repeated"},
        {"{'order': 'C'}", "'order' is unknown"},
        {"{'descr': '<f8' 'shape': (2, 3)}", "expected ',' or '}'"},
        {"{'descr': '<f8", "expected a type"},
        {"{'descr': '<f16'}", "long doubles"},
        {"{'descr': '|O'}", "objects"},
        {"{'descr': '<U3'}", "strings"},
        {"{'descr': ''}", "unknown type"},
        {"{'descr': [('x', '<f8')]}", "structured"},
        {"{'fortran_order': 0}", "True or False"},
        {"{'shape': (1, 2, 3)}", "3-dimensional"},
        {"{'shape': (2 3)}", "expected ',' or ')'"},
        {"{'shape': (-2, -3)}", "expected a size"},
        {"{'shape': (9223372036854775808, 1)}", "expected a size"},
        {"{'descr':'<f8','fortran_order':True,'shape':(2,3)} x", "only padding"},
        {"{'descr':'<f8','fortran_order':True,'shape':(4294967296,4294967296)}", "overflows"},
        {"{'descr':'<f8','fortran_order':True,'shape':(1000000,1000000)}", "8.0 TB"},
        {"{'descr':'<f8','fortran_order':True,'shape':(1,5)}", "longer than its header says"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        inlayi_dense_layout layout = {0};
        assert_fails(parse(make_image(1, cases[i][0], 48), &layout), INLAY_INVALID, "x.npy",
                     cases[i][1]);
    }
}

static void other_files_are_refused(void **state) {
    (void)state;
    inlayi_dense_layout layout;
    assert_fails(parse((image){"1 2\n3 4\n", 8}, &layout), INLAY_INVALID, "not a NumPy");
    assert_fails(parse(make_image(4, usual, 48), &layout), INLAY_INVALID, "version 4.0");
    image long_header = make_image(2, usual, 48);
    long_header.bytes[11] = 0x7f;
    assert_fails(parse(long_header, &layout), INLAY_INVALID, "truncated", "2.1 GB");
    assert_fails(inlayi_npy_parse("x.npy", long_header.bytes, INT64_MAX, &layout), INLAY_INVALID,
                 "too long");
}

static void a_file_cut_anywhere_is_truncated(void **state) {
    (void)state;
    inlayi_dense_layout layout;
    for (int version = 1; version <= 2; version++)
        for (image image = make_image(version, usual, 47); image.size > 0; image.size--)
            assert_fails(parse(image, &layout), INLAY_INVALID, "x.npy is truncated");
}

static void a_damaged_header_is_refused_or_fits_the_file(void **state) {
    (void)state;
    static const char likely[] = "0123456789 ,:()[]{}'\"<>|Lfciu\n";
    random_state random = {1};
    int accepted = 0;
    for (int trial = 0; trial < 50000; trial++) {
        image image = make_image(random_between(&random, 1, 3), usual, 48);
        for (int edits = random_between(&random, 1, 3); edits > 0; edits--) {
            char *byte = &image.bytes[random_between(&random, 0, (int)image.size - 49)];
            *byte = likely[random_between(&random, 0, COUNT(likely) - 1)];
            if (trial % 2)
                *byte = (char)random_bits(&random);
        }
        inlayi_dense_layout layout = {0};
        inlay_status status = parse(image, &layout);
        accepted += status.code == INLAY_OK;
        if (status.code != INLAY_OK)
            assert_fails(status, INLAY_INVALID, "x.npy");
        else
            assert_int_equal(layout.rows * layout.columns * inlayi_encoding_size(layout.encoding),
                             image.size - layout.offset);
    }
    assert_true(accepted > 0);
}

static void the_written_header_fits_any_shape(void **state) {
    (void)state;
    const inlayi_dense_layout layout = {
        INT64_MAX, INT64_MAX, {INLAYI_NUMBER_COMPLEX, 8, false, false, INLAYI_ROUND_LARGE},
        false,     0,         2};
    char header[INLAYI_NPY_WRITTEN_HEADER + 1] = "";
    inlayi_npy_format(&layout, header);
    assert_memory_equal(header, "\x93NUMPY\1\0\x76\0", 10);
    assert_string_equal(header + 10,
                        "{'descr': '<c16', 'fortran_order': False, 'shape': (9223372036854775807, "
                        "9223372036854775807), }                     \n");
}

static void numbers_are_decoded(void **state) {
    (void)state;
    const struct {
        inlayi_encoding encoding;
        const char *bytes;
        double real, imaginary;
    } cases[] = {
        {{INLAYI_NUMBER_SIGNED, 1, false, false, INLAYI_ROUND_LARGE}, "\xfe", -2, 0},
        {{INLAYI_NUMBER_UNSIGNED, 1, false, false, INLAYI_ROUND_LARGE}, "\xfe", 254, 0},
        {{INLAYI_NUMBER_SIGNED, 2, true, false, INLAYI_ROUND_LARGE}, "\xff\0", -256, 0},
        {{INLAYI_NUMBER_SIGNED, 8, false, false, INLAYI_ROUND_LARGE},
         "\0\0\0\0\0\0\0\x80",
         -0x1p63,
         0},
        {{INLAYI_NUMBER_UNSIGNED, 8, false, false, INLAYI_ROUND_LARGE},
         "\0\0\0\0\0\0\0\x80",
         0x1p63,
         0},
        {{INLAYI_NUMBER_REAL, 4, false, false, INLAYI_ROUND_LARGE}, "\0\0\xc0\x3f", 1.5, 0},
        {{INLAYI_NUMBER_REAL, 8, true, false, INLAYI_ROUND_LARGE}, "\xc0\x04\0\0\0\0\0\0", -2.5, 0},
        {{INLAYI_NUMBER_COMPLEX, 4, true, false, INLAYI_ROUND_LARGE},
         "\x3f\xc0\0\0\xc0\0\0\0",
         1.5,
         -2},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        double wide[2] = {9, 9};
        float narrow[2] = {9, 9};
        assert_ok(
            inlayi_decode(cases[i].encoding, cases[i].bytes, 1, INLAY_COMPLEX_DOUBLE, wide, ""));
        assert_ok(
            inlayi_decode(cases[i].encoding, cases[i].bytes, 1, INLAY_COMPLEX_FLOAT, narrow, ""));
        assert_true(wide[0] == cases[i].real && wide[1] == cases[i].imaginary);
        assert_true(narrow[0] == cases[i].real && narrow[1] == cases[i].imaginary);
    }
}

static void conversions_that_lose_more_than_digits_are_refused(void **state) {
    (void)state;
    const double huge = -1e39;
    float narrow;
    assert_fails(inlayi_decode(inlayi_native_encoding(INLAY_DOUBLE), (const char *)&huge, 1,
                               INLAY_FLOAT, &narrow, "x.npy"),
                 INLAY_INVALID, "x.npy", "-1e+39", "float");
    assert_fails(
        inlayi_decode_check(inlayi_native_encoding(INLAY_COMPLEX_FLOAT), INLAY_DOUBLE, "x.npy"),
        INLAY_INVALID, "x.npy", "complex");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_the_same_layout),
        cmocka_unit_test(a_bad_dictionary_is_refused_with_its_cause),
        cmocka_unit_test(other_files_are_refused),
        cmocka_unit_test(a_file_cut_anywhere_is_truncated),
        cmocka_unit_test(a_damaged_header_is_refused_or_fits_the_file),
        cmocka_unit_test(the_written_header_fits_any_shape),
        cmocka_unit_test(numbers_are_decoded),
        cmocka_unit_test(conversions_that_lose_more_than_digits_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
