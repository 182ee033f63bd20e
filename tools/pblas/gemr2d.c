#include "tools/pblas/gemr2d.h"

#include "tools/pblas/grids.h"
#include "tools/pblas/report.h"

enum { AT_A = 2, AT_CONTEXT = AT_A + 2 * MATRIX_ARGUMENTS };

// The entries that the ranks exchange about a matrix, reduced with MPI_MIN. A rank outside the
// matrix's grid gives UNKNOWN. The reduced bitwise complements show whether the other ranks agree.
enum { ROWS, COLUMNS, MB, NB, IMB, INB, RSRC, CSRC, GRID_ROWS, GRID_COLUMNS, FACTS };
enum { COMPLEMENTS = FACTS, RANKS = 2 * FACTS }; // then the rank of each grid slot
#define UNKNOWN INT64_MAX

static void describe(const inlay_matrix *part, int64_t *entries) {
    // A submatrix has its blocks in a normal form, so equal layouts compare equal.
    const inlay_matrix m = inlayi_submatrix(part, 0, 0, 0, part->rows, part->columns);
    const int64_t facts[FACTS] = {m.rows,          m.columns,          m.block_rows,
                                  m.block_columns, m.first_block_rows, m.first_block_columns,
                                  m.source_row,    m.source_column,    m.grid_rows,
                                  m.grid_columns};
    for (int i = 0; i < FACTS; i++) {
        entries[i] = facts[i];
        entries[COMPLEMENTS + i] = ~facts[i];
    }
}

static void check_agreement(const int64_t *entries, int size, char name, const operation *call) {
    if (entries[ROWS] == UNKNOWN)
        report_fatal("%s: DESC%c[CTXT_] is not a grid on any rank of ICTXT", call->name, name);
    for (int i = 0; i < FACTS; i++)
        if (entries[i] != ~entries[COMPLEMENTS + i])
            report_fatal("%s: the ranks disagree about the size or the layout of %c", call->name,
                         name);
    if (entries[ROWS] != call->sizes[0] || entries[COLUMNS] != call->sizes[1])
        report_fatal("%s: the ranks disagree about M or N", call->name);
    for (int slot = 0; slot < entries[GRID_ROWS] * entries[GRID_COLUMNS]; slot++)
        if (slot == size || entries[RANKS + slot] == UNKNOWN)
            report_fatal("%s: ICTXT does not have all the ranks of %c's grid", call->name, name);
}

// Sets the layout of `part` from the reduced entries, keeping this rank's array if it has one.
static void adopt(const int64_t *entries, int *ranks, inlay_matrix *part) {
    *part = (inlay_matrix){.type = part->type,
                           .rows = entries[ROWS],
                           .columns = entries[COLUMNS],
                           .local = part->local,
                           .ld = part->ld,
                           .block_rows = entries[MB],
                           .block_columns = entries[NB],
                           .grid_rows = (int)entries[GRID_ROWS],
                           .grid_columns = (int)entries[GRID_COLUMNS],
                           .first_block_rows = entries[IMB],
                           .first_block_columns = entries[INB],
                           .source_row = (int)entries[RSRC],
                           .source_column = (int)entries[CSRC]};
    for (int slot = 0; slot < grid_size(part); slot++) {
        ranks[slot] = (int)entries[RANKS + slot];
        if (ranks[slot] != slot)
            part->ranks = ranks;
    }
}

int *read_gemr2d_arguments(argument_list arguments, blacs_grid *grid, operation *call) {
    const int64_t m = call->sizes[0] = blacs_integer(arguments[0], 0);
    const int64_t n = call->sizes[1] = blacs_integer(arguments[1], 0);
    if (m == 0 || n == 0)
        return NULL;
    if (m < 0 || n < 0)
        report_fatal("%s: M is %" PRId64 " and N is %" PRId64 ", but each must be at least 0",
                     call->name, m, n);
    *grid = blacs_grid_of(blacs_integer(arguments[AT_CONTEXT], 0));
    if (grid->row < 0)
        report_fatal("%s: ICTXT is %" PRId64 ", which is not a grid of this process", call->name,
                     grid->context);

    const int size = grid->rows * grid->columns, length = RANKS + size;
    int64_t *entries = calloc(length + length, sizeof(int64_t));
    int *ranks = calloc(size + size, sizeof(int));
    if (!entries || !ranks)
        report_fatal("%s: %s", call->name, out_of_memory("the grids' ranks").message);
    for (int i = 0; i < length + length; i++)
        entries[i] = UNKNOWN;
    inlay_matrix *const parts[] = {&call->desc.a, &call->desc.c};
    for (int64_t i = 0; i < 2; i++) {
        argument_list matrix = arguments + AT_A + i * MATRIX_ARGUMENTS;
        const blacs_grid own = grid_of_matrix(matrix);
        if (own.row < 0)
            continue;
        read_redistributed_matrix(matrix, "AB"[i], &own, call, parts[i]);
        describe(parts[i], entries + i * length);
        if (blacs_rank(&own) < size)
            entries[i * length + RANKS + blacs_rank(&own)] = blacs_rank(grid);
    }
    grids_find_least(grid, call->name, entries, length + length);
    for (int64_t i = 0; i < 2; i++) {
        check_agreement(entries + i * length, size, "AB"[i], call);
        adopt(entries + i * length, ranks + i * size, parts[i]);
    }
    free(entries);
    call->desc.alpha.real = 1;
    call->depth = 1;
    return ranks;
}
