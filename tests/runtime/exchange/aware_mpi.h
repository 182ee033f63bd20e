// A PMPI shim that plays an MPI which reaches a simulated CUDA device's memory.
#ifndef INLAY_TESTS_RUNTIME_EXCHANGE_AWARE_MPI_H
#define INLAY_TESTS_RUNTIME_EXCHANGE_AWARE_MPI_H

#include "tests/drivers/probe.h"

// It says that it is aware, and is, while this is set.
extern const sim_probe *aware_of;

// Of the plans' messages, those that it was given in device memory.
extern int aware_messages;

#endif
