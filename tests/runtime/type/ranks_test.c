// Datatypes over MPI: their conversion, and task data that have one.
#include "tests/runtime/type/data_cases.h"
#include "tests/runtime/type/mpi_cases.h"

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_types_agree_with_mpi),
        cmocka_unit_test(a_converted_type_keeps_its_numbers_and_outlives_the_original),
        cmocka_unit_test(counts_past_an_int_convert),
        cmocka_unit_test(three_resized_chars_cross_ranks_and_devices),
        cmocka_unit_test(task_data_may_have_any_type),
        cmocka_unit_test(the_program_has_its_array_after_a_wait_and_while_it_is_acquired),
        cmocka_unit_test(data_may_interleave),
        cmocka_unit_test(data_overlap_exactly_when_they_share_a_byte),
        cmocka_unit_test(bad_datatypes_of_data_are_refused),
    };
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
