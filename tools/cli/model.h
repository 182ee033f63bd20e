// What a GEMM would move and hold on each rank. Pure: it needs no context, ranks or arrays.
#ifndef INLAY_CLI_MODEL_H
#define INLAY_CLI_MODEL_H

#include <inlay/inlay.h>

// All zero if C does not change.
typedef struct figures {
    int grid[3];                        // the ranks along M, N and K
    double bytes, messages;             // that a rank sends, on average
    int64_t host_memory, device_memory; // the most on any rank and any GPU, beside the matrices
    bool on_gpus;                       // its tiles fit them
    double imbalance;                   // the busiest rank's multiplications, over the average
    double seconds;                     // on the planner's machine: only their ratios mean much
} figures;

typedef struct model {
    inlay_algorithm algorithm;               // INLAY_CHOOSE_ALGORITHM if C does not change
    figures by_algorithm[INLAY_SPLIT_K + 1]; // the first is zero
    int64_t matrix_memory;                   // the largest shares of A, B and C together
    int64_t workspace_limit;
    double lower_bound; // on the bytes that a rank sends
} model;

inlay_status model_gemm(const inlay_gemm_desc *gemm, int ranks, const inlayi_resources *rank,
                        model *made);

#endif
