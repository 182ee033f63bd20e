// Making a matrix, refilling it, and transposing it.
#ifndef INLAY_TESTS_RUNTIME_SPARSE_MAKING_CASES_H
#define INLAY_TESTS_RUNTIME_SPARSE_MAKING_CASES_H

#include "tests/runtime/sparse/reference.h"

static inline inlay_csr my_csr(reference given, inlay_indices owned) {
    const reference whole = merged(given);
    int64_t *starts = KEEP(int64_t, owned.count + 1), *columns = KEEP(int64_t, whole.count),
            count = 0;
    void *values = keep_values(whole.type, whole.count);
    for (int64_t i = 0; i < owned.count; starts[++i] = count) {
        const int64_t row = inlay_index_at(owned, i);
        for (const entry *at = row_of(&whole, row); at < row_of(&whole, row + 1); at++, count++) {
            columns[count] = at->column;
            set_value(whole.type, values, count, at->value);
        }
    }
    return (inlay_csr){owned.count, count, starts, columns, values};
}

static inline void refill_from(const place *at, inlay_sparse matrix, int64_t count,
                               const void *values) {
    void *there = put(at, values, (size_t)(count * inlay_type_size(info_of(matrix).type)));
    assert_ok(inlay_sparse_refill(context, matrix, count, there));
    drop(at, there);
}

TEST(triplets_are_assembled_refilled_and_transposed) {
    for (int i = 0; i < COUNT(shapes) * SHARINGS; i++) {
        const place *at = &places[(i + rank) % place_count];
        const reference whole = random_reference(type_for(i), shapes[i / SHARINGS], (uint64_t)i);
        const inlay_sparse matrix =
            assembled(&whole, layout_for(&whole, i % SHARINGS, i / 2 % SHARINGS, at));
        assert_is(matrix, whole);
        const reference other = with_other_values(whole, 99);
        const inlay_triplets triplets = my_triplets(&other);
        refill_from(at, matrix, triplets.count, triplets.values);
        assert_is(matrix, other);
        assert_ok(inlay_sparse_transpose(context, matrix, (i + i / 3) % 3, next_matrix()));
        assert_is(made[1], with_op(other, (i + i / 3) % 3));
        end_case();
    }
}

TEST(csr_arrays_are_copied_and_refilled) {
    for (int i = 0; i < COUNT(shapes); i++) {
        const place *at = &places[i % place_count];
        const reference whole = merged(random_reference(type_for(i), shapes[i], (uint64_t)i));
        const inlay_sparse_layout layout =
            layout_for(&whole, whole.rows == HUGE ? AT_RANDOM : i % SHARINGS, EVENLY, at);
        const inlay_indices owned =
            layout.owned_rows ? *layout.owned_rows : inlay_even_indices(whole.rows, rank, ranks);
        inlay_csr csr = my_csr(whole, owned);
        assert_ok(inlay_sparse_from_csr(context, &layout, &csr, next_matrix()));
        assert_is(made[0], whole);
        const reference other = with_other_values(whole, 99);
        csr = my_csr(other, owned);
        refill_from(at, made[0], csr.entries, csr.values);
        assert_is(made[0], other);
        end_case();
    }
}

// In that order, and in no other, each 1 is lost beside the first.
TEST(duplicates_are_summed_by_rank_and_then_position) {
    enum { EACH = 40000 };
    static int64_t indices[EACH];
    static double values[EACH];
    for (int i = 0; i < EACH; i++) {
        indices[i] = last_rank();
        values[i] = 1;
    }
    values[0] = rank == 0 ? 0x1p53 : 1;
    values[EACH - 1] = rank == last_rank() ? -0x1p53 : 1;
    assert_ok(inlay_sparse_assemble(
        context, &(inlay_sparse_layout){INLAY_DOUBLE, ranks, .columns = ranks},
        &(inlay_triplets){EACH, indices, indices, values}, next_matrix()));
    assert_is(made[0],
              (reference){INLAY_DOUBLE, ranks, ranks, 1, &(entry){last_rank(), last_rank(), 0}});
    end_case();
}

TEST(even_indices_are_the_rows_of_a_dense_matrix) {
    for (int64_t extent = 0; extent < 30; extent++)
        for (int i = 0; i < 7; i++) {
            const inlay_matrix dense = {INLAY_DOUBLE, extent, 1, .grid_rows = 7};
            const inlay_indices part = inlay_even_indices(extent, i, 7);
            assert_int_equal(part.count, inlay_local_rows(&dense, i));
            assert_true(part.count == 0 || part.first == inlay_global_row(&dense, i, 0));
        }
}

#endif
