// Times one product through several p?gemm libraries, on the squarest grid and on one column, and
// its ceiling: the same flops as one local BLAS call on each rank at once. All take turns, and
// every result is checked. Prints each round's seconds as JSON, for tools/bench/compare.
//
//     mpicc -O2 -rdynamic -I. -Iinclude tools/bench/gemm.c -o gemm -ldl -lm
//     mpirun -n 2 --bind-to core gemm SCALAPACK TYPE TRANSPOSES M N K BLOCK SHIFT ROUNDS SIDE...
//
// A SIDE is `stock`, `tuned` or the path of a library. SCALAPACK's path gives those two, the BLACS
// and the BLAS. A SHIFT above 0 misaligns the operands: A and B start that far, and twice that far,
// into their arrays, and B's blocks are smaller by as much. Exits with 1 on a wrong result.
#include <inlay/inlay_mpi.h>
#include <inlay/pblas.h>

#include "gemm_problem.h"
#include "scalapack_peer.h"

enum { WARM_UP_DEPTH = 1024 };

typedef INLAYI_PBLAS_GEMM(pblas_gemm, void);

typedef struct side {
    const char *name;
    pblas_gemm *gemm; // NULL for the ceiling
    double seconds[GRIDS][MAX_ROUNDS];
} side;

static struct {
    inlayi_fortran_gemm *local_gemm;
    inlay_type type;
    const char *transposes;
    int rank, ranks, grids, m, n, k, block, shift, rounds, side_count;
    side sides[MAX_SIDES], ceiling, transfer;
    problem problems[GRIDS], local;
    int contexts[GRIDS];
} bench;

static inlay_status load_libraries(const char *scalapack) {
    char name[] = "p?gemm_";
    name[1] = inlay_type_letter(bench.type);
    INLAY_TRY(peer_load(scalapack));
    INLAY_TRY(look_up(scalapack, name + 1, (void *)&bench.local_gemm));
    for (side *s = bench.sides; s < bench.sides + bench.side_count; s++)
        INLAY_TRY(look_up_in_side(s->name, name, (void *)&s->gemm));
    return inlay_ok();
}

static problem describe(int rank, int grid_rows, int grid_columns, int shift) {
    problem p = {.rank = rank, .m = bench.m, .n = bench.n, .k = bench.k};
    p.gemm.transpose_a = bench.transposes[0] == 'T' ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE;
    p.gemm.transpose_b = bench.transposes[1] == 'T' ? INLAY_TRANSPOSE : INLAY_NO_TRANSPOSE;
    for (int i = 0; i < 3; i++) {
        int block = i == 1 ? bench.block - shift : bench.block;
        p.operands[i].offset = (i + 1) % 3 * shift;
        p.operands[i].whole = (inlay_matrix){.type = bench.type,
                                             .block_rows = block,
                                             .block_columns = block,
                                             .grid_rows = grid_rows,
                                             .grid_columns = grid_columns};
    }
    return p;
}

static inlay_status make_problems(void) {
    for (int grid = 0; grid < bench.grids; grid++) {
        int squarest[2] = {0, 0};
        MPI_Dims_create(bench.ranks, 2, squarest);
        int rows = grid ? bench.ranks : squarest[1], columns = bench.ranks / rows;
        bench.contexts[grid] = peer_grid(rows, columns);
        bench.problems[grid] = describe(bench.rank, rows, columns, bench.shift);
        INLAY_TRY(problem_make(&bench.problems[grid]));
    }
    problem *local = &bench.local;
    *local = describe(0, 1, 1, 0);
    int *longest = local->m > local->n ? &local->m : &local->n;
    longest = local->k > *longest ? &local->k : longest;
    *longest = (int)inlayi_divide_up(*longest, bench.ranks);
    return problem_make(local);
}

static void call(const side *s, problem *p, int context, int k) {
    const inlayi_blas_scalar one = inlayi_blas_scalar_of(bench.type, (inlay_scalar){1, 0});
    const inlayi_blas_scalar alpha =
        inlayi_blas_scalar_of(bench.type, (inlay_scalar){p->added ? -1 : 1, 0});
    const char *op = bench.transposes;
    void *array[3];
    int d[3][9], start[3];
    for (int i = 0; i < 3; i++) {
        const inlay_matrix *x = &p->operands[i].whole;
        int block = (int)x->block_rows;
        memcpy(d[i],
               (int[]){1, context, (int)x->rows, (int)x->columns, block, block, 0, 0, (int)x->ld},
               sizeof d[i]);
        array[i] = x->local;
        start[i] = p->operands[i].offset + 1;
    }
    if (s->gemm)
        s->gemm(&op[0], &op[1], &p->m, &p->n, &k, &alpha, array[0], &start[0], &start[0], d[0],
                array[1], &start[1], &start[1], d[1], &one, array[2], &start[2], &start[2], d[2]);
    else
        bench.local_gemm(&op[0], &op[1], &p->m, &p->n, &k, &alpha, array[0], &d[0][8], array[1],
                         &d[1][8], &one, array[2], &d[2][8], 1, 1);
    p->added = !p->added;
}

static double start_clock(void) {
    if (bench.ranks == 1 &&
        (!peer.blas_threads ||
         peer.blas_threads() > 1)) // a threaded BLAS spins for a while after its call
        inlayi_nanosleep(&(struct timespec){0, 200000000}, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime();
}

// Round -1 only warms up. Small products are repeated an odd number of times, so that C changes.
static inlay_status time_side(side *s, int grid, int round) {
    problem *p = s->gemm ? &bench.problems[grid] : &bench.local;
    int calls = (int)(2e7 / ((double)bench.m * bench.n * bench.k + 4e4)) | 1;
    int k = round < 0 ? (int)inlayi_min(p->k, WARM_UP_DEPTH) : p->k;
    peer.tuned = strcmp(s->name, "tuned") == 0;
    peer.panel_questions = 0;
    double start = start_clock();
    for (int i = 0; i < (round < 0 ? 2 : calls); i++)
        call(s, p, bench.contexts[grid], k);
    s->seconds[grid][inlayi_max(0, round)] = slowest_since(start) / calls;
    if (peer.tuned && bench.ranks > 1 && peer.panel_questions == 0)
        return inlay_error(INLAY_FAILED, "this ScaLAPACK cannot be tuned; link with -rdynamic");
    inlay_status status = problem_check(p, k);
    if (status.code != INLAY_OK)
        return inlay_error(status.code, "%s: %s", s->name, status.message);
    return status;
}

// What a rank sends in Inlay's plan, on average.
static int64_t plan_bytes(const problem *p) {
    const inlay_resources one_core = {.ranks = bench.ranks, .kernel_depth = 256};
    inlay_gemm_plan plan = {0};
    (void)inlay_plan_gemm(&p->gemm, &one_core, &plan);
    return (int64_t)plan.bytes;
}

// Passes that many bytes round the ranks, from one buffer that stays in the cache to another.
static void time_transfer(int grid, int round) {
    static char out[4 << 20], in[sizeof out];
    int64_t bytes = plan_bytes(&bench.problems[grid]);
    memset(out, round, sizeof out);
    double start = start_clock();
    for (; bytes > 0; bytes -= (int64_t)sizeof out) {
        int part = (int)inlayi_min(bytes, sizeof out);
        MPI_Sendrecv(out, part, MPI_BYTE, (bench.rank + 1) % bench.ranks, 0, in, part, MPI_BYTE,
                     MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    bench.transfer.seconds[grid][inlayi_max(0, round)] = slowest_since(start);
}

// The busiest rank's share of the largest operand, over an even share.
static double imbalance(const problem *p) {
    const inlay_matrix *largest = &p->gemm.c;
    for (int i = 0; i < 2; i++) {
        const inlay_matrix *x = &p->operands[i].part;
        largest = x->rows * x->columns > largest->rows * largest->columns ? x : largest;
    }
    return inlayi_fullest_share(largest) * bench.ranks / (double)(largest->rows * largest->columns);
}

static void print(void) {
    print_blas();
    print_rounds(", \"ceiling\": ", bench.ceiling.seconds[0], bench.rounds);
    for (int grid = 0; grid < bench.grids; grid++) {
        const problem *p = &bench.problems[grid];
        printf("%s{\"grid\": \"%dx%d\", \"imbalance\": %.4f, \"bytes\": %" PRId64,
               grid ? ", " : ", \"grids\": [", p->gemm.c.grid_rows, p->gemm.c.grid_columns,
               imbalance(p), plan_bytes(p));
        print_rounds(", \"transfer\": ", bench.transfer.seconds[grid], bench.rounds);
        for (int i = 0; i < bench.side_count; i++)
            print_rounds(i ? ", " : ", \"sides\": [", bench.sides[i].seconds[grid], bench.rounds);
        printf("]}");
    }
    printf("]}\n");
}

// The order is reversed in every other round, so that no side always finds the caches warm.
static inlay_status run(const char *scalapack) {
    INLAY_TRY(load_libraries(scalapack));
    INLAY_TRY(make_problems());
    for (int round = -1; round < bench.rounds; round++) {
        for (int grid = 0; grid < bench.grids; grid++) {
            for (int i = 0; i < bench.side_count; i++)
                INLAY_TRY(
                    time_side(&bench.sides[round % 2 ? bench.side_count - 1 - i : i], grid, round));
            time_transfer(grid, round);
            if (grid == 0)
                INLAY_TRY(time_side(&bench.ceiling, 0, round));
        }
    }
    if (bench.rank == 0)
        print();
    return inlay_ok();
}

static bool parse(int argc, char **argv) {
    enum { FIRST_NUMBER = 4, FIRST_SIDE = 10 };
    int *numbers[] = {&bench.m, &bench.n, &bench.k, &bench.block, &bench.shift, &bench.rounds};
    bench.side_count = argc - FIRST_SIDE;
    if (bench.side_count < 1 || bench.side_count > MAX_SIDES)
        return false;
    bench.type = type_of_letter(argv[2][0]);
    bench.transposes = argv[3];
    for (int i = 0; i < INLAYI_LENGTH(numbers); i++) {
        int64_t value = 0;
        if (!inlayi_parse_count(argv[FIRST_NUMBER + i], numbers[i] != &bench.shift, 1 << 20,
                                &value))
            return false;
        *numbers[i] = (int)value;
    }
    for (int i = 0; i < bench.side_count; i++)
        bench.sides[i].name = argv[FIRST_SIDE + i];
    return bench.type && strlen(argv[3]) == 2 && strspn(argv[3], "NT") == 2 &&
           bench.shift < bench.block && bench.rounds <= MAX_ROUNDS;
}

int main(int argc, char **argv) {
    if (!parse(argc, argv)) {
        (void)fputs("usage: gemm SCALAPACK s|d|c|z NN|NT|TN|TT M N K BLOCK SHIFT ROUNDS SIDE...\n",
                    stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.ranks);
    bench.grids = bench.ranks > 1 ? GRIDS : 1;
    bench.ceiling.name = "the ceiling";
    inlay_status status = run(argv[1]);
    if (status.code != INLAY_OK) {
        (void)fprintf(stderr, "gemm: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (int grid = 0; grid < bench.grids; grid++)
        problem_free(&bench.problems[grid]);
    problem_free(&bench.local);
    MPI_Finalize();
    return 0;
}
