// Times a periodic halo exchange of doubles, one cell wide, against two that are written by hand in
// MPI: one packs with loops, and one gives MPI sub-array types. Both send contiguous faces in
// place, copy directly where a rank is its own neighbour, and fill corners a dimension at a time.
// All take turns within one run, and every result is checked.
//
//     mpirun -n 2 --bind-to core halo [ROUNDS]
//
// Exits with 1 if a result is wrong, 2 on bad usage.
#include <inlay/inlay_mpi.h>

enum { MAX_ROUNDS = 99, FACES = 6 };
enum { BY_LOOPS, BY_TYPES, BY_MESSAGES, BY_COLLECTIVE, CONTENDERS };

// A box of cells in the field.
typedef struct face {
    int64_t start;
    int size[3], cells;
    bool contiguous;
    double *buffer;
    MPI_Datatype type;
} face;

typedef struct bench {
    inlay_context *context;
    inlay_halo_desc halo; // with one cell, and no ghosts, along the dimensions that it lacks
    inlay_exchange plans[2];
    int rank, lengths[3], neighbours[FACES];
    face out[FACES], in[FACES]; // low and then high, for each dimension
    double *field;
    int64_t cells;
} bench;

static void require(inlay_status status) {
    if (status.code != INLAY_OK) {
        fprintf(stderr, "halo: %s\n", status.message);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static double *allocate(int64_t cells) {
    double *array = calloc((size_t)cells, sizeof *array);
    require(array ? inlay_ok() : inlayi_no_memory("a field"));
    return array;
}

static face make_face(const bench *b, int across, int at) {
    face made = {.cells = 1, .contiguous = true};
    int starts[3];
    bool whole = true;
    for (int64_t d = 0, stride = 1; d < 3; stride *= b->lengths[d++]) {
        int inset = b->halo.corners && d < across ? 0 : (int)b->halo.ghosts[d];
        starts[d] = d == across ? at : inset;
        made.size[d] = d == across ? 1 : b->lengths[d] - 2 * inset;
        made.start += starts[d] * stride;
        made.cells *= made.size[d];
        made.contiguous &= whole || made.size[d] == 1;
        whole &= made.size[d] == b->lengths[d];
    }
    made.buffer = allocate(made.cells);
    MPI_Type_create_subarray(3, b->lengths, made.size, starts, MPI_ORDER_FORTRAN, MPI_DOUBLE,
                             &made.type);
    MPI_Type_commit(&made.type);
    return made;
}

// A side that is not in the field is packed.
static void copy_face(const bench *b, const int *size, double *to, bool to_field,
                      const double *from, bool from_field) {
    const int64_t row = b->lengths[0], plane = row * b->lengths[1];
    const int64_t packed_row = size[0], packed_plane = packed_row * size[1];
    const int64_t to_row = to_field ? row : packed_row, from_row = from_field ? row : packed_row;
    for (int64_t k = 0; k < size[2]; k++) {
        double *t = to + k * (to_field ? plane : packed_plane);
        const double *f = from + k * (from_field ? plane : packed_plane);
        if (size[0] == 1)
            for (int64_t j = 0; j < size[1]; j++)
                t[j * to_row] = f[j * from_row];
        else
            for (int64_t j = 0; j < size[1]; j++)
                memcpy(t + j * to_row, f + j * from_row, (size_t)size[0] * sizeof *t);
    }
}

static void post_face(const bench *b, int which, bool sends, bool typed, MPI_Request *request) {
    const face *f = sends ? &b->out[which] : &b->in[which];
    double *data = f->contiguous ? b->field + f->start : typed ? b->field : f->buffer;
    const int count = typed && !f->contiguous ? 1 : f->cells, peer = b->neighbours[which];
    MPI_Datatype type = typed && !f->contiguous ? f->type : MPI_DOUBLE;
    if (sends && data == f->buffer)
        copy_face(b, f->size, data, false, b->field + f->start, true);
    if (sends)
        MPI_Isend(data, count, type, peer, which, MPI_COMM_WORLD, request);
    else
        MPI_Irecv(data, count, type, peer, which ^ 1, MPI_COMM_WORLD, request);
}

static void exchange_faces(const bench *b, int first, int end, bool typed) {
    MPI_Request requests[2 * FACES];
    int count = 0;
    for (int sends = 0; sends < 2; sends++)
        for (int i = first; i < end; i++)
            if (b->neighbours[i] != b->rank)
                post_face(b, i, sends, typed, &requests[count++]);
    for (int i = first; i < end; i++)
        if (b->neighbours[i] == b->rank)
            copy_face(b, b->in[i].size, b->field + b->in[i].start, true,
                      b->field + b->out[i ^ 1].start, true);
    if (count > 0)
        MPI_Waitall(count, requests, inlayi_mpi_no_statuses());
    for (int i = first; i < end; i++)
        if (b->neighbours[i] != b->rank && !typed && !b->in[i].contiguous)
            copy_face(b, b->in[i].size, b->field + b->in[i].start, true, b->in[i].buffer, false);
}

static inlay_status exchange(const bench *b, int contender) {
    const int faces = 2 * b->halo.dimensions, step = b->halo.corners ? 2 : faces;
    if (contender >= BY_MESSAGES) {
        void *field = b->field;
        INLAY_TRY(inlay_halo_begin(b->context, b->plans[contender - BY_MESSAGES], &field, 1));
        return inlay_exchange_end(b->context, b->plans[contender - BY_MESSAGES]);
    }
    for (int first = 0; first < faces; first += step)
        exchange_faces(b, first, first + step, contender == BY_TYPES);
    return inlay_ok();
}

// A cell's place in the grid, or -1 for a ghost that is not filled.
static double value_at(const bench *b, int64_t at, bool exchanged) {
    int64_t cell = 0, stride = 1;
    int outside = 0;
    for (int d = 0; d < 3; stride *= b->halo.extents[d], at /= b->lengths[d++]) {
        int64_t local = at % b->lengths[d] - b->halo.ghosts[d];
        outside += local < 0 || local == b->halo.size[d];
        cell += stride * ((b->halo.first[d] + local + b->halo.extents[d]) % b->halo.extents[d]);
    }
    return outside == 0 || (exchanged && (outside == 1 || b->halo.corners)) ? (double)cell : -1;
}

static void check(const bench *b, int contender) {
    for (int64_t at = 0; at < b->cells; at++)
        b->field[at] = value_at(b, at, false);
    require(exchange(b, contender));
    for (int64_t at = 0; at < b->cells; at++)
        if (b->field[at] != value_at(b, at, true))
            require(inlay_error(INLAY_FAILED, "contender %d has a wrong cell", contender));
}

// Of one exchange, on the slowest rank.
static double seconds_of(const bench *b, int contender, int repeats) {
    require(exchange(b, contender));
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < repeats; i++)
        if (exchange(b, contender).code != INLAY_OK)
            require(inlay_error(INLAY_FAILED, "an exchange failed"));
    double seconds = (MPI_Wtime() - start) / repeats;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

// Every rank has a cube of `side` cells. The last dimension is cut most.
static void set_up(bench *b, int dimensions, int side, bool corners) {
    int cuts[3] = {0}, stride = 1;
    MPI_Dims_create(inlay_rank_count(b->context), dimensions, cuts);
    b->halo = (inlay_halo_desc){dimensions, .type = INLAY_DOUBLE, .corners = corners};
    b->cells = 1;
    for (int d = 0; d < 3; d++) {
        const int count = d < dimensions ? cuts[dimensions - 1 - d] : 1;
        const int place = b->rank / stride % count;
        b->halo.periodic[d] = true;
        b->halo.ghosts[d] = d < dimensions;
        b->halo.size[d] = d < dimensions ? side : 1;
        b->halo.extents[d] = b->halo.size[d] * count;
        b->halo.first[d] = b->halo.size[d] * place;
        b->lengths[d] = (int)(b->halo.size[d] + 2 * b->halo.ghosts[d]);
        b->cells *= b->lengths[d];
        for (int high = 0; high < 2; high++)
            b->neighbours[2 * d + high] =
                b->rank + stride * ((place + count + 2 * high - 1) % count - place);
        stride *= count;
    }
    b->field = allocate(b->cells);
    for (int i = 0; i < 2 * dimensions; i++) {
        b->out[i] = make_face(b, i / 2, i % 2 ? side : 1);
        b->in[i] = make_face(b, i / 2, i % 2 ? side + 1 : 0);
    }
    require(inlay_halo_create(b->context, &b->halo, &b->plans[0]));
    b->halo.method = INLAY_NEIGHBOUR_ALL_TO_ALL;
    require(inlay_halo_create(b->context, &b->halo, &b->plans[1]));
}

static void tear_down(bench *b) {
    for (int i = 0; i < 4 * b->halo.dimensions; i++) {
        face *f = i % 2 ? &b->in[i / 2] : &b->out[i / 2];
        free(f->buffer);
        MPI_Type_free(&f->type);
    }
    free(b->field);
    for (int i = 0; i < 2; i++)
        require(inlay_exchange_destroy(b->context, b->plans[i]));
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(bench *b, int dimensions, int side, bool corners, int rounds) {
    double seconds[CONTENDERS][MAX_ROUNDS], median[CONTENDERS];
    set_up(b, dimensions, side, corners);
    for (int who = 0; who < CONTENDERS; who++)
        check(b, who);
    const int repeats = 1 + (int)(0.005 / seconds_of(b, BY_LOOPS, 10));
    for (int round = 0; round < rounds; round++)
        for (int who = 0; who < CONTENDERS; who++)
            seconds[who][round] = seconds_of(b, who, repeats);
    for (int who = 0; who < CONTENDERS; who++) {
        qsort(seconds[who], (size_t)rounds, sizeof(double), ascending);
        median[who] = 1e6 * seconds[who][rounds / 2];
    }
    const double best = median[BY_LOOPS] < median[BY_TYPES] ? median[BY_LOOPS] : median[BY_TYPES];
    if (b->rank == 0)
        printf("%5d^%d %-8s %10.2f %10.2f %10.2f %6.2f %10.2f %6.2f\n", side, dimensions,
               corners ? "yes" : "no", median[BY_LOOPS], median[BY_TYPES], median[BY_MESSAGES],
               median[BY_MESSAGES] / best, median[BY_COLLECTIVE], median[BY_COLLECTIVE] / best);
    tear_down(b);
}

int main(int argc, char **argv) {
    static const int shapes[][2] = {{1, 1000}, {2, 16}, {2, 256}, {2, 2048},
                                    {3, 8},    {3, 32}, {3, 160}};
    char *end = NULL;
    const long rounds = argc > 1 ? strtol(argv[1], &end, 10) : 21;
    if (argc > 2 || (end && *end) || rounds < 1 || rounds > MAX_ROUNDS) {
        fprintf(stderr, "usage: halo [ROUNDS], with 1 to %d rounds\n", MAX_ROUNDS);
        return 2;
    }
    bench b = {0};
    MPI_Init(&argc, &argv);
    require(inlay_open_mpi(MPI_COMM_WORLD, &(inlay_options){.backends = "cpu"}, &b.context));
    b.rank = inlay_rank(b.context);
    if (b.rank == 0)
        printf("%d ranks; median microseconds an exchange, and ratios to the better one by hand\n"
               "%7s %-8s %10s %10s %10s %6s %10s %6s\n",
               inlay_rank_count(b.context), "a rank", "corners", "loops", "MPI types", "Inlay",
               "ratio", "all-to-all", "ratio");
    for (int i = 0; i < INLAYI_LENGTH(shapes); i++)
        for (int corners = 0; corners <= (shapes[i][0] > 1); corners++)
            measure(&b, shapes[i][0], shapes[i][1], corners, (int)rounds);
    require(inlay_close(b.context));
    return MPI_Finalize();
}
