// Times one of ScaLAPACK's routines, in several libraries, on one row of ranks
// and on one column. All take turns, and every result is compared with ScaLAPACK's. Prints each
// round's seconds as JSON, for tools/bench/compare.
//
//     mpicc -O2 -rdynamic -I. -Iinclude tools/bench/routines.c -o routines -ldl -lm
//     mpirun -n 2 --bind-to core routines SCALAPACK TYPE ROUTINE OPTIONS N W BLOCK ROUNDS SIDE...
//
// OPTIONS are the routine's letters, such as LUNN, or - for none. Matrices are N x N, except that a
// routine with a side has W right-hand sides. A SIDE is `stock`, `tuned`, the
// path of a library, or `gemm`, which is the first side's p?gemm. Exits with 1 on a wrong result.
#include <complex.h>
#include <math.h>

#include "scalapack_peer.h"

// Every argument is an address, so one type serves all the routines. Each ignores the excess.
#define EACH_ARGUMENT(AS)                                                                          \
    AS(0), AS(1), AS(2), AS(3), AS(4), AS(5), AS(6), AS(7), AS(8), AS(9), AS(10), AS(11), AS(12),  \
        AS(13), AS(14), AS(15), AS(16), AS(17), AS(18), AS(19), AS(20)
#define AS_PARAMETER(i) uintptr_t argument##i
#define AS_PASSED_ON(i) argument##i
#define AS_ELEMENT(i) arguments[i]
enum { MOST_ARGUMENTS = 21 };
typedef void any_routine(EACH_ARGUMENT(AS_PARAMETER));

// The letters of `arguments` are explained in list_arguments and single_argument.
typedef struct routine {
    const char *name, *arguments;
    bool calls_pblas; // it is always ScaLAPACK's own, over the side's PBLAS
} routine;

static const routine routines[] = {
    {"gemm", "NNnnn1AB1C", false},  {"symm", "oorc1AB1C", false}, {"hemm", "oorc1AB1C", false},
    {"syrk", "oonn1A1C", false},    {"herk", "oonn1A1C", false},  {"syr2k", "oonn1AB1C", false},
    {"her2k", "oonn1AB1C", false},  {"trmm", "oooorc1AC", false}, {"trsm", "oooorc1AC", false},
    {"geadd", "onn1A1C", false},    {"tran", "nn1B0C", false},    {"tranu", "nn1B0C", false},
    {"tranc", "nn1B0C", false},     {"potrf", "onCi", false},     {"gemr2d", "nnBCg", false},
    {"getrf", "nnCpi", true},       {"sygst", "tonCAsi", true},   {"trtri", "oonCi", true},
    {"syevd", "oonCeBwlpli", true},
};

// What those routines call, in double precision.
#define EACH_CALLEE(X)                                                                             \
    X(pdgemm_) X(pdsymm_) X(pdsyrk_) X(pdsyr2k_) X(pdtrmm_) X(pdtrsm_) X(pdgemr2d_)

typedef struct side {
    const char *name;
    const routine *routine;
    any_routine *function;
#define FIELD(name) any_routine *name;
    EACH_CALLEE(FIELD)
    double seconds[GRIDS][MAX_ROUNDS];
} side;

typedef struct matrix {
    inlay_matrix layout;
    int descriptor[9];
    int64_t bytes;
} matrix;

typedef struct problem {
    matrix a, b, c;
    char *expected;
    char *outputs; // a fresh copy of C for each call, since many routines work in place
} problem;

static struct {
    const routine *routine;
    inlay_type type;
    const char *options;
    int rank, ranks, n, width, rows, columns; // the last two are B's and C's
    int block, rounds, calls, side_count, contexts[GRIDS];
    side sides[MAX_SIDES], reference;
    const side *current;
    problem problems[GRIDS];
    double *eigenvalues, *work, scale;
    int *integers, work_size, info;
} bench;

// ScaLAPACK's own calls arrive here first, and go to the side whose turn it is.
#define DISPATCH(name)                                                                             \
    any_routine name;                                                                              \
    void name(EACH_ARGUMENT(AS_PARAMETER)) {                                                       \
        bench.current->name(EACH_ARGUMENT(AS_PASSED_ON));                                          \
    }
EACH_CALLEE(DISPATCH)

static inlay_status load_side(side *s) {
    const bool is_gemm = strcmp(s->name, "gemm") == 0;
    const char *library = is_gemm ? bench.sides[0].name : s->name;
    char name[32];
    s->routine = is_gemm ? &routines[0] : bench.routine;
    snprintf(name, sizeof name, "p%c%s_", inlay_type_letter(bench.type), s->routine->name);
    INLAY_TRY(
        look_up_in_side(s->routine->calls_pblas ? "stock" : library, name, (void *)&s->function));
    if (!is_peer(library) && !s->routine->calls_pblas)
        return inlay_ok();
#define LOAD(callee) INLAY_TRY(look_up_in_side(library, #callee, (void *)&s->callee));
    EACH_CALLEE(LOAD)
    return inlay_ok();
}

static double complex element_at(const void *array, int64_t i) {
    if (inlay_type_is_complex(bench.type))
        return bench.type == INLAY_COMPLEX_FLOAT ? ((const float complex *)array)[i]
                                                 : ((const double complex *)array)[i];
    return bench.type == INLAY_FLOAT ? ((const float *)array)[i] : ((const double *)array)[i];
}

// Of a Hermitian matrix whose eigenvalues, like those of its triangles, are near 1.
static inlay_scalar entry(char name, int64_t row, int64_t column) {
    const uint64_t bits = inlayi_hash(inlayi_hash(name, (uint64_t)inlayi_min(row, column)),
                                      (uint64_t)inlayi_max(row, column));
    const double scale = 0.25 / sqrt(bench.n), real = (double)(bits >> 8 & 1023) / 512 - 1,
                 imaginary = (double)(bits >> 24 & 1023) / 512 - 1;
    if (row == column)
        return (inlay_scalar){1 + scale * real, 0};
    return (inlay_scalar){scale * real, row > column ? scale * imaginary : -scale * imaginary};
}

static inlay_status make_matrix(matrix *made, char name, int grid) {
    inlay_matrix *x = &made->layout;
    *x = (inlay_matrix){.type = bench.type,
                        .rows = name == 'A' ? bench.n : bench.rows,
                        .columns = name == 'A' ? bench.n : bench.columns,
                        .block_rows = bench.block,
                        .block_columns = bench.block,
                        .grid_rows = grid ? bench.ranks : 1,
                        .grid_columns = grid ? 1 : bench.ranks};
    const int64_t rows = inlay_local_rows(x, bench.rank), size = inlay_type_size(bench.type);
    const int64_t columns = inlay_local_columns(x, bench.rank);
    memcpy(made->descriptor,
           (int[]){1, bench.contexts[grid], (int)x->rows, (int)x->columns, bench.block, bench.block,
                   0, 0, (int)inlayi_max(1, rows)},
           sizeof made->descriptor);
    made->bytes = rows * columns * size;
    x->local = malloc((size_t)made->bytes + 1);
    if (!x->local)
        return inlayi_no_memory("the matrices");
    for (int64_t j = 0; j < columns; j++) {
        const int64_t column = inlay_global_column(x, bench.rank, j);
        for (int64_t i = 0; i < rows; i++) {
            inlay_scalar value = entry(name, inlay_global_row(x, bench.rank, i), column);
            if (name == 'B') // so that a transpose differs from a copy
                value.real += (double)column / bench.n / bench.n;
            const inlayi_blas_scalar typed = inlayi_blas_scalar_of(bench.type, value);
            memcpy((char *)x->local + (i + j * rows) * size, &typed, (size_t)size);
        }
    }
    return inlay_ok();
}

// p?gemr2d goes to the other grid.
static inlay_status make_problem(problem *p, int grid) {
    INLAY_TRY(make_matrix(&p->a, 'A', grid));
    INLAY_TRY(make_matrix(&p->b, 'B', grid));
    INLAY_TRY(make_matrix(&p->c, 'C', strchr(bench.routine->arguments, 'g') ? !grid : grid));
    p->expected = malloc((size_t)inlayi_max(p->c.bytes, bench.n * (int64_t)sizeof(double)));
    p->outputs = malloc((size_t)(bench.calls * p->c.bytes) + 1);
    return p->expected && p->outputs ? inlay_ok() : inlayi_no_memory("the matrices");
}

static inlay_status make_workspace(void) {
    const int64_t padded = bench.n + bench.block + 8;
    bench.work_size = (int)(strchr(bench.routine->arguments, 'w') ? 4 * padded * padded : padded);
    bench.work = INLAYI_NEW(double, bench.work_size);
    bench.integers = INLAYI_NEW(int, bench.work_size);
    bench.eigenvalues = INLAYI_NEW(double, bench.n);
    return bench.work && bench.integers && bench.eigenvalues ? inlay_ok()
                                                             : inlayi_no_memory("a workspace");
}

static const int first = 1;
static inlayi_blas_scalar one, zero;

static const void *single_argument(char letter) {
    const struct {
        char letter;
        const void *address;
    } meanings[] = {{'N', "N"},
                    {'n', &bench.n},
                    {'r', &bench.rows},
                    {'c', &bench.columns},
                    {'1', &one},
                    {'0', &zero},
                    {'t', &first}, // the type of a generalised eigenproblem
                    {'g', &bench.contexts[0]},
                    {'i', &bench.info},
                    {'s', &bench.scale},
                    {'e', bench.eigenvalues},
                    {'w', bench.work},
                    {'p', bench.integers}, // pivots, or workspace
                    {'l', &bench.work_size}};
    int i = 0;
    while (meanings[i].letter != letter)
        i++;
    return meanings[i].address;
}

// Returns the place of C's array. `o` is the next option, and A, B and C are four arguments each.
static int list_arguments(const routine *r, const problem *p, uintptr_t *arguments) {
    const char *option = bench.options;
    int count = 0, output = 0;
    for (const char *letter = r->arguments; *letter; letter++) {
        if (*letter < 'A' || *letter > 'C') {
            arguments[count++] = (uintptr_t)(*letter == 'o' ? option++ : single_argument(*letter));
            continue;
        }
        const matrix *x = *letter == 'A' ? &p->a : *letter == 'B' ? &p->b : &p->c;
        output = *letter == 'C' ? count : output;
        arguments[count++] = (uintptr_t)x->layout.local;
        arguments[count++] = (uintptr_t)&first;
        arguments[count++] = (uintptr_t)&first;
        arguments[count++] = (uintptr_t)x->descriptor;
    }
    while (count < MOST_ARGUMENTS)
        arguments[count++] = 1; // the lengths of Fortran's strings
    return output;
}

// The seconds of one call.
static double time_calls(const side *s, const problem *p) {
    uintptr_t arguments[MOST_ARGUMENTS];
    const int output = list_arguments(s->routine, p, arguments);
    for (int i = 0; i < bench.calls; i++)
        memcpy(p->outputs + i * p->c.bytes, p->c.layout.local, (size_t)p->c.bytes);
    memset(bench.eigenvalues, 0, (size_t)bench.n * sizeof(double));
    bench.current = s;
    peer.tuned = strcmp(s->name, "tuned") == 0;
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < bench.calls; i++) {
        arguments[output] = (uintptr_t)(p->outputs + i * p->c.bytes);
        s->function(EACH_ARGUMENT(AS_ELEMENT));
    }
    return slowest_since(start) / bench.calls;
}

// Eigenvectors are not unique, so the eigenvalues stand for them.
static const void *result_of(const problem *p, int64_t *bytes) {
    const bool eigenvalues = strchr(bench.routine->arguments, 'e');
    *bytes = eigenvalues ? bench.n * (int64_t)sizeof(double) : p->c.bytes;
    return eigenvalues ? (const void *)bench.eigenvalues : p->outputs;
}

static inlay_status check(const side *s, const problem *p) {
    const double tolerance = inlayi_type_is_fp64(bench.type) ? 1e-12 : 1e-4;
    int64_t bytes = 0, wrong = 0;
    const void *result = result_of(p, &bytes);
    for (int64_t i = 0; i < bytes / inlay_type_size(bench.type); i++) {
        const double complex error = element_at(result, i) - element_at(p->expected, i);
        wrong += !(fabs(creal(error)) + fabs(cimag(error)) <= tolerance);
    }
    if (bench.info != 0)
        return inlay_error(INLAY_FAILED, "%s: INFO is %d", s->name, bench.info);
    return wrong ? inlay_error(INLAY_FAILED, "%s: %" PRId64 " elements are wrong", s->name, wrong)
                 : inlay_ok();
}

static void print(void) {
    print_blas();
    for (int grid = 0; grid < GRIDS; grid++) {
        const inlay_matrix *a = &bench.problems[grid].a.layout;
        printf("%s{\"grid\": \"%dx%d\"", grid ? ", " : ", \"grids\": [", a->grid_rows,
               a->grid_columns);
        for (int i = 0; i < bench.side_count; i++)
            print_rounds(i ? ", " : ", \"sides\": [", bench.sides[i].seconds[grid], bench.rounds);
        printf("]}");
    }
    printf("]}\n");
}

static inlay_status prepare(const char *scalapack) {
    INLAY_TRY(peer_load(scalapack));
    INLAY_TRY(load_side(&bench.reference));
    for (int i = 0; i < bench.side_count; i++)
        INLAY_TRY(load_side(&bench.sides[i]));
    bench.contexts[0] = peer_grid(1, bench.ranks);
    bench.contexts[1] = peer_grid(bench.ranks, 1);
    one = inlayi_blas_scalar_of(bench.type, (inlay_scalar){1, 0});
    INLAY_TRY(make_workspace());
    for (int grid = 0; grid < GRIDS; grid++) {
        problem *p = &bench.problems[grid];
        int64_t bytes = 0;
        INLAY_TRY(make_problem(p, grid));
        time_calls(&bench.reference, p);
        const void *result = result_of(p, &bytes);
        memcpy(p->expected, result, (size_t)bytes);
        time_calls(&bench.sides[0], p); // to warm up
    }
    return inlay_ok();
}

// The order is reversed in every other round, so that no side always finds the caches warm.
static inlay_status run(const char *scalapack) {
    INLAY_TRY(prepare(scalapack));
    for (int round = 0; round < bench.rounds; round++) {
        for (int grid = 0; grid < GRIDS; grid++) {
            for (int i = 0; i < bench.side_count; i++) {
                side *s = &bench.sides[round % 2 ? bench.side_count - 1 - i : i];
                s->seconds[grid][round] = time_calls(s, &bench.problems[grid]);
                if (s->routine == bench.routine)
                    INLAY_TRY(check(s, &bench.problems[grid]));
            }
        }
    }
    if (bench.rank == 0)
        print();
    return inlay_ok();
}

static bool parse(int argc, char **argv) {
    enum { FIRST_NUMBER = 5, FIRST_SIDE = 9 };
    int *numbers[] = {&bench.n, &bench.width, &bench.block, &bench.rounds};
    bench.side_count = argc - FIRST_SIDE;
    if (bench.side_count < 1 || bench.side_count > MAX_SIDES)
        return false;
    bench.type = type_of_letter(argv[2][0]);
    for (int i = 1; i < INLAYI_LENGTH(routines); i++)
        if (strcmp(argv[3], routines[i].name) == 0)
            bench.routine = &routines[i];
    bench.options = strcmp(argv[4], "-") == 0 ? "" : argv[4];
    for (int i = 0; i < INLAYI_LENGTH(numbers); i++) {
        int64_t value = 0;
        if (!inlayi_parse_count(argv[FIRST_NUMBER + i], 1, 10000, &value))
            return false;
        *numbers[i] = (int)value;
    }
    for (int i = 0; i < bench.side_count; i++)
        bench.sides[i].name = argv[FIRST_SIDE + i];
    bench.reference.name = "stock";
    bench.rows = bench.options[0] == 'R' ? bench.width : bench.n;
    bench.columns = bench.options[0] == 'R' ? bench.n : bench.width;
    bench.calls = 1 + (int)(2e7 / ((double)bench.n * bench.n * bench.width + 1e5));
    if (!bench.type || !bench.routine || bench.rounds > MAX_ROUNDS)
        return false;
    size_t options = 0;
    for (const char *letter = bench.routine->arguments; *letter; letter++)
        options += *letter == 'o';
    return strlen(bench.options) == options &&
           (bench.width == bench.n || strchr(bench.routine->arguments, 'r')) &&
           (!bench.routine->calls_pblas || bench.type == INLAY_DOUBLE);
}

int main(int argc, char **argv) {
    if (!parse(argc, argv)) {
        (void)fputs("usage: routines SCALAPACK s|d|c|z ROUTINE OPTIONS N W BLOCK ROUNDS SIDE...\n"
                    "getrf, sygst, trtri and syevd are only in d\n",
                    stderr);
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.ranks);
    inlay_status status = run(argv[1]);
    if (status.code != INLAY_OK) {
        (void)fprintf(stderr, "routines: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    MPI_Finalize();
    return 0;
}
