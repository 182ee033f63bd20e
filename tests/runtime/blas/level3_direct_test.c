// The routines of level 3 on the direct engine, as the drop-in's small calls run them.
#include "tests/runtime/blas/level3_problem.h"

#include "runtime/tools.h"

// As the drop-in's calls are: column-major, and with no limit on the workspace.
static level3_problem like_scalapack(level3_problem p) {
    p.a.matrix.storage = p.b.matrix.storage = p.c.matrix.storage = INLAY_COLUMN_MAJOR;
    p.workspace = 0;
    return p;
}

static level3_problem next_in_one_step(void) {
    return like_scalapack(next_level3());
}

// A large triangle and a few columns, as in a factorisation.
static level3_problem next_thin(void) {
    static const routine with_a_side[] = {SYMM, HEMM, TRMM, TRSM};
    const uint64_t number = next_seed(), seed = number / 4 * ROUTINES + with_a_side[number % 4];
    random_state random = {~seed};
    const int64_t order = random_between(&random, 65, number % 5 ? 200 : 300),
                  n = random_between(&random, 1, 15);
    const level3_problem p = random_level3(seed, order, n);
    return like_scalapack(p.side == INLAY_LEFT ? p : random_level3(seed, n, order));
}

static level3_problem next_with_infinite_alpha(void) {
    static level3_problem (*const kinds[])(void) = {next_level3, next_in_one_step, next_thin};
    static int count;
    return with_infinite_alpha(kinds[count++ % COUNT(kinds)]());
}

static void solve_directly(int rounds, level3_problem (*next)(void)) {
    inlay_context *context = open_cpu((inlay_options){0});
    inlayi_mpi_channel channel = {.max_bytes = 1 << 30, .communicator = MPI_COMM_WORLD};
    inlayi_direct_gemm *direct = inlayi_direct_create();
    inlay_stream cpu;
    assert_ok(inlay_stream_create(inlay_device_at(context, 0), &cpu));
    for (int i = 0; i < rounds_or(rounds); i++) {
        level3_problem p = next();
        if (p.routine == POTRF) { // whose grid has all the ranks of the channel
            p.c.matrix.grid_rows = world_size() % 2 ? 1 : 1 + i / ROUTINES % 2;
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
        if (isinf(p.alpha.real)) { // ranks that disagree must still exchange the same messages
            inlayi_level3_call mixed = call;
            mixed.alpha.real = world_rank() % 2 ? p.alpha.real : 2;
            assert_ok(inlayi_level3_direct(direct, &channel, world_rank(), cpu, &mixed, NULL));
            if (p.c.bytes)
                memcpy(p.c.matrix.local, p.c.original, p.c.bytes);
        }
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

TEST(every_option_size_and_layout) {
    solve_directly(200, next_level3);
}

TEST(calls_of_one_step) {
    solve_directly(400, next_in_one_step);
}

TEST(triangles_that_stay_in_place) {
    solve_directly(120, next_thin);
}

TEST(an_infinite_alpha_scales_whole_sums) {
    solve_directly(90, next_with_infinite_alpha);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_option_size_and_layout),
                                       cmocka_unit_test(calls_of_one_step),
                                       cmocka_unit_test(triangles_that_stay_in_place),
                                       cmocka_unit_test(an_infinite_alpha_scales_whole_sums)};
    return run_runtime_tests(argc, argv, tests, COUNT(tests));
}
