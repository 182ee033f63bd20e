// PETSc's side of the sparse benchmark, in AIJ matrices. It is empty unless PETSc's headers are on
// the include path, since CI does not install them.
#ifndef TOOLS_BENCH_SPARSE_PETSC_H
#define TOOLS_BENCH_SPARSE_PETSC_H

#include "tools/bench/sparse.h"

#if __has_include(<petscmat.h>)
#define HAS_PETSC 1
#include <petscmat.h>

#define PETSC_TRY(call) PetscCallAbort(MPI_COMM_WORLD, call)

static struct {
    PetscInt *rows, *columns; // in its own type, and it may change them
    Mat a, c;
    Vec x, y;
} petsc;

static void petsc_open(const sparse_problem *p) {
    const PetscInt owned = (PetscInt)p->owned.count, size = (PetscInt)p->size;
    PETSC_TRY(PetscMalloc2(p->count, &petsc.rows, p->count, &petsc.columns));
    for (int64_t i = 0; i < p->count; i++) {
        petsc.rows[i] = (PetscInt)p->rows[i];
        petsc.columns[i] = (PetscInt)p->columns[i];
    }
    PETSC_TRY(VecCreateMPIWithArray(MPI_COMM_WORLD, 1, owned, size, p->x, &petsc.x));
    PETSC_TRY(VecCreateMPIWithArray(MPI_COMM_WORLD, 1, owned, size, p->y, &petsc.y));
    PETSC_TRY(MatCreate(MPI_COMM_WORLD, &petsc.a));
    PETSC_TRY(MatSetSizes(petsc.a, owned, owned, size, size));
    PETSC_TRY(MatSetType(petsc.a, MATAIJ));
}

static void petsc_set_triplets(const sparse_problem *p, bool first) {
    if (first)
        PETSC_TRY(MatSetPreallocationCOO(petsc.a, p->count, petsc.rows, petsc.columns));
    PETSC_TRY(MatSetValuesCOO(petsc.a, p->values, INSERT_VALUES));
}

// Told the lengths of the Laplacian's rows, and that they are all its own.
static void petsc_set_rows(const sparse_problem *p, bool first) {
    if (first) {
        PETSC_TRY(MatSeqAIJSetPreallocation(petsc.a, 7, NULL));
        PETSC_TRY(MatMPIAIJSetPreallocation(petsc.a, 7, NULL, 6, NULL));
        PETSC_TRY(MatSetOption(petsc.a, MAT_NO_OFF_PROC_ENTRIES, PETSC_TRUE));
    }
    for (int64_t at = 0, end = 0; at < p->count; at = end) {
        while (end < p->count && petsc.rows[end] == petsc.rows[at])
            end++;
        PETSC_TRY(MatSetValues(petsc.a, 1, &petsc.rows[at], (PetscInt)(end - at),
                               &petsc.columns[at], &p->values[at], INSERT_VALUES));
    }
    PETSC_TRY(MatAssemblyBegin(petsc.a, MAT_FINAL_ASSEMBLY));
    PETSC_TRY(MatAssemblyEnd(petsc.a, MAT_FINAL_ASSEMBLY));
}

static void petsc_multiply(step what) {
    if (what == MULTIPLY)
        PETSC_TRY(MatMult(petsc.a, petsc.x, petsc.y));
    else
        PETSC_TRY(MatMatMult(petsc.a, petsc.a,
                             what == SQUARE ? MAT_INITIAL_MATRIX : MAT_REUSE_MATRIX, PETSC_DEFAULT,
                             &petsc.c));
}

// On several ranks, the default algorithm takes ten times as long as this one to square the graph.
static void petsc_run(const sparse_problem *p, step what) {
    if (what == SQUARE && p->owned.count < p->size)
        PETSC_TRY(PetscOptionsSetValue(NULL, "-matmatmult_via", "seqmpi"));
    if (what == ASSEMBLE || what == REFILL)
        petsc_set_triplets(p, what == ASSEMBLE);
    else
        petsc_multiply(what);
    if (what == SQUARE)
        PETSC_TRY(PetscOptionsClearValue(NULL, "-matmatmult_via"));
}

static void petsc_run_by_rows(const sparse_problem *p, step what) {
    if (what == ASSEMBLE || what == REFILL)
        petsc_set_rows(p, what == ASSEMBLE);
    else
        petsc_multiply(what);
}

static void petsc_close(const sparse_problem *p) {
    (void)p;
    PETSC_TRY(MatMult(petsc.c, petsc.x, petsc.y));
    PETSC_TRY(MatDestroy(&petsc.a));
    PETSC_TRY(MatDestroy(&petsc.c));
    PETSC_TRY(VecDestroy(&petsc.x));
    PETSC_TRY(VecDestroy(&petsc.y));
    PETSC_TRY(PetscFree2(petsc.rows, petsc.columns));
}

#endif
#endif
