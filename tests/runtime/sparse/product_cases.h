// Products of two sparse matrices.
#ifndef INLAY_TESTS_RUNTIME_SPARSE_PRODUCT_CASES_H
#define INLAY_TESTS_RUNTIME_SPARSE_PRODUCT_CASES_H

#include "tests/runtime/sparse/multiply_cases.h"

// Of merged references.
static inline reference product_of(reference a, reference b) {
    reference c = {a.type, a.rows, b.columns, 0, NULL};
    for (const entry *x = a.entries; x < a.entries + a.count; x++)
        c.count += row_of(&b, x->column + 1) - row_of(&b, x->column);
    entry *next = c.entries = KEEP(entry, c.count);
    for (const entry *x = a.entries; x < a.entries + a.count; x++)
        for (const entry *y = row_of(&b, x->column); y < b.entries + b.count && y->row == x->column;
             y++)
            *next++ = (entry){x->row, y->column, x->value * y->value};
    return c;
}

static inline shape stored_as(int64_t rows, int64_t columns, int64_t count, inlay_transpose op) {
    return (shape){op ? columns : rows, op ? rows : columns, rows && columns ? count : 0,
                   count == 61, count == 60};
}

// The second product has other matrices, of the same patterns.
TEST(sparse_products_are_exact_and_can_be_updated) {
    static const int64_t sizes[][4] = {
        {0, 3, 4, 9},           {4, 0, 3, 9},          {9, 9, 9, 0},
        {2, 2, 2, 4},           {50, 30, 70, 61},      {40, 90, 20, 60},
        {HUGE, HUGE, HUGE, 99}, {30, 800, 9000, 3000}, {20, HUGE, 20, 99}};
    for (int i = 0; i < COUNT(sizes) * 2; i++) {
        const int64_t *size = sizes[i / 2];
        const inlay_transpose ops[] = {i % 3, (i + i / 3) % 3};
        const place *at = &places[i % place_count];
        reference a =
            random_reference(type_for(i), stored_as(size[0], size[1], size[3], ops[0]), 1);
        reference b =
            random_reference(type_for(i), stored_as(size[1], size[2], size[3], ops[1]), 2);
        inlay_sparse c = {0};
        for (int round = 0; round < 2; round++) {
            const inlay_sparse_product_desc desc = {
                ops[0], ops[1], assembled(&a, layout_for(&a, i % SHARINGS, i / 2 % SHARINGS, at)),
                assembled(&b, layout_for(&b, i / 4 % SHARINGS, i % 2, places))};
            assert_ok(round ? inlay_sparse_product_update(context, &desc, c)
                            : inlay_sparse_product(context, &desc, &c));
            const reference expected = product_of(with_op(a, ops[0]), with_op(b, ops[1]));
            assert_is(c, expected);
            if (size[0] < HUGE)
                check_multiply(at, c, expected, INLAY_NO_TRANSPOSE, 1, 1, 0);
            a = with_other_values(a, 7);
            b = with_other_values(b, 8);
        }
        *next_matrix() = c;
        end_case();
    }
    if (has_gpus())
        assert_says(
            drop_reasons(context, "sparse product", inlay_device_at(context, 1)->info.backend),
            "CPU's workers");
}

// Rank r owns only row 4 r + 2 of B, and A names every row.
TEST(empty_rows_without_an_owner_can_be_multiplied_and_imported) {
    const int64_t size = 4 * (int64_t)ranks + 9, own = 4 * (int64_t)rank + 2;
    reference a = {INLAY_DOUBLE, 2, size, size, KEEP(entry, size)};
    reference b = {INLAY_DOUBLE, size, size, ranks, KEEP(entry, ranks)};
    for (int64_t i = 0; i < size; i++)
        a.entries[i] = (entry){1, i, (double)i};
    for (int64_t i = 0; i < ranks; i++)
        b.entries[i] = (entry){4 * i + 2, i, (double)(i + 1)};
    const inlay_sparse_product_desc desc = {
        .a = evenly(&a),
        .b = assembled(&b, (inlay_sparse_layout){INLAY_DOUBLE, size, size,
                                                 .owned_rows = &(inlay_indices){1, &own, 0}})};
    inlay_sparse *c = next_matrix(), *copy = next_matrix();
    assert_ok(inlay_sparse_product(context, &desc, c));
    assert_is(*c, product_of(a, b));
    const inlay_sparse_move_desc everywhere = {
        desc.b, .layout = {.owned_rows = &(inlay_indices){size, NULL, 0}, .overlapping = true}};
    assert_ok(inlay_sparse_redistribute(context, &everywhere, copy));
    assert_int_equal(assert_has_rows_of(*copy, b), ranks);
    end_case();
}

// A column times a row.
TEST(a_product_too_large_for_memory_is_refused) {
    enum { N = 600000 };
    if (has_gpus() || ranks > 3)
        return;
    int64_t *indices = KEEP(int64_t, N);
    inlay_sparse c = {0};
    for (int64_t i = 0; i < N; i++)
        indices[i] = i;
    assert_ok(inlay_sparse_assemble(
        context, &(inlay_sparse_layout){INLAY_DOUBLE, N, .columns = 1},
        &(inlay_triplets){rank ? 0 : N, indices, KEEP(int64_t, N), NULL}, next_matrix()));
    const inlay_sparse_product_desc desc = {
        .transpose_b = INLAY_TRANSPOSE, .a = made[0], .b = made[0]};
    assert_fails(agreed(inlay_sparse_product(context, &desc, &c)), INLAY_OUT_OF_MEMORY,
                 "too large for memory", "available");
    assert_int_equal(c.internal.serial, 0);
    end_case();
}

#endif
