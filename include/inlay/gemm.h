// GEMM and redistribution, on all the ranks and devices of a context. docs/gemm.md is the manual.
//
// inlay_gemm and inlay_redistribute are collective, and first wait for earlier tasks. When they
// return, the result is complete on every rank, and Inlay keeps no reference to the arrays. Every
// rank gets the same status. A refused call leaves the output unchanged, and after any other
// failure the output is undefined. Any thread may call them, as context.h describes.
//
// Each matrix may have its own layout. Each array may be in host, pinned or managed memory, or in
// the memory of one of its rank's GPUs. If an input is replicated, its replicas must be equal.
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

enum { INLAY_MIN_WORKSPACE = 64 * 1024 };

// C = alpha op(A) op(B) + beta C. The three matrices have the same type, which is float, double or
// one of their complex forms. A and B may be the same array, but a C that shares a byte with either
// is refused. Set alpha, since it is 0 if it is left out.
typedef struct inlay_gemm_desc {
    inlay_transpose transpose_a, transpose_b;
    inlay_scalar alpha, beta;
    inlay_matrix a, b, c;

    inlay_stream stream; // optional: the call begins when the work on this stream is complete

    // The most host memory, in bytes, that each rank uses for panels and partial sums. It must be
    // at least INLAY_MIN_WORKSPACE. The default is 64 MiB, or a quarter of the largest local parts
    // of the matrices if that is more. With GPUs, the default is raised to the memory that they
    // have for tasks, but not past a quarter of the host's.
    int64_t workspace;

    inlay_algorithm algorithm;
} inlay_gemm_desc;

// As in BLAS, C is not read if beta is 0. If alpha or K is 0, C is only scaled, and A and B need no
// arrays. On CPUs, the same inputs, layout and settings give the same bits.
INLAY_API inlay_status inlay_gemm(inlay_context *context, const inlay_gemm_desc *desc);

// The machine that a GEMM is planned for. A field that is zero takes its default.
typedef struct inlay_resources {
    int ranks;               // default 1
    int threads;             // the most workers of any rank; default 1
    int gpus;                // the most GPUs of any rank
    int64_t device_memory;   // the least that any GPU has for tasks; default 16 GiB
    int64_t kernel_depth;    // how much of K a CPU's GEMM takes in one pass; default: this CPU's
    int64_t host_memory;     // the smallest share of a node's memory; default: no limit
    int64_t gpu_gflops;      // the least peak rate of any GPU, in double; default 40,000
    int64_t gpu_gflops_fp32; // the same in float; default twice that
} inlay_resources;

// Returns the resources that inlay_gemm plans for on this context, which are the same on every
// rank. It does not communicate, and is thread-safe.
INLAY_API inlay_resources inlay_get_resources(const inlay_context *context);

// A plan is near the lower bound if it sends at most this many times as much.
#define INLAY_NEAR_BOUND 1.3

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
    double seconds;                     // on a nominal machine; only for comparing plans
    double least_seconds;               // the same, if it sent only the lower bound

    // If the planner's own choice for GPUs is not near the bound: the fastest plan found that is,
    // given as much memory and as many idle ranks as it needs. Zero if none was found.
    struct {
        int grid[3];
        int64_t memory; // its peak on a GPU
        double seconds;
    } near_bound;
} inlay_gemm_plan;

// Plans a GEMM without running it. It needs no context and no arrays, so a laptop can plan for a
// large job. `resources` may be NULL. Nothing is kept. Thread-safe.
INLAY_API inlay_status inlay_plan_gemm(const inlay_gemm_desc *desc,
                                       const inlay_resources *resources, inlay_gemm_plan *plan);

// Copies a matrix into another layout: to = op(from). The two have the same type, which may be any
// but INLAY_UNTYPED, and must not share a byte.
typedef struct inlay_redistribute_desc {
    inlay_transpose transpose;
    inlay_matrix from, to;
    inlay_stream stream; // as for GEMM
    int64_t workspace;   // as for GEMM without GPUs
} inlay_redistribute_desc;

INLAY_API inlay_status inlay_redistribute(inlay_context *context,
                                          const inlay_redistribute_desc *desc);

#endif
