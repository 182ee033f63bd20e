// BLACS grids, and problems for the drop-in's routines on them. The entries are small integers, so
// results are exact. None of Inlay's arithmetic on layouts is used.
#ifndef INLAY_TESTS_PBLAS_PROBLEM_H
#define INLAY_TESTS_PBLAS_PROBLEM_H

#include "tests/support/test.h"
#include <inlay/inlay.h>

typedef struct grid {
    int context; // -1 on a rank outside it
    int size[2], position[2];
} grid;

// Collective over all ranks. `ranks` lists the grid's, column by column.
grid grid_map(int rows, int columns, const int *ranks);
void grid_exit(const grid *on);

// One side of a matrix.
typedef struct side {
    int extent, first_block, block, source;
    int start, size; // of the sub-matrix, from 0
    int owned, global[128];
} side;

typedef struct operand {
    side sides[2];
    int descriptor[11], ld;
    uint64_t seed;   // decides the entries
    bool poisoned;   // NaN in place of those of the sub-matrix
    void *local;     // what is checked
    void *passed;    // what the routine is given; by default `local`
    size_t elements; // the padding too
} operand;

typedef enum routine {
    GEMM,
    SYMM,
    HEMM,
    SYRK,
    HERK,
    SYR2K,
    HER2K,
    TRMM,
    TRSM,
    GEADD,
    TRANU,
    TRANC,
    POTRF,
    GEMR2D,
    ROUTINES
} routine;

// C is always the output, and is m x n.
typedef struct problem {
    routine routine;
    grid on;
    inlay_type type;
    char transposes[2], side, uplo, diag;
    int m, n, k;
    double _Complex alpha, beta;
    operand operands[3]; // one that the routine lacks is empty
    int bad_pivot;       // for POTRF: from 1, or 0 for none
} problem;

enum { A, B, C };

// Everything but the grid and the sizes is random. The ranks must pass the same state.
problem problem_make(const grid *on, int m, int n, int k, random_state *random);

// The same for any routine, which takes what it needs of the sizes.
problem problem_of(routine r, const grid *on, int m, int n, int k, random_state *random);

// p?gemr2d within `on`.
problem problem_between(const grid *on, const grid *from, const grid *to, int m, int n,
                        random_state *random);

// Gives an operand, on a grid of one row, blocks of 1 x 1 and no margins or padding.
void problem_deal_columns(problem *p, int which);

void problem_free(problem *p);

// Writes the arrays, after any change to the seeds or to `poisoned`.
void problem_fill(problem *p);

// Returns INFO, or 0 if the routine has none.
int problem_run(const problem *p);

// The same with another library's routine, given its handle, and with these rows and columns to
// start at, counted from 1.
int problem_run_in(void *library, const problem *p, const int at[6]);

// Such as "pdgemm_".
void problem_name(const problem *p, char name[16]);

// How many elements of this rank's three arrays, padding included, are not what they should be
// after one run. It prints the first.
int problem_faults(const problem *p);

// All of the above. 0 on a rank outside the grid, which still draws the same random numbers.
int faults_of_a_problem(const grid *on, int m, int n, int k, random_state *random);

#endif
