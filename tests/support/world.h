// The ranks that a test runs on: those of MPI_COMM_WORLD in world_mpi.c, one in world_no_mpi.c.
#ifndef INLAY_TESTS_SUPPORT_WORLD_H
#define INLAY_TESTS_SUPPORT_WORLD_H

#include <inlay/allreduce.h>
#include <inlay/global.h>
#include <inlay/halo.h>
#include <inlay/inlay.h>
#include <inlay/sparse.h>

void world_start(void);
void world_stop(void);
int world_rank(void);
int world_size(void);
inlay_status world_open(const inlay_options *options, inlay_context **context);

// With the limits of MPI lowered, and a test that ends if they are passed. Only in world_mpi.c.
inlay_status world_open_within(int max_tag, int64_t max_bytes, inlay_context **context);

// These block, so no task or message may be in flight.
void world_sum(int64_t *values, int count);
void world_broadcast(void *data, int bytes);

#endif
