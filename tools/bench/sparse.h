// What the sparse benchmark asks of each library.
#ifndef TOOLS_BENCH_SPARSE_H
#define TOOLS_BENCH_SPARSE_H

#include <inlay/inlay_mpi.h>

#include "tools/bench/sparse_problem.h"

// In the order in which a round takes them. Assembly includes all that a product with x needs.
typedef enum step { ASSEMBLE, REFILL, MULTIPLY, SQUARE, SQUARE_AGAIN, STEPS } step;

// MULTIPLY sets y = A x, and SQUARE makes C = A A.
typedef struct contender {
    void (*open)(const sparse_problem *); // not timed
    void (*run)(const sparse_problem *, step);
    void (*close)(const sparse_problem *); // sets y = C x first
} contender;

#endif
