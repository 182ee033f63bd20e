// The steps that `inlay gemm` and `inlay spmm` share. These calls are collective.
#ifndef INLAY_CLI_PRODUCT_JOB_H
#define INLAY_CLI_PRODUCT_JOB_H

#include "tools/cli/product/report.h"

// Defines the problem, checks that its files can be read and written, and opens the context.
inlay_status job_open(session *session, const arguments *arguments, problem *problem);

typedef struct timed_product {
    inlay_status (*run)(void *state);
    inlay_status (*restore)(void *state); // between runs, and not timed
    void *state;
} timed_product;

// Sets the outcome's runs and seconds.
inlay_status job_time(const session *session, const gemm_request *request, timed_product product,
                      outcome *outcome);

// Writes the result, unless a check has not passed, and reports. Returns that check's verdict.
inlay_status job_finish(const session *session, const gemm_request *request, const problem *problem,
                        outcome *outcome);

#endif
