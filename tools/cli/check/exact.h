// Whether doubles give a product of integers exactly. They do, in any order of summation, while no
// entry of |alpha| |op(A)| |op(B)| + |beta| |C| passes 2^53.
#ifndef INLAY_CLI_CHECK_EXACT_H
#define INLAY_CLI_CHECK_EXACT_H

#include "tools/cli/product/problem.h"

// Refuses a loaded problem in which that bound exceeds 2^53, and otherwise leaves the problem
// unchanged. Collective.
inlay_status exact_confirm(const session *session, const inlay_options *options, problem *problem);

// Whether the bound surely holds, given at most `terms` terms in an entry, and the largest
// magnitudes in A, B and C.
bool exact_is_clear(const inlay_gemm_desc *gemm, int64_t terms, const int64_t largest[3]);

// The error for an entry whose bound exceeds 2^53.
inlay_status exact_refusal(int64_t row, int64_t column);

#endif
