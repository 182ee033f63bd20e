// The routines of level 3 on the direct engine, as the drop-in's small calls run them.
#include "tests/runtime/blas/level3_problem.h"

#include "runtime/tools.h"

TEST(every_option_size_and_layout) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlayi_mpi_channel channel = {.max_bytes = 1 << 30, .communicator = MPI_COMM_WORLD};
    inlayi_direct_gemm *direct = inlayi_direct_create();
    inlay_stream cpu;
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &cpu));
    for (int i = 0; i < rounds_or(400); i++) {
        level3_problem p = next_level3();
        if (p.routine == POTRF) { // whose grid has all the ranks of the channel
            p.c.matrix.grid_rows = 1 + i / ROUTINES % 2;
            p.c.matrix.grid_columns = world_size() / p.c.matrix.grid_rows;
            p.c.matrix.source_row %= p.c.matrix.grid_rows;
            p.c.matrix.source_column %= p.c.matrix.grid_columns;
        }
        create_level3(&p);
        const inlayi_level3_call call = {(inlayi_level3_kind)p.routine,
                                         p.side,
                                         p.triangle,
                                         p.transpose,
                                         p.unit_diagonal,
                                         p.alpha,
                                         p.beta,
                                         matrix_of(&p.a),
                                         matrix_of(&p.b),
                                         matrix_of(&p.c),
                                         .workspace = p.workspace};
        int64_t minor = -1;
        assert_ok(inlayi_level3_direct(direct, &channel, world_rank(), cpu, &call, &minor));
        assert_int_equal(minor, p.minor);
        assert_level3_solved(&p);
        destroy_level3(&p);
    }
    inlayi_direct_destroy(direct);
    inlayi_mpi_channel_close(&channel);
    assert_ok(inlay_stream_destroy(cpu));
    assert_ok(inlay_close(context));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_option_size_and_layout)};
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
