// Constructors, queries and what they refuse.
#include "tests/runtime/type/model.h"

static void assert_span(inlay_datatype type, int64_t items, inlay_span expected) {
    inlay_span span;
    assert_ok(inlay_datatype_span(type, items, &span));
    assert_int_equal(span.offset, expected.offset);
    assert_int_equal(span.bytes, expected.bytes);
    assert_int_equal(span.contiguous, expected.contiguous);
}

TEST(three_resized_chars_are_contiguous_only_once) {
    inlay_datatype type = three_chars_in_four();
    inlay_datatype_info info = inlay_datatype_query(type);
    assert_true(info.element == INLAY_BYTE && info.elements == 3 && info.size == 3);
    assert_true(info.lower_bound == 0 && info.extent == 4);
    assert_true(info.true_lower_bound == 1 && info.true_extent == 3);
    assert_span(type, 0, (inlay_span){0, 0, true});
    assert_span(type, 1, (inlay_span){1, 3, true});
    assert_span(type, 2, (inlay_span){1, 7, false});
    inlay_datatype_destroy(type);
}

TEST(random_types_have_the_bounds_and_spans_of_their_elements) {
    random_state random = seeded();
    for (int round = 0; round < 3000; round++) {
        model m = random_model(&random, random_element(&random), true);
        inlay_datatype_info info = inlay_datatype_query(m.type);
        inlay_span one = model_span(&m, m.elements);
        assert_int_equal(info.element, m.element);
        assert_int_equal(info.elements, m.elements);
        assert_int_equal(info.size, m.elements * inlay_type_size(m.element));
        assert_int_equal(info.lower_bound, m.lower_bound);
        assert_int_equal(info.extent, m.extent);
        assert_int_equal(info.true_lower_bound, one.offset);
        assert_int_equal(info.true_extent, one.bytes);
        for (int items = 1; items <= 3; items += 2)
            assert_span(m.type, items, model_span(&m, items * m.elements));
        inlay_datatype_destroy(m.type);
    }
}

// Anything that listed the blocks would run out of memory or time.
TEST(regular_types_of_any_size_cost_nothing) {
    const int64_t side = 100000;
    inlay_datatype box = MADE(inlay_datatype_subarray, 3, INT64S(side, side, side),
                              INT64S(side - 2, side - 2, side - 2), INT64S(1, 1, 1),
                              inlay_datatype_basic(INLAY_DOUBLE));
    int64_t corner = 8 * (1 + side + side * side), elements = inlay_datatype_query(box).elements;
    assert_int_equal(elements, (side - 2) * (side - 2) * (side - 2));
    assert_span(box, 1, (inlay_span){corner, 8 * side * side * side - 2 * corner, false});
    // The addresses are checked after the overlap.
    inlay_typed_copy_desc copy = {NULL, NULL, box, box, elements, {0}};
    assert_fails(inlay_copy_typed((inlay_stream){0}, &copy), INLAY_INVALID, "`to` is NULL");
    inlay_datatype_destroy(box);
}

TEST(empty_types_move_nothing) {
    inlay_datatype ints = inlay_datatype_basic(INLAY_INT32);
    inlay_datatype empties[] = {
        MADE(inlay_datatype_contiguous, 0, ints), MADE(inlay_datatype_strided, 2, 0, ints),
        MADE(inlay_datatype_indexed, 0, NULL, NULL, ints),
        MADE(inlay_datatype_indexed, 2, INT64S(0, 0), INT64S(5, 9), ints),
        MADE(inlay_datatype_subarray, 2, INT64S(4, 4), INT64S(2, 0), INT64S(1, 4), ints)};
    for (int i = 0; i < COUNT(empties); i++) {
        inlay_datatype nested = MADE(inlay_datatype_indexed, 3, NULL, INT64S(4, 0, 1), empties[i]);
        inlay_typed_copy_desc copy = {.to_type = nested, .from_type = ints};
        assert_span(nested, 7, (inlay_span){0, 0, true});
        assert_ok(inlay_copy_typed((inlay_stream){0}, &copy));
        copy.elements = 1;
        assert_fails(inlay_copy_typed((inlay_stream){0}, &copy), INLAY_INVALID, "blocks of 0");
        inlay_datatype_destroy(nested);
        inlay_datatype_destroy(empties[i]);
    }
}

TEST(constructors_refuse_by_name) {
    inlay_datatype of = inlay_datatype_basic(INLAY_DOUBLE), made = {0};
    const int64_t *one = INT64S(1), huge = INT64_MAX / 4;
    inlay_span span;
    assert_null(inlay_datatype_basic(INLAY_UNTYPED).internal);
    assert_null(inlay_datatype_basic((inlay_type)99).internal);
    assert_int_equal(inlay_datatype_query(made).size, 0);
    assert_fails(inlay_datatype_contiguous(1, made, &made), INLAY_INVALID, "`of` is none");
    assert_fails(inlay_datatype_contiguous(1, of, NULL), INLAY_INVALID, "`made` is NULL");
    assert_fails(inlay_datatype_contiguous(-1, of, &made), INLAY_INVALID, "`items` is -1");
    assert_fails(inlay_datatype_strided(2, -1, of, &made), INLAY_INVALID, "`block_length`");
    assert_fails(inlay_datatype_indexed(1, one, NULL, of, &made), INLAY_INVALID, "`offsets`");
    assert_fails(inlay_datatype_indexed(2, INT64S(1, -3), INT64S(0, 1), of, &made), INLAY_INVALID,
                 "block 1 has a length of -3");
    assert_fails(inlay_datatype_subarray(0, one, one, one, of, &made), INLAY_INVALID, "dimension");
    assert_fails(inlay_datatype_subarray(1, one, one, one, of, &made), INLAY_INVALID, "not inside");
    assert_fails(inlay_datatype_span(of, -1, &span), INLAY_INVALID, "`items` is -1");

    const int64_t extremes[] = {huge, INT64_MAX, INT64_C(1) << 59, -huge, INT64_MIN};
    for (int i = 0; i < COUNT(extremes); i++) {
        int64_t n = extremes[i];
        assert_fails(inlay_datatype_strided(n, 1, of, &made), INLAY_INVALID, "overflows");
        assert_fails(inlay_datatype_indexed(3, NULL, INT64S(0, 1, n), of, &made), INLAY_INVALID,
                     "overflows");
        if (n < 0)
            continue;
        assert_fails(inlay_datatype_contiguous(n, of, &made), INLAY_INVALID, "overflows");
        assert_fails(inlay_datatype_indexed(2, INT64S(1, n), INT64S(0, 2), of, &made),
                     INLAY_INVALID, "overflows");
        assert_fails(inlay_datatype_indexed(2, INT64S(n, n), INT64S(0, 2), of, &made),
                     INLAY_INVALID, "overflows");
        assert_fails(
            inlay_datatype_subarray(2, INT64S(n, n), INT64S(1, 1), INT64S(0, 0), of, &made),
            INLAY_INVALID, "overflows");
        assert_fails(inlay_datatype_span(of, n, &span), INLAY_INVALID, "overflows");
    }
    assert_fails(inlay_datatype_resized(INT64_MIN, 8, of, &made), INLAY_INVALID, "overflows");

    int64_t threes[20], twos[20], zeros[20] = {0};
    for (int d = 0; d < COUNT(zeros); d++)
        threes[d] = 3, twos[d] = 2;
    assert_fails(inlay_datatype_subarray(20, threes, twos, zeros, of, &made), INLAY_UNSUPPORTED,
                 "more than 15 loops");
    assert_null(made.internal);
}
