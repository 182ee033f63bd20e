// Sparse matrices, on any number of ranks.
#include <inttypes.h>

#include "tests/runtime/sparse/file_cases.h"
#include "tests/runtime/sparse/product_cases.h"
#include "tests/runtime/sparse/refusal_cases.h"

TEST(a_context_opens) {
    open_places((inlay_options){.threads = world_size() < 8 ? 2 : 1});
}

// The simulated drivers and the sanitizers find what it leaves behind.
TEST(closing_frees_the_matrices_and_abandons_their_runs) {
    const place *at = &places[place_count - 1];
    const reference whole = random_reference(INLAY_FLOAT, shapes[4], 1);
    const inlay_sparse owned = assembled(&whole, layout_for(&whole, EVENLY, EVENLY, at));
    check_multiply(at, owned, whole, INLAY_TRANSPOSE, 2, 1, 0);
    assert_ok(inlay_sparse_import_begin(
        context, owned,
        copy_of(
            (inlay_sparse_move_desc){owned, .layout = layout_for(&whole, AT_RANDOM, EVENLY, at)})));
    made_count = 0;
    end_case();
    for (int i = 1; i < place_count; i++)
        assert_ok(inlay_stream_destroy(places[i].stream));
    assert_ok(inlay_close(context));
}

TEST(a_context_without_mpi_has_sparse_matrices_too) {
    assert_ok(inlay_open(&(inlay_options){.backends = "cpu"}, &context));
    rank = 0;
    ranks = 1;
    const reference whole = random_reference(INLAY_DOUBLE, shapes[4], 1);
    check_multiply(places, evenly(&whole), whole, INLAY_TRANSPOSE, 1, 1, 0);
    end_case();
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_context_opens),
        cmocka_unit_test(triplets_are_assembled_refilled_and_transposed),
        cmocka_unit_test(csr_arrays_are_copied_and_refilled),
        cmocka_unit_test(duplicates_are_summed_by_rank_and_then_position),
        cmocka_unit_test(even_indices_are_the_rows_of_a_dense_matrix),
        cmocka_unit_test(products_with_vectors_are_exact),
        cmocka_unit_test(a_matrix_takes_any_numbers_of_vectors_and_zero_scalars),
        cmocka_unit_test(alpha_meets_the_whole_sum_and_a_zero_is_positive),
        cmocka_unit_test(large_products_are_exact),
        cmocka_unit_test(a_product_makes_one_event_wait_in_every_memory),
        cmocka_unit_test(a_prepared_matrix_moves_between_streams_and_the_cpu),
        cmocka_unit_test(sparse_products_are_exact_and_can_be_updated),
        cmocka_unit_test(empty_rows_without_an_owner_can_be_multiplied_and_imported),
        cmocka_unit_test(a_product_too_large_for_memory_is_refused),
        cmocka_unit_test(a_lower_triangle_survives_an_import_and_an_export),
        cmocka_unit_test(a_matrix_moves_between_any_layouts),
        cmocka_unit_test(copies_with_different_patterns_are_exported_to_their_union),
        cmocka_unit_test(a_file_reads_back_in_any_layout),
        cmocka_unit_test(numbers_are_rounded_as_strtod_does),
        cmocka_unit_test(a_symmetry_stands_for_the_other_triangle),
        cmocka_unit_test(repeats_are_summed_in_the_order_of_the_file),
        cmocka_unit_test(a_shuffled_file_gives_the_matrix_of_its_triplets),
        cmocka_unit_test(a_bad_file_is_refused_at_its_line),
        cmocka_unit_test(bad_arrays_are_refused_everywhere),
        cmocka_unit_test(a_bad_layout_is_refused_everywhere),
        cmocka_unit_test(products_whose_shapes_do_not_match_are_refused),
        cmocka_unit_test(ranks_that_name_different_products_write_nothing),
        cmocka_unit_test(a_bad_handle_in_a_first_product_fails_only_that_and_the_next_wait),
        cmocka_unit_test(a_matrix_in_a_run_cannot_be_changed),
        cmocka_unit_test(closing_frees_the_matrices_and_abandons_their_runs),
        cmocka_unit_test(a_context_without_mpi_has_sparse_matrices_too),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
