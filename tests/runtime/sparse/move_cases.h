// Imports and exports.
#ifndef INLAY_TESTS_RUNTIME_SPARSE_MOVE_CASES_H
#define INLAY_TESTS_RUNTIME_SPARSE_MOVE_CASES_H

#include "tests/runtime/sparse/multiply_cases.h"

static inline inlay_sparse copy_of(inlay_sparse_move_desc desc) {
    assert_ok(inlay_sparse_redistribute(context, &desc, next_matrix()));
    return made[made_count - 1];
}

static inline void await_arrival(inlay_sparse written) {
    for (bool arrived = false; !arrived;)
        assert_ok(inlay_sparse_arrived(context, written, &arrived));
}

// Each rank needs all the rows up to its own last.
TEST(a_lower_triangle_survives_an_import_and_an_export) {
    FOR_EACH_PLACE_AND_METHOD (at, method) {
        const int64_t n = 5 * (int64_t)ranks;
        reference lower = {type_for((int)(at - places) + (int)method), n, n, 0, KEEP(entry, n * n)};
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = 0; j <= i; j++)
                lower.entries[lower.count++] = (entry){i, j, 0};
        lower = with_other_values(lower, 1);
        const inlay_sparse owned = assembled(&lower, layout_for(&lower, EVENLY, EVENLY, at));
        const inlay_indices so_far = {5 * ((int64_t)rank + 1), NULL, 0};
        const inlay_sparse needed = copy_of((inlay_sparse_move_desc){
            owned,
            {.owned_rows = &so_far, .overlapping = true, .stream = at->stream},
            .method = method});
        assert_has_rows_of(needed, lower);
        check_multiply(at, needed, lower, INLAY_NO_TRANSPOSE, 1, 1, 0);

        const reference other = with_other_values(lower, 2);
        const inlay_triplets triplets = my_triplets(&other);
        refill_from(places, owned, triplets.count, triplets.values);
        assert_ok(inlay_sparse_import_begin(context, owned, needed));
        await_arrival(needed);
        assert_has_rows_of(needed, other);
        check_multiply(at, needed, other, INLAY_NO_TRANSPOSE, 1, 1, 0);
        assert_ok(inlay_sparse_end(context, needed));

        assert_ok(inlay_sparse_refill(context, owned, triplets.count, NULL));
        assert_ok(inlay_sparse_export_begin(context, needed, owned, INLAY_INSERT));
        assert_ok(inlay_sparse_end(context, owned));
        assert_is(owned, other);
        check_multiply(at, owned, other, INLAY_TRANSPOSE, 1, 1, 0);

        for (entry *next = other.entries; next < other.entries + other.count; next++) {
            const int64_t copies = ranks - next->row / 5;
            next->value *= (double)(1 + copies);
        }
        assert_ok(inlay_sparse_export_begin(context, needed, owned, INLAY_ADD));
        await_arrival(owned);
        check_multiply(at, owned, other, INLAY_TRANSPOSE, 1, 1, 0);
        assert_ok(inlay_sparse_end(context, owned));
        assert_is(owned, other);
        end_case();
    }
}

TEST(a_matrix_moves_between_any_layouts) {
    for (int i = 0; i < COUNT(shapes); i++) {
        const reference whole = random_reference(type_for(i), shapes[i], (uint64_t)i);
        const inlay_sparse from =
            assembled(&whole, layout_for(&whole, i % SHARINGS, EVENLY, places));
        const inlay_sparse to = copy_of((inlay_sparse_move_desc){
            from, layout_for(&whole, (i + 1) % SHARINGS, AT_RANDOM, places),
            .method = methods[i % 2]});
        assert_is(to, whole);
        assert_ok(inlay_sparse_refill(context, from, my_triplets(&whole).count, NULL));
        assert_ok(inlay_sparse_export_begin(context, to, from, INLAY_ADD));
        assert_ok(inlay_sparse_end(context, from));
        assert_is(from, whole);
        end_case();
    }
}

// As finite elements do, each rank assembles its own part of rows that several have.
TEST(copies_with_different_patterns_are_exported_to_their_union) {
    for (int i = 3; i < COUNT(shapes); i++) {
        const reference whole = random_reference(type_for(i), shapes[i], (uint64_t)i);
        int64_t *all = KEEP(int64_t, used_count(whole.rows));
        for (int64_t k = 0; k < used_count(whole.rows); k++)
            all[k] = used_index(whole.rows, k);
        inlay_sparse_layout layout = layout_for(&whole, EVENLY, EVENLY, places);
        layout.owned_rows = &(inlay_indices){used_count(whole.rows), all, 0};
        layout.overlapping = true;
        const inlay_sparse parts = assembled(&whole, layout);
        const inlay_sparse sum = copy_of((inlay_sparse_move_desc){
            parts, layout_for(&whole, i % SHARINGS, EVENLY, places), INLAY_ADD, methods[i % 2]});
        assert_is(sum, whole);
        const reference other = with_other_values(whole, 3);
        const inlay_triplets triplets = my_triplets(&other);
        refill_from(places, parts, triplets.count, triplets.values);
        const inlay_sparse_info info = info_of(sum);
        assert_ok(inlay_sparse_refill(context, sum, info.starts[info.local_rows.count], NULL));
        assert_ok(inlay_sparse_export_begin(context, parts, sum, INLAY_ADD));
        assert_ok(inlay_sparse_end(context, sum));
        assert_is(sum, other);
        end_case();
    }
}

#endif
