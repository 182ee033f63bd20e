// Times packing and unpacking against MPI_Pack and MPI_Unpack, for blocks of 8 bytes to 4 KiB. The
// two take turns within one run, on this thread's CPU time, and their results are compared.
//
//     pack [BYTES...]      packed sizes; by default one that fits the caches and one that does not
//
// A ratio above 1 means that Inlay is faster. Exits with 1 if the results differ, 2 on bad usage.
#define _POSIX_C_SOURCE 200809L
#include <inlay/inlay_mpi.h>

#include <time.h>

enum { ROUNDS = 15, LEAST_BYTES = 16384, MOST_BYTES = 1 << 28, BYTES_A_TURN = 1 << 22 };
typedef enum shape { STRIDED, SUBARRAY, INDEXED, RAGGED, SHAPES } shape;

// MPI's datatype is made with its own constructors, as a program that used only MPI would.
typedef struct problem {
    inlay_datatype ours;
    MPI_Datatype theirs;
    int bytes;
    char *spread, *packed;
} problem;

__attribute__((noreturn)) static void fail(const char *message) {
    fprintf(stderr, "pack: %s\n", message);
    exit(1);
}

#define require(call)                                                                              \
    do {                                                                                           \
        inlay_status status = (call);                                                              \
        if (status.code != INLAY_OK)                                                               \
            fail(status.message);                                                                  \
    } while (0)

static void *allocate(size_t bytes) {
    void *memory = calloc(bytes, 1);
    if (!memory)
        fail("out of memory");
    return memory;
}

// Gaps are random, and in a ragged type lengths are too, with `length` as their mean.
static void describe_indexed(problem *p, int blocks, int length, bool ragged) {
    int64_t *lengths = allocate(2 * sizeof *lengths * (size_t)blocks), *offsets = lengths + blocks;
    int *ints = allocate(2 * sizeof *ints * (size_t)blocks), next = 0;
    for (int b = 0; b < blocks; b++) {
        int change = ragged && (b | 1) < blocks ? (int)(inlayi_hash(1, b / 2) % length) : 0;
        lengths[b] = ints[b] = length + (b % 2 ? change : -change);
        offsets[b] = ints[blocks + b] = next;
        next += ints[b] + 1 + (int)(inlayi_hash(2, b) % (length + 1));
    }
    require(inlay_datatype_indexed(blocks, lengths, offsets, inlay_datatype_basic(INLAY_FLOAT),
                                   &p->ours));
    MPI_Type_indexed(blocks, ints, ints + blocks, MPI_FLOAT, &p->theirs);
    free(lengths);
    free(ints);
}

static problem make_problem(shape kind, int block_bytes, int bytes) {
    inlay_datatype floats = inlay_datatype_basic(INLAY_FLOAT);
    int length = block_bytes / 4, blocks = bytes / block_bytes, side = 1;
    problem p = {0};
    while (side * side < blocks)
        side *= 2;
    if (kind == STRIDED) {
        require(inlay_datatype_strided(INT64_C(2) * length, length, floats, &p.ours));
        MPI_Type_vector(blocks, length, 2 * length, MPI_FLOAT, &p.theirs);
    } else if (kind == SUBARRAY) {
        int depth = blocks / side;
        blocks = side * depth;
        require(inlay_datatype_subarray(3, (int64_t[]){length + 2, side + 2, depth},
                                        (int64_t[]){length, side, depth}, (int64_t[]){1, 1, 0},
                                        floats, &p.ours));
        MPI_Type_create_subarray(3, (int[]){length + 2, side + 2, depth},
                                 (int[]){length, side, depth}, (int[]){1, 1, 0}, MPI_ORDER_FORTRAN,
                                 MPI_FLOAT, &p.theirs);
    } else {
        describe_indexed(&p, blocks, length, kind == RAGGED);
    }
    MPI_Type_commit(&p.theirs);
    p.bytes = blocks * block_bytes;
    p.spread = allocate(4 * (size_t)p.bytes);
    p.packed = allocate((size_t)p.bytes);
    return p;
}

static void move(const problem *p, bool ours, bool unpack) {
    inlay_datatype floats = inlay_datatype_basic(INLAY_FLOAT);
    inlay_typed_copy_desc in = {p->packed, p->spread, floats, p->ours, p->bytes / 4, {0}};
    inlay_typed_copy_desc out = {p->spread, p->packed, p->ours, floats, p->bytes / 4, {0}};
    int position = 0;
    if (ours)
        require(inlay_copy_typed((inlay_stream){0}, unpack ? &out : &in));
    else if (unpack)
        MPI_Unpack(p->packed, p->bytes, &position, p->spread, 1, p->theirs, MPI_COMM_SELF);
    else
        MPI_Pack(p->spread, 1, p->theirs, p->packed, p->bytes, &position, MPI_COMM_SELF);
}

// What each unpacks, the other must pack again.
static void check(const problem *p) {
    for (int ours = 0; ours < 2; ours++) {
        memset(p->spread, 0, 4 * (size_t)p->bytes);
        for (int i = 0; i < p->bytes; i++)
            p->packed[i] = (char)inlayi_hash(3, i);
        move(p, ours, true);
        memset(p->packed, 0, (size_t)p->bytes);
        move(p, !ours, false);
        for (int i = 0; i < p->bytes; i++)
            if (p->packed[i] != (char)inlayi_hash(3, i))
                fail("Inlay and MPI differ");
    }
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Prints the median of Inlay's rate, and of the ratio within a round.
static void compare(const problem *p, bool unpack) {
    int repeats = (BYTES_A_TURN + p->bytes - 1) / p->bytes;
    double rates[ROUNDS], ratios[ROUNDS], seconds[2];
    for (int round = 0; round < ROUNDS; round++) {
        for (int turn = 0; turn < 2; turn++) {
            int ours = (round + turn) % 2;
            double start = cpu_seconds();
            for (int i = 0; i < repeats; i++)
                move(p, ours, unpack);
            seconds[ours] = cpu_seconds() - start;
        }
        rates[round] = 1e-9 * repeats * p->bytes / seconds[1];
        ratios[round] = seconds[0] / seconds[1];
    }
    qsort(rates, ROUNDS, sizeof *rates, by_value);
    qsort(ratios, ROUNDS, sizeof *ratios, by_value);
    printf(" %5.1f %5.2fx", rates[ROUNDS / 2], ratios[ROUNDS / 2]);
}

static void print_table(int bytes) {
    static const int blocks[] = {8, 16, 24, 32, 64, 128, 200, 256, 512, 1024, 2048, 4096};
    printf("\n%d bytes: Inlay's GB/s and its ratio to MPI, packing and then unpacking\n", bytes);
    printf("block |%26s |%26s |%26s |%26s\n", "strided", "sub-array", "indexed", "indexed, ragged");
    for (size_t b = 0; b < sizeof blocks / sizeof *blocks; b++) {
        printf("%5d", blocks[b]);
        for (shape kind = STRIDED; kind < SHAPES; kind++) {
            problem p = make_problem(kind, blocks[b], bytes);
            check(&p);
            printf(" |");
            compare(&p, false);
            compare(&p, true);
            inlay_datatype_destroy(p.ours);
            MPI_Type_free(&p.theirs);
            free(p.spread);
            free(p.packed);
        }
        printf("\n");
    }
}

static int size_in(const char *text) {
    char *end = NULL;
    long bytes = strtol(text, &end, 10);
    return *end || bytes < LEAST_BYTES || bytes > MOST_BYTES ? 0 : (int)bytes;
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (!size_in(argv[i])) {
            fprintf(stderr, "usage: pack [BYTES...], each from %d to %d\n", LEAST_BYTES,
                    MOST_BYTES);
            return 2;
        }
    MPI_Init(&argc, &argv);
    for (int i = 1; i < argc; i++)
        print_table(size_in(argv[i]));
    if (argc == 1) {
        print_table(1 << 16);
        print_table(1 << 24);
    }
    MPI_Finalize();
    return 0;
}
