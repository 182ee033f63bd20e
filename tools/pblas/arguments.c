#include "tools/pblas/arguments.h"

// The entries of the longer descriptor. PBLAS's errors count them from 1, for the shorter one too.
enum { DTYPE, CTXT, M, N, IMB, INB, MB, NB, RSRC, CSRC, LLD, ENTRIES };
enum { NINE_ENTRIES = 1, ELEVEN_ENTRIES = 2 };

// Where the arguments stand in the call. An array is followed by its I, J and DESC.
enum { AT_TRANSA = 1, AT_TRANSB, AT_M, AT_A = 7, AT_B = 11, AT_C = 16 };
enum { TO_ROW = 1, TO_DESCRIPTOR = 3 };

typedef struct checker {
    const char *routine;
    const blacs_grid *grid;
} checker;

typedef struct operand {
    char name;
    int position;
    int64_t start[2], size[2]; // rows, then columns; counted from 0
    int64_t *entries;
} operand;

__attribute__((format(printf, 3, 4), cold)) static bool refuse(const checker *check, int position,
                                                               const char *format, ...) {
    char fault[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    blacs_refuse(check->grid, check->routine, -position, fault);
    return false;
}

__attribute__((cold)) static bool refuse_entry(const checker *check, const operand *matrix,
                                               int entry, const char *wanted, int64_t bound) {
    static const char *const names[ENTRIES] = {"DTYPE", "CTXT", "M",    "N",    "IMB", "INB",
                                               "MB",    "NB",   "RSRC", "CSRC", "LLD"};
    return refuse(check, 100 * (matrix->position + TO_DESCRIPTOR) + entry + 1,
                  "DESC%c[%s_] is %" PRId64 ", but must be %s %" PRId64, matrix->name, names[entry],
                  matrix->entries[entry], wanted, bound);
}

// False for a type that PBLAS does not know, of which only two entries may be read.
static bool read_descriptor(const void *descriptor, int64_t entries[ENTRIES]) {
    int64_t type = blacs_integer(descriptor, DTYPE);
    if (type != NINE_ENTRIES) {
        memset(entries, 0, ENTRIES * sizeof *entries);
        blacs_integers(descriptor, type == ELEVEN_ENTRIES ? ENTRIES : M, entries);
        return type == ELEVEN_ENTRIES;
    }
    // It has no IMB and INB: the first block is like the rest.
    blacs_integers(descriptor, ENTRIES - 2, entries + 2);
    for (int i = DTYPE; i < MB; i++)
        entries[i] = entries[i + 2];
    return true;
}

static bool is_empty(const operand *matrix) {
    return matrix->size[0] == 0 || matrix->size[1] == 0;
}

static bool check_start(const checker *check, const operand *matrix, bool readable) {
    const int64_t *extent = &matrix->entries[M];
    bool bounded = readable && !is_empty(matrix) && extent[0] > 0 && extent[1] > 0;
    for (int side = 0; side < 2; side++) {
        int position = matrix->position + TO_ROW + side;
        int64_t start = matrix->start[side];
        if (start < 0)
            return refuse(check, position, "%c%c is %" PRId64 ", but must be at least 1",
                          "IJ"[side], matrix -> name, start + 1);
        if (bounded && matrix->size[side] > extent[side] - start)
            return refuse(check, position,
                          "%" PRId64 " %s from %c%c = %" PRId64 " go past DESC%c[%c_] = %" PRId64,
                          matrix->size[side], side ? "columns" : "rows", "IJ"[side], matrix -> name,
                          start + 1, matrix -> name, "MN"[side], extent[side]);
    }
    return true;
}

// All but the leading dimension.
static bool check_layout(const checker *check, const operand *matrix, bool known) {
    const int64_t *entries = matrix->entries;
    if (!known)
        return refuse_entry(check, matrix, DTYPE, "1 or", 2);
    if (entries[CTXT] != check->grid->context)
        return refuse_entry(check, matrix, CTXT, "that of A,", check->grid->context);
    for (int entry = M; entry <= NB; entry++) {
        int least = entry <= N && is_empty(matrix) ? 0 : 1;
        if (entries[entry] < least)
            return refuse_entry(check, matrix, entry, "at least", least);
    }
    for (int entry = RSRC; entry <= CSRC; entry++) {
        int positions = entry == RSRC ? check->grid->rows : check->grid->columns;
        if (entries[entry] < -1 || entries[entry] >= positions)
            return refuse_entry(check, matrix, entry, "from -1 to", positions - 1);
    }
    return true;
}

static int source_of(int64_t entry) {
    return entry == -1 ? INLAY_REPLICATED : (int)entry;
}

// `part` has its type, and is otherwise zeroed.
static bool read_operand(const checker *check, const pblas_operand *given, operand *matrix,
                         inlay_matrix *part) {
    const blacs_grid *grid = check->grid;
    const int64_t *entries = matrix->entries;
    matrix->start[0] = blacs_integer(given->row, 0) - 1;
    matrix->start[1] = blacs_integer(given->column, 0) - 1;
    bool known = read_descriptor(given->descriptor, matrix->entries);
    if (!check_start(check, matrix, known && entries[CTXT] == grid->context) ||
        !check_layout(check, matrix, known))
        return false;

    const inlay_matrix whole = {.type = part->type,
                                .rows = entries[M],
                                .columns = entries[N],
                                .local = (void *)given->array,
                                .ld = entries[LLD],
                                .block_rows = entries[MB],
                                .block_columns = entries[NB],
                                .grid_rows = grid->rows,
                                .grid_columns = grid->columns,
                                .first_block_rows = entries[IMB],
                                .first_block_columns = entries[INB],
                                .source_row = source_of(entries[RSRC]),
                                .source_column = source_of(entries[CSRC])};
    int rank = grid->row * grid->columns + grid->column;
    int64_t least = 1;
    if (!is_empty(matrix) && whole.ld < whole.rows && inlay_local_columns(&whole, rank) > 0)
        least = inlayi_max(1, inlay_local_rows(&whole, rank));
    if (whole.ld < least)
        return refuse_entry(check, matrix, LLD, "at least", least);

    if (is_empty(matrix)) { // it may start anywhere
        part->rows = matrix->size[0];
        part->columns = matrix->size[1];
        part->grid_rows = grid->rows;
        part->grid_columns = grid->columns;
    } else {
        *part = inlayi_submatrix(&whole, rank, matrix->start[0], matrix->start[1], matrix->size[0],
                                 matrix->size[1]);
    }
    return true;
}

static bool read_transpose(const checker *check, int position, char letter,
                           inlay_transpose *transpose) {
    static const char letters[] = "NnTtCc"; // in the order of inlay_transpose
    for (int i = 0; letters[i]; i++) {
        if (letters[i] == letter) {
            *transpose = (inlay_transpose)(i / 2);
            return true;
        }
    }
    return refuse(check, position, "TRANS%c is '%c', but must be N, T or C",
                  position == AT_TRANSA ? 'A' : 'B', letter ? letter : ' ');
}

static inlay_scalar read_scalar(inlay_type type, const void *value) {
    const float *floats = value;
    const double *doubles = value;
    bool single = type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT;
    inlay_scalar scalar = {single ? floats[0] : doubles[0], 0};
    if (inlayi_type_is_complex(type))
        scalar.imaginary = single ? floats[1] : doubles[1];
    return scalar;
}

// PBLAS reports the bad argument that stands first, apart from A's context, so the checks go in the
// arguments' order.
bool read_arguments(const pblas_call *call, blacs_grid *grid, inlay_gemm_desc *desc) {
    const checker check = {call->routine, grid};
    *grid = blacs_grid_of(blacs_integer(call->a.descriptor, CTXT));
    if (grid->rows == -1)
        return refuse(&check, 100 * (AT_A + TO_DESCRIPTOR) + CTXT + 1,
                      "DESCA[CTXT_] is %" PRId64 ", which is not a grid of this process",
                      grid->context);
    *desc = (inlay_gemm_desc){.a.type = call->type, .b.type = call->type, .c.type = call->type};
    if (!read_transpose(&check, AT_TRANSA, *call->transpose_a, &desc->transpose_a) ||
        !read_transpose(&check, AT_TRANSB, *call->transpose_b, &desc->transpose_b))
        return false;

    const int64_t sizes[] = {blacs_integer(call->m, 0), blacs_integer(call->n, 0),
                             blacs_integer(call->k, 0)};
    for (int i = 0; i < 3; i++)
        if (sizes[i] < 0)
            return refuse(&check, AT_M + i, "%c is %" PRId64 ", but must be at least 0", "MNK"[i],
                          sizes[i]);
    int64_t m = sizes[0], n = sizes[1], k = sizes[2];
    bool plain_a = desc->transpose_a == INLAY_NO_TRANSPOSE;
    bool plain_b = desc->transpose_b == INLAY_NO_TRANSPOSE;
    int64_t entries[ENTRIES];
    operand a = {'A', AT_A, {0, 0}, {plain_a ? m : k, plain_a ? k : m}, entries};
    operand b = {'B', AT_B, {0, 0}, {plain_b ? k : n, plain_b ? n : k}, entries};
    operand c = {'C', AT_C, {0, 0}, {m, n}, entries};
    if (!read_operand(&check, &call->a, &a, &desc->a) ||
        !read_operand(&check, &call->b, &b, &desc->b) ||
        !read_operand(&check, &call->c, &c, &desc->c))
        return false;
    desc->alpha = read_scalar(call->type, call->alpha);
    desc->beta = read_scalar(call->type, call->beta);
    return true;
}
