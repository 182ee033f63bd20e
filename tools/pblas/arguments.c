#include "tools/pblas/arguments.h"

#include "tools/pblas/report.h"

// The entries of the 11-entry descriptor. PBLAS's errors number them from 1, for the 9-entry
// descriptor too.
enum { DTYPE, CTXT, M, N, IMB, INB, MB, NB, RSRC, CSRC, LLD, ENTRIES };
enum { NINE_ENTRIES = 1, ELEVEN_ENTRIES = 2 };

enum { SIZE_LETTERS = 'S' - 'K' + 1 };

typedef struct checker {
    const operation *call;
    const blacs_grid *grid;
    int64_t *sizes; // indexed by letter, from K to S
} checker;

typedef struct operand {
    char name;
    int position;              // argument number of its array, from 1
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
    if (check->call->id == GEMR2D) // not a PBLAS routine, so it has no error handler
        report_fatal("%s: %s", check->call->name, fault);
    blacs_refuse(check->grid, check->call->name, -position, fault);
    return false;
}

__attribute__((cold)) static bool refuse_entry(const checker *check, const operand *matrix,
                                               int entry, const char *wanted, int64_t bound) {
    static const char *const names[ENTRIES] = {"DTYPE", "CTXT", "M",    "N",    "IMB", "INB",
                                               "MB",    "NB",   "RSRC", "CSRC", "LLD"};
    return refuse(check, 100 * (matrix->position + DESCRIPTOR) + entry + 1,
                  "DESC%c[%s_] is %" PRId64 ", but must be %s %" PRId64, matrix->name, names[entry],
                  matrix->entries[entry], wanted, bound);
}

// Returns false for a descriptor type that PBLAS does not know; only its first two entries may be
// read.
static bool read_descriptor(const checker *check, const void *descriptor,
                            int64_t entries[ENTRIES]) {
    const int64_t type = blacs_integer(descriptor, DTYPE);
    // ScaLAPACK's p?gemr2d never looks at the type.
    const bool nine = type == NINE_ENTRIES || (check->call->id == GEMR2D && type != ELEVEN_ENTRIES);
    if (!nine) {
        memset(entries, 0, ENTRIES * sizeof *entries);
        blacs_integers(descriptor, 0, type == ELEVEN_ENTRIES ? ENTRIES : M, entries);
        return type == ELEVEN_ENTRIES;
    }
    // The 9-entry descriptor has no IMB and INB, so they equal MB and NB.
    blacs_integers(descriptor, 0, MB, entries);
    blacs_integers(descriptor, IMB, ENTRIES - MB, entries + MB);
    return true;
}

static bool is_empty(const operand *matrix) {
    return matrix->size[0] == 0 || matrix->size[1] == 0;
}

static bool check_start(const checker *check, const operand *matrix, bool readable) {
    const int64_t *extent = &matrix->entries[M];
    bool bounded = readable && !is_empty(matrix) && extent[0] > 0 && extent[1] > 0;
    for (int side = 0; side < 2; side++) {
        int position = matrix->position + FIRST_ROW + side;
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

// Checks every descriptor entry except the leading dimension.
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

// On entry, `part` is zeroed except for its type.
static bool read_operand(const checker *check, argument_list given, operand *matrix,
                         inlay_matrix *part) {
    const blacs_grid *grid = check->grid;
    const int64_t *entries = matrix->entries;
    matrix->start[0] = blacs_integer(given[FIRST_ROW], 0) - 1;
    matrix->start[1] = blacs_integer(given[FIRST_COLUMN], 0) - 1;
    bool known = read_descriptor(check, given[DESCRIPTOR], matrix->entries);
    if (!check_start(check, matrix, known && entries[CTXT] == grid->context) ||
        !check_layout(check, matrix, known))
        return false;

    part->rows = entries[M];
    part->columns = entries[N];
    part->local = (void *)given[ARRAY];
    part->ld = entries[LLD];
    part->block_rows = entries[MB];
    part->block_columns = entries[NB];
    part->grid_rows = grid->rows;
    part->grid_columns = grid->columns;
    part->first_block_rows = entries[IMB];
    part->first_block_columns = entries[INB];
    part->source_row = source_of(entries[RSRC]);
    part->source_column = source_of(entries[CSRC]);
    int rank = blacs_rank(grid);
    int64_t least = check->call->id != GEMR2D; // p?gemr2d accepts 0 on a rank that has no rows
    if (!is_empty(matrix) && part->ld < part->rows && inlay_local_columns(part, rank) > 0)
        least = max64(least, inlay_local_rows(part, rank));
    if (part->ld < least)
        return refuse_entry(check, matrix, LLD, "at least", least);

    if (is_empty(matrix)) // its start may lie outside the matrix
        *part = (inlay_matrix){part->type, .grid_rows = grid->rows, .grid_columns = grid->columns};
    else if (matrix->start[0] > 0 || matrix->start[1] > 0)
        *part = inlayi_submatrix(part, rank, matrix->start[0], matrix->start[1], matrix->size[0],
                                 matrix->size[1]);
    part->rows = matrix->size[0];
    part->columns = matrix->size[1];
    return true;
}

static bool has_letter(const char *letters, char letter) {
    while (*letters && *letters != letter)
        letters++;
    return *letters != '\0';
}

__attribute__((cold)) static bool refuse_option(const checker *check, int index, char given,
                                                const char *letters) {
    const routine *r = &routines[check->call->id];
    const char option = r->options[index];
    const char *name = option == 'S' ? "SIDE" : option == 'U' ? "UPLO" : "DIAG";
    if (option == 'T')
        name = check->call->id == GEMM ? (index ? "TRANSB" : "TRANSA") : "TRANS";
    return refuse(check, index + 1, "%s is '%c', but must be %s%c or %c", name, given ? given : ' ',
                  letters[2] ? "N, " : "", letters[letters[2] != 0],
                  letters[1 + (letters[2] != 0)]);
}

static const char *letters_of(const routine *r, char option, inlay_type type) {
    if (option != 'T')
        return option == 'S' ? "LR" : option == 'U' ? "UL" : "NU";
    if (!r->refused_transpose || !inlay_type_is_complex(type))
        return "NTC";
    return r->refused_transpose == 'C' ? "NT" : "NC";
}

// A single TRANS applies to both inputs.
static bool read_options(const checker *check, argument_list arguments, operation *call) {
    const routine *r = &routines[call->id];
    inlay_gemm_desc *desc = &call->desc;
    desc->transpose_a = r->transpose;
    for (int i = 0; r->options[i]; i++) {
        const char given = *(const char *)arguments[i], letter = call->options[i] = capital(given);
        const char *letters = letters_of(r, r->options[i], desc->c.type);
        if (!has_letter(letters, letter))
            return refuse_option(check, i, given, letters);
        if (r->options[i] != 'T')
            continue;
        desc->transpose_b = letter == 'N'   ? INLAY_NO_TRANSPOSE
                            : letter == 'T' ? INLAY_TRANSPOSE
                                            : INLAY_CONJUGATE_TRANSPOSE;
        if (call->id != GEMM || i == 0)
            desc->transpose_a = desc->transpose_b;
    }
    return true;
}

static int64_t size_of(const checker *check, char size) {
    return check->sizes[size - 'K'];
}

static bool read_matrix(const checker *check, argument_list arguments, int index, char name,
                        const char shape[2], inlay_transpose transpose, inlay_matrix *part) {
    const bool turned = transpose != INLAY_NO_TRANSPOSE;
    int64_t entries[ENTRIES];
    operand matrix = {name,
                      index + 1,
                      {0, 0},
                      {size_of(check, shape[turned]), size_of(check, shape[!turned])},
                      entries};
    return read_operand(check, arguments + index, &matrix, part);
}

static inlay_scalar read_scalar(inlay_type type, const void *value) {
    const float *floats = value;
    const double *doubles = value;
    bool single = type == INLAY_FLOAT || type == INLAY_COMPLEX_FLOAT;
    inlay_scalar scalar = {single ? floats[0] : doubles[0], 0};
    if (inlay_type_is_complex(type))
        scalar.imaginary = single ? floats[1] : doubles[1];
    return scalar;
}

blacs_grid grid_of_matrix(argument_list matrix) {
    return blacs_grid_of(blacs_integer(matrix[DESCRIPTOR], CTXT));
}

// PBLAS checks A's context and then reports the first bad argument, so the checks follow the
// argument order.
bool read_arguments(argument_list arguments, blacs_grid *grid, operation *call) {
    const routine *r = &routines[call->id];
    int64_t sizes[SIZE_LETTERS];
    const checker check = {call, grid, sizes};
    inlay_gemm_desc *desc = &call->desc;
    const int at_sizes = (int)strlen(r->options), at_alpha = at_sizes + (r->sizes[2] ? 3 : 2);
    const int at_a = at_alpha + 1, at_b = at_a + MATRIX_ARGUMENTS;
    const int at_beta = r->inputs[1][0] ? at_b + MATRIX_ARGUMENTS : at_b;
    *grid = grid_of_matrix(arguments + at_a);
    if (grid->rows == -1)
        return refuse(&check, 100 * (at_a + 1 + DESCRIPTOR) + CTXT + 1,
                      "DESCA[CTXT_] is %" PRId64 ", which is not a grid of this process",
                      grid->context);
    if (!read_options(&check, arguments, call))
        return false;
    for (int i = 0; r->sizes[i]; i++) {
        sizes[r->sizes[i] - 'K'] = call->sizes[i] = blacs_integer(arguments[at_sizes + i], 0);
        if (call->sizes[i] < 0)
            return refuse(&check, at_sizes + i + 1, "%c is %" PRId64 ", but must be at least 0",
                          r->sizes[i], call->sizes[i]);
    }
    sizes['S' - 'K'] = call->sizes[call->options[0] == 'R']; // SIDE always comes first
    if (!read_matrix(&check, arguments, at_a, 'A', r->inputs[0], desc->transpose_a, &desc->a) ||
        (r->inputs[1][0] &&
         !read_matrix(&check, arguments, at_b, 'B', r->inputs[1], desc->transpose_b, &desc->b)) ||
        !read_matrix(&check, arguments, at_beta + !r->in_place, r->in_place ? 'B' : 'C', r->output,
                     INLAY_NO_TRANSPOSE, &desc->c))
        return false;

    const inlay_type type = desc->c.type, real = is_fp64(type) ? INLAY_DOUBLE : INLAY_FLOAT;
    call->depth = r->depth ? size_of(&check, r->depth) : 1;
    desc->alpha = read_scalar(r->real_alpha ? real : type, arguments[at_alpha]);
    if (!r->in_place)
        desc->beta = read_scalar(r->real_beta ? real : type, arguments[at_beta]);
    return true;
}

void read_redistributed_matrix(argument_list matrix, char name, const blacs_grid *grid,
                               const operation *call, inlay_matrix *part) {
    int64_t sizes[SIZE_LETTERS] = {['M' - 'K'] = call->sizes[0], ['N' - 'K'] = call->sizes[1]};
    read_matrix(&(checker){call, grid, sizes}, matrix, 0, name, "MN", INLAY_NO_TRANSPOSE, part);
}
