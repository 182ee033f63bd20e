// GEMM and redistribution, over all the ranks and devices of a context. See docs/gemm.md.
//
// Both calls are collective, and wait for earlier tasks first. When one returns, its result is
// complete on every rank and Inlay keeps no reference to the arrays. Every rank gets the same
// status. A refused call leaves the result's array as it was; after any other failure the result is
// undefined.
//
// Each matrix has its own layout. Each array is in host, pinned or managed memory, or in the memory
// of one of its rank's GPUs. Replicas of an input must be equal.
#ifndef INLAY_GEMM_H
#define INLAY_GEMM_H

#include "context.h"
#include "matrix.h"

// Which matrix stays where it is while the other two travel.
typedef enum inlay_algorithm {
    INLAY_CHOOSE_ALGORITHM = 0, // the one that is modelled to be fastest
    INLAY_KEEP_C,
    INLAY_KEEP_A,
    INLAY_KEEP_B,
    INLAY_SPLIT_K // none: groups of ranks each take a part of K, and their products are summed
} inlay_algorithm;

// C = alpha op(A) op(B) + beta C. The three share one type: float, double or their complex forms.
// A and B may be the same array; a C that shares a byte with either is refused.
typedef struct inlay_gemm_desc {
    inlay_transpose transpose_a, transpose_b;
    inlay_scalar alpha, beta;
    inlay_matrix a, b, c;

    inlay_stream stream; // this rank's; if set, the call begins when the work on it is complete

    // The most host memory, in bytes, for panels and partial sums on each rank; at least 64 KiB.
    // Default: the larger of 64 MiB and a quarter of the largest shares of the matrices. With GPUs
    // it is raised to the memory that they have for tasks, up to a quarter of the host's.
    int64_t workspace;

    inlay_algorithm algorithm;
} inlay_gemm_desc;

// As in BLAS, beta = 0 never reads C, and alpha = 0 or an inner size of 0 only scales C: A and B
// then need no arrays. On CPUs, the same inputs, layout and settings give the same bits.
INLAY_API inlay_status inlay_gemm(inlay_context *context, const inlay_gemm_desc *desc);

// What the plan of a GEMM depends on, apart from its arguments. Zero is the default.
typedef struct inlay_resources {
    int ranks;               // default 1
    int threads;             // the most workers of any rank; default 1
    int gpus;                // the most GPUs of any rank
    int64_t device_memory;   // the least that any of them has for tasks; default 16 GiB
    int64_t kernel_depth;    // how much of K a CPU's GEMM takes in one pass; default: this CPU's
    int64_t host_memory;     // the least share of its node's that any rank has; default: ample
    int64_t gpu_gflops;      // the least peak rate of any GPU, in double; default 40,000
    int64_t gpu_gflops_fp32; // the same in float; default twice that
} inlay_resources;

// Those that inlay_gemm plans with. They are the same on every rank. Local, and thread-safe.
INLAY_API inlay_resources inlay_get_resources(const inlay_context *context);

// What a GEMM would do. docs/plans.md says how close the estimates are.
typedef struct inlay_gemm_plan {
    inlay_resources resources; // with the defaults filled in
    int64_t matrix_memory;     // the largest shares of A, B and C together, in bytes
    int64_t workspace_limit;

    // The rest is zero if the call would not change C.
    inlay_algorithm algorithm;
    int grid[3];                        // the ranks along M, N and K
    double bytes, messages;             // that a rank sends, on average
    double lower_bound;                 // on those bytes, for any algorithm with even work
    int64_t host_memory, device_memory; // the peak on any rank and any GPU, beside the matrices
    bool on_gpus;                       // its tiles fit the GPUs' memory
    double imbalance;                   // the busiest rank's multiplications, over the average
    double seconds;                     // on a nominal machine: compare plans by it, no more
    double least_seconds;               // the same, if it sent only the lower bound
} inlay_gemm_plan;

// Plans a GEMM without running it. It needs no context and no arrays, so a laptop can plan for a
// large job. `resources` may be NULL. Nothing is kept. Thread-safe.
INLAY_API inlay_status inlay_plan_gemm(const inlay_gemm_desc *desc,
                                       const inlay_resources *resources, inlay_gemm_plan *plan);

// to = op(from). The two have one type, which may be any but INLAY_UNTYPED, and share no byte.
typedef struct inlay_redistribute_desc {
    inlay_transpose transpose;
    inlay_matrix from, to;
    inlay_stream stream; // as for GEMM
    int64_t workspace;   // as for GEMM without GPUs
} inlay_redistribute_desc;

INLAY_API inlay_status inlay_redistribute(inlay_context *context,
                                          const inlay_redistribute_desc *desc);

#endif
