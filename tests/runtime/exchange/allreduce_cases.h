// inlay_allreduce and inlay_fill, in every memory.
#ifndef INLAY_TESTS_RUNTIME_EXCHANGE_ALLREDUCE_CASES_H
#define INLAY_TESTS_RUNTIME_EXCHANGE_ALLREDUCE_CASES_H

#include <math.h>

#include "tests/runtime/exchange/place.h"

TEST(a_fill_sets_its_elements_and_no_others) {
    enum { ELEMENTS = 301, BYTES = 16 * (ELEMENTS + 2) };
    static const char value[17] = "0123456789abcdef", zeros[BYTES];
    static char result[BYTES];
    inlay_stream cpu;
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &cpu));
    for (const place *at = places; at < places + place_count; at++)
        for (inlay_type type = INLAY_BYTE; type <= INLAY_COMPLEX_DOUBLE; type++) {
            const inlay_stream stream = at->stream.device ? at->stream : cpu;
            const int64_t size = inlay_type_size(type);
            char *array = put(at, zeros, BYTES);
            assert_ok(inlay_fill(stream, array + size, ELEMENTS, type, value));
            assert_ok(inlay_fill(stream, array + size, 1, type, NULL));
            assert_ok(inlay_stream_wait(stream));
            peek(at, result, array, BYTES);
            for (int64_t i = 0; i < ELEMENTS + 2; i++)
                assert_memory_equal(result + i * size, i > 1 && i <= ELEMENTS ? value : zeros,
                                    size);
            drop(at, array);
        }
    assert_ok(inlay_fill(cpu, NULL, 0, INLAY_FLOAT, NULL));
    assert_fails(inlay_fill(cpu, NULL, 1, INLAY_FLOAT, NULL), INLAY_INVALID, "null");
    assert_fails(inlay_fill(cpu, result, -1, INLAY_BYTE, NULL), INLAY_INVALID, "negative");
    assert_fails(inlay_fill(cpu, result, 1, INLAY_UNTYPED, NULL), INLAY_INVALID, "type");
    if (place_count > 1)
        assert_fails(inlay_fill(places[1].stream, result, 1, INLAY_BYTE, NULL), INLAY_INVALID,
                     "inlay_allocate");
    assert_ok(inlay_stream_destroy(cpu));
}

static inline void set_number(inlay_type type, void *array, int64_t i, int64_t value) {
    if (type == INLAY_INT32)
        ((int32_t *)array)[i] = (int32_t)value;
    else if (type == INLAY_INT64)
        ((int64_t *)array)[i] = value;
    else if (type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT)
        ((float *)array)[i] = (float)value;
    else
        ((double *)array)[i] = (double)value;
}

static inline int64_t reduced_over_ranks(inlay_reduction reduction, int64_t i, int first, int end) {
    int64_t result = 0;
    for (int from = first; from < end; from++) {
        const int64_t value = (i + 5 * (int64_t)from) % 13 - 6;
        if (reduction == INLAY_REDUCE_SUM)
            result += value;
        else if (from == first || (reduction == INLAY_REDUCE_MIN) == (value < result))
            result = value;
    }
    return result;
}

static inline void check_reduction(const place *at, inlay_allreduce_desc desc) {
    const size_t bytes = (size_t)(desc.count * inlay_type_size(desc.type));
    char *mine = malloc(bytes + 1), *expected = malloc(bytes + 1), *result = malloc(bytes + 1);
    for (int64_t i = 0; i < desc.count * (desc.type >= INLAY_COMPLEX_FLOAT ? 2 : 1); i++) {
        set_number(desc.type, mine, i, reduced_over_ranks(desc.reduction, i, rank, rank + 1));
        set_number(desc.type, expected, i, reduced_over_ranks(desc.reduction, i, 0, ranks));
    }
    void *array = put(at, mine, bytes);
    desc.stream = at->stream;
    desc.from = array;
    desc.to = result;
    assert_ok(inlay_allreduce(context, &desc));
    assert_memory_equal(result, expected, bytes);
    desc.to = array;
    assert_ok(inlay_allreduce(context, &desc));
    peek(at, mine, array, bytes);
    assert_memory_equal(mine, expected, bytes);
    drop(at, array);
    free(mine);
    free(expected);
    free(result);
}

// Neighbouring ranks use different memories.
TEST(every_type_is_reduced_from_every_memory) {
    static const int64_t counts[] = {0, 1, 14, 15, 29};
    int turn = 0;
    for (inlay_type type = INLAY_INT32; type <= INLAY_COMPLEX_DOUBLE; type++)
        for (int reduction = 0; reduction < (type < INLAY_COMPLEX_FLOAT ? 3 : 1);
             reduction++, turn++)
            check_reduction(&places[(turn + rank) % place_count],
                            (inlay_allreduce_desc){.count = counts[turn % COUNT(counts)],
                                                   .type = type,
                                                   .reduction = (inlay_reduction)reduction});
    check_reduction(&places[place_count - 1],
                    (inlay_allreduce_desc){.count = 120000, .type = INLAY_DOUBLE});
}

TEST(a_reduction_has_the_same_bits_everywhere_and_keeps_a_nan) {
    for (int reduction = 0; reduction < 3; reduction++) {
        double values[] = {1.0 / (rank + 3), rank % 2 ? -0.0 : 0.0, rank == 0 ? NAN : 1,
                           rank == last_rank() ? NAN : 1};
        double first[2];
        assert_ok(inlay_allreduce(
            context, &(inlay_allreduce_desc){values, values, COUNT(values), INLAY_DOUBLE,
                                             .reduction = (inlay_reduction)reduction}));
        memcpy(first, values, sizeof first);
        world_broadcast(first, sizeof first);
        assert_memory_equal(first, values, sizeof first);
        assert_true(isnan(values[2]) && isnan(values[3]));
    }
}

TEST(a_bad_reduction_is_refused_everywhere) {
    double values[40] = {7};
    const inlay_allreduce_desc good = {values, values, 1, .type = INLAY_DOUBLE};
    inlay_allreduce_desc bad[] = {good, good, good, good};
    static const char *const causes[] = {"'to' is null", "negative", "byte", "no minimum"};
    bad[0].to = NULL;
    bad[1].count = -1;
    bad[2].type = INLAY_BYTE;
    bad[3].type = INLAY_COMPLEX_FLOAT;
    bad[3].reduction = INLAY_REDUCE_MIN;
    for (int i = 0; i < COUNT(bad); i++)
        assert_fails(agreed(inlay_allreduce(context, rank == last_rank() ? &bad[i] : &good)),
                     INLAY_INVALID, causes[i]);
    bad[0] = good;
    bad[0].count = rank == 0 ? COUNT(values) : 1;
    if (ranks > 1)
        assert_fails(agreed(inlay_allreduce(context, &bad[0])), INLAY_MISMATCH, "'count'");
    if (place_count > 1) {
        bad[0].from = put(&places[1], values, sizeof values);
        assert_fails(inlay_allreduce(context, &bad[0]), INLAY_INVALID, "no stream of that GPU");
        assert_ok(inlay_stream_wait(places[1].stream));
        drop(&places[1], (void *)bad[0].from);
    }
    assert_equal(values[0], 7);
    assert_ok(inlay_wait(context));
}

TEST(a_reduction_that_one_rank_leaves_out_hangs_no_other) {
    double value = 1;
    const inlay_allreduce_desc desc = {&value, &value, 1, .type = INLAY_DOUBLE};
    if (ranks == 1)
        return;
    if (rank > 0)
        assert_fails(inlay_allreduce(context, &desc), INLAY_MISMATCH, "rank 0", "inlay_allreduce");
    assert_fails(agreed(inlay_wait(context)), INLAY_MISMATCH, "inlay_allreduce");
    assert_ok(inlay_allreduce(context, &desc));
    assert_equal(value, ranks);
}

#endif
