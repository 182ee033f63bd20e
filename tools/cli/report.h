// What `inlay gemm` prints, as text or as JSON.
#ifndef INLAY_CLI_REPORT_H
#define INLAY_CLI_REPORT_H

#include "tools/cli/check.h"
#include "tools/cli/problem.h"

typedef struct outcome {
    int runs;
    double seconds;            // the median
    const check_result *check; // NULL if there was no check
    const char *output;        // the file that was written, or NULL
} outcome;

// Collective; rank 0 prints.
inlay_status report(const session *session, const problem *problem, const outcome *outcome,
                    bool as_json);

#endif
