#include "tools/cli/session.h"

#include <unistd.h>

#ifdef INLAYI_WITH_MPI

static inlay_status join_ranks(session *session, inlayi_launch launch) {
    int level = 0, size = 0;
    session->driver_seconds = inlay_start_drivers();
    INLAY_TRY(INLAYI_MPI(MPI_Init_thread, NULL, NULL, MPI_THREAD_SERIALIZED, &level));
    session->started_mpi = true;
    INLAY_TRY(INLAYI_MPI(MPI_Comm_size, MPI_COMM_WORLD, &size));
    if (size == 1 && launch.size > 1)
        return inlay_error(INLAY_INVALID,
                           "%s says that %d ranks were started, but MPI finds each alone; use the "
                           "launcher of the MPI that inlay was built with, or srun's --mpi option",
                           launch.variable, launch.size);
    return inlayi_mpi_open(MPI_COMM_WORLD, &session->ranks);
}

static void leave_ranks(session *session) {
    if (session->ranks.ops)
        session->ranks.ops->close(session->ranks.state);
    if (session->started_mpi)
        MPI_Finalize();
}

inlay_status session_open(session *session, const inlay_options *options) {
    if (!session->started_mpi)
        return inlay_open(options, &session->context);
    inlay_options timed = options ? *options : (inlay_options){0};
    timed.driver_seconds = session->driver_seconds;
    return inlay_open_mpi(MPI_COMM_WORLD, &timed, &session->context);
}

#else

static inlay_status join_ranks(session *session, inlayi_launch launch) {
    (void)session;
    return inlay_error(
        INLAY_INVALID,
        "this inlay was built without MPI, but a launcher started it as one of "
        "several ranks (%s is set); run it alone, or install it again with MPICC set",
        launch.variable);
}

static void leave_ranks(session *session) {
    (void)session;
}

inlay_status session_open(session *session, const inlay_options *options) {
    return inlay_open(options, &session->context);
}

#endif

inlay_status session_start(session *session) {
    inlayi_launch launch = inlayi_find_launch();
    *session = (struct session){.ranks = inlayi_one_rank()};
    session->ranks.rank = launch.size == 1 ? 0 : launch.rank;
    return launch.size == 1 ? inlay_ok() : join_ranks(session, launch);
}

void session_end(session *session) {
    // A launcher ends the job as soon as one rank fails. Ranks that could not connect to rank 0
    // cannot wait for its error message, so they sleep briefly.
    if (!session->ranks.ops && session->ranks.rank > 0)
        sleep(1);
    leave_ranks(session);
}

inlay_status session_close(session *session) {
    inlay_status status = inlay_close(session->context);
    session->context = NULL;
    return status;
}
