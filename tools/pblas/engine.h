// The two ways to run a call on a grid. Every failure ends the job.
#ifndef INLAY_PBLAS_ENGINE_H
#define INLAY_PBLAS_ENGINE_H

#include "tools/pblas/routines.h"

// Of one grid, for one thread at a time. It holds no workers and no buffers.
typedef struct engine engine;

// Reads the settings and opens the CPU. Comes before the rest, once.
void engine_start(void);

// False if this rank can return at once, without a word to the others.
bool engine_is_needed(const operation *call);

// Collective over the communicator, which must outlive the engine.
engine *engine_open(MPI_Comm communicator, int rank, int size, const char *name);

// Waits for no other rank, since they may leave their grids in any order. NULL is fine.
void engine_close(engine *self);

// These two are collective.
void engine_run(engine *self, operation *call);
void engine_find_least(engine *self, const char *name, int64_t *values, int count);

// Gives back the memory that no call is using. Thread-safe.
void engine_trim(void);

// The same, but for the context's.
void engine_trim_buffers(void);

// In a forked child, which may go on with grids of one rank.
void engine_forked(void);

#endif
