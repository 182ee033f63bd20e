// Exchange plans, halos and the counters of waits, on any number of ranks.
#include "tests/runtime/exchange/halo_cases.h"
#include "tests/runtime/exchange/overlap_cases.h"
#include "tests/runtime/exchange/pattern_cases.h"
#include "tests/runtime/exchange/refusal_cases.h"

TEST(a_context_opens) {
    open_places();
}

// The simulated drivers and the sanitizers find what it leaves behind.
TEST(closing_frees_the_plans_and_abandons_their_runs) {
    static double entries[2 * COUNT(methods)];
    for (int i = 0; i < COUNT(methods); i++) {
        create(ring(&places[place_count - 1], methods[i]));
        assert_ok(inlay_import_begin(context, create(ring(places, methods[i])), &entries[i],
                                     &entries[COUNT(methods) + i]));
    }
    for (int i = 1; i < place_count; i++)
        assert_ok(inlay_stream_destroy(places[i].stream));
    assert_ok(inlay_close(context));
}

TEST(a_context_without_mpi_has_plans_too) {
    assert_ok(inlay_open(&(inlay_options){.backends = "cpu"}, &context));
    rank = 0;
    ranks = 1;
    check_pattern(&(pattern){scattered, at_random, 1}, places, INLAY_NEIGHBOUR_ALL_TO_ALL);
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_context_opens),
        cmocka_unit_test(a_lower_triangle_is_imported_and_exported),
        cmocka_unit_test(scattered_and_repeated_indices_combine_in_a_fixed_order),
        cmocka_unit_test(ranks_may_use_different_memories),
        cmocka_unit_test(long_runs_travel_beside_short_ones),
        cmocka_unit_test(a_message_over_the_limit_travels_in_parts),
        cmocka_unit_test(every_type_adds),
        cmocka_unit_test(the_directory_keeps_runs_whole_and_spreads_the_rest),
        cmocka_unit_test(random_halos_are_filled),
        cmocka_unit_test(a_periodic_side_may_have_one_rank_or_two),
        cmocka_unit_test(boxes_need_not_line_up),
        cmocka_unit_test(ghosts_can_be_added_to_their_owners),
        cmocka_unit_test(a_grid_is_divided_into_compact_boxes),
        cmocka_unit_test(arrived_is_true_only_once_the_entries_can_be_read),
        cmocka_unit_test(a_run_makes_two_event_waits_and_no_others),
        cmocka_unit_test(the_counters_agree_with_the_driver),
        cmocka_unit_test(plans_and_tasks_are_in_flight_together),
        cmocka_unit_test(a_late_rank_is_not_a_failure),
        cmocka_unit_test(an_index_with_two_owners_or_none_is_named),
        cmocka_unit_test(a_bad_description_is_refused_everywhere),
        cmocka_unit_test(a_bad_halo_is_refused_everywhere),
        cmocka_unit_test(a_bad_run_is_refused_and_changes_nothing),
        cmocka_unit_test(a_begin_that_one_rank_is_refused_hangs_no_other),
        cmocka_unit_test(ranks_that_make_different_runs_are_told),
        cmocka_unit_test(closing_frees_the_plans_and_abandons_their_runs),
        cmocka_unit_test(a_context_without_mpi_has_plans_too),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
