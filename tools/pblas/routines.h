// The routines that the drop-in replaces, and one call of any of them.
#ifndef INLAY_PBLAS_ROUTINES_H
#define INLAY_PBLAS_ROUTINES_H

#include "tools/common.h"

typedef enum routine_id {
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
    TRAN,
    TRANU,
    TRANC,
    POTRF,
    GEMR2D,
    ROUTINES
} routine_id;

// A PBLAS routine's arguments are its options, its sizes, alpha, its inputs, beta and its output. A
// size is M, N or K, or S, which is M or N according to SIDE.
typedef struct routine {
    const char *name;
    char options[5];           // S for SIDE, U for UPLO, T for each TRANS, and D for DIAG
    char sizes[4];             // the size arguments, in order
    char inputs[2][3];         // the rows and columns of op(A) and op(B); empty if absent
    char output[3];            // the output's rows and columns
    char depth;                // the size that each output element sums over, if any
    double work;               // multiplications / (output elements * depth)
    char refused_transpose;    // for complex types
    inlay_transpose transpose; // the fixed op of a routine without TRANS
    bool in_place;             // overwrites an input, and has no beta
    bool writes_triangle;
    bool real_alpha, real_beta;
    inlayi_level3_kind kind; // the library's routine, unless it is GEMM
} routine;

extern const routine routines[ROUTINES];

typedef struct operation {
    routine_id id;
    const char *name; // such as "PDGEMM"

    // `c` is the output, whatever the routine calls it. An input that the routine lacks is empty.
    // Ranks are numbered in row-major order of the call's grid.
    inlay_gemm_desc desc;
    char options[5];  // in capitals
    int64_t sizes[3]; // as they were given
    int64_t depth;

    bool as_tasks;
    int64_t minor; // order of p?potrf's first non-positive minor, or 0
} operation;

// The letter that was given for an option of `routine.options`, or 0 if there is no such option.
static inline char option_of(const operation *call, char option) {
    const char *options = routines[call->id].options;
    int i = 0;
    while (options[i] && options[i] != option)
        i++;
    return call->options[i];
}

// Whether the call does more than scale its output.
static inline bool adds(const operation *call) {
    return !inlayi_scalar_is_zero(call->desc.alpha) && call->depth > 0;
}

#endif
