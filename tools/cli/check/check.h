// Verifies a distributed product in O(N^2) time and O(N) memory, without Inlay's GEMM.
#ifndef INLAY_CLI_CHECK_CHECK_H
#define INLAY_CLI_CHECK_CHECK_H

#include "runtime/tools.h"

typedef enum check_inputs {
    ANY_INPUTS,    // an entry may be off by what rounding usually gives
    INTEGER_INPUTS // whose sums all fit the type, so that every entry must be exact
} check_inputs;

typedef struct check_result {
    inlay_status verdict;    // unless the result passed, names an entry and says why
    bool inconclusive;       // it did not pass, but rounding may be the cause
    double error_over_bound; // the largest found; the check never passes above 1
} check_result;

// Whether `gemm->c` is what `gemm` makes of `first_c`, which is not read if beta is 0. An entry
// that is not finite is always wrong. The status is that of the checking itself. Collective.
inlay_status check_gemm(const inlayi_transport *ranks, const inlay_gemm_desc *gemm,
                        const inlay_matrix *first_c, check_inputs inputs, check_result *result);

// The bytes that this allocates on each rank, or INT64_MAX if they overflow.
int64_t check_workspace(const inlay_gemm_desc *gemm);

// Adds a number to a message, with the digits that tell it from any other of its type.
void check_append_number(inlay_status *status, inlay_type type, long double real,
                         long double imaginary);

#endif
