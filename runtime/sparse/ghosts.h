// The only communication in a product with vectors: an exchange plan for the ghosts. Without MPI
// there are no plans, and the `inlay` program defines INLAYI_ONE_RANK.
#ifndef INLAYI_SPARSE_GHOSTS_H
#define INLAYI_SPARSE_GHOSTS_H

#include "../csr/matrix.h"

typedef struct inlayi_ghost_run {
    inlay_context *context;
    struct inlayi_exchange_plan *plan; // NULL on one rank
} inlayi_ghost_run;

#ifndef INLAYI_ONE_RANK
#include "../exchange/allreduce.h"

// Collective.
static inline inlay_status inlayi_ghosts_open(inlay_context *context,
                                              const inlayi_sparse_matrix *matrix, int vectors,
                                              inlayi_vector_plan *plan) {
    inlayi_exchange_spec spec = INLAYI_ZERO;
    inlayi_exchange_plan *reducing = NULL;
    if (context->transport.size > 1)
        INLAY_TRY(inlayi_reducing_plan(context, &reducing));
    else if (matrix->ghosts.count ==
             0) // any ghost would have no owner, which building the plan reports
        return inlay_ok();
    INLAY_TRY(
        inlayi_make_exchange_format(matrix->type, 1, vectors, INLAY_POINT_TO_POINT, &spec.format));
    spec.stream = matrix->stream;
    inlayi_spec_set_indices(&spec, matrix->columns.owned.indices, matrix->ghosts);
    const inlay_status status = inlayi_exchange_plan_make(context, &spec, &plan->exchange);
    free(spec.ranges.items);
    if (plan->exchange)
        plan->exchange->packer.in_order = true;
    return status.code == INLAY_INVALID
               ? inlay_error(status.code, "of the columns, %s", status.message)
               : status;
}

// Drives MPI progress, which large messages may need. This must not unpack, since y is being
// written.
static inline void inlayi_ghosts_poll(void *argument) {
    const inlayi_ghost_run *run = (const inlayi_ghost_run *)argument;
    if (run->plan && !inlayi_is_broken(&run->context->remote))
        inlayi_check_mpi(run->context, "MPI_Testall",
                         inlayi_mpi_calls_test(&run->plan->channels[run->plan->from].calls));
}

// Imports the ghosts of x, or adds those of y to their owners.
static inline inlay_status inlayi_ghosts_begin(const inlayi_ghost_run *of, bool exports,
                                               inlay_vectors owned, inlay_vectors ghosts) {
    inlayi_exchange_plan *plan = of->plan;
    const inlayi_run_request run = {exports ? INLAYI_NEEDED : INLAYI_OWNED,
                                    exports ? INLAY_ADD : INLAY_INSERT,
                                    {plan->arrays[INLAYI_OWNED], plan->arrays[INLAYI_NEEDED]},
                                    plan->format.fields};
    const inlay_vectors sides[] = {owned, ghosts};
    for (int which = 0; which < INLAYI_SIDES; which++)
        for (int i = 0; i < run.fields; i++)
            plan->arrays[which][i] =
                sides[which].local
                    ? (char *)sides[which].local + i * sides[which].ld * plan->format.entry_bytes
                    : NULL;
    return inlayi_exchange_begin(of->context, plan, &run);
}

#define inlayi_ghosts_end(run) inlayi_run_finish((run)->context, (run)->plan)
#define inlayi_ghosts_can_agree(context) (inlayi_reducing_plan_if_any(context) != NULL)
#define inlayi_ghosts_agree inlayi_agree_in_run
#define inlayi_ghosts_close inlayi_plan_registry_remove
#else
// The `inlay` program's matrices own all their columns, so there is never a plan to run.
#define inlayi_ghosts_open(context, matrix, vectors, plan) inlay_ok()
#define inlayi_ghosts_poll NULL
#define inlayi_ghosts_begin(run, exports, owned, ghosts) inlay_ok()
#define inlayi_ghosts_end(run) inlay_ok()
#define inlayi_ghosts_can_agree(context) false
#define inlayi_ghosts_agree(context, status, key) ((void)(key), inlayi_pass_on(status))
#define inlayi_ghosts_close(context, plan) ((void)(context))
#endif

#endif
