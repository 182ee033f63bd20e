#include "tools/pblas/shared_context.h"

#include "tools/pblas/device_memory.h"
#include "tools/pblas/report.h"

// The lock is held for the duration of a call.
static struct {
    pthread_mutex_t lock;
    inlay_context *context;
    int64_t generation; // counts the contexts that have been closed
    int node_ranks;     // ranks of this node that opened the context together
    int64_t tasks_reported[1 + INLAY_MAX_GPUS];
    int drops_reported;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER};

// A connection uses two communicators, and MPICH allows about 2000, so only a few idle grids keep
// their connections.
enum { IDLE_CONNECTIONS = 8 };

static struct {
    pthread_mutex_t lock; // never held while waiting for shared.lock, or across an MPI call
    int64_t process;      // incremented in a forked child
    int64_t count;
    context_user *connected[IDLE_CONNECTIONS]; // the least recently used first
    int connected_count;
} users = {.lock = PTHREAD_MUTEX_INITIALIZER, .process = 1};

static void close_context(void) {
    if (shared.context)
        inlayi_dispose(shared.context);
    shared.context = NULL;
    shared.generation++;
    shared.node_ranks = shared.drops_reported = 0;
    memset(shared.tasks_reported, 0, sizeof shared.tasks_reported);
}

// The caller holds users.lock. After this, no other grid can close the user's connection.
static void unlist(const context_user *user) {
    int kept = 0;
    for (int i = 0; i < users.connected_count; i++)
        if (users.connected[i] != user)
            users.connected[kept++] = users.connected[i];
    users.connected_count = kept;
}

static void begin_call(context_user *user) {
    pthread_mutex_lock(&users.lock);
    if (user->process != users.process) {
        user->process = users.process;
        user->connection = NULL; // any connection belongs to the parent
        users.count++;
    }
    unlist(user);
    pthread_mutex_unlock(&users.lock);
}

// Lists the connection as idle, closing the oldest if there are too many. Two kinds are never
// closed: a one-rank grid's, which has no communicators, and a traced one, since reopening would
// overwrite the trace.
static void end_call(context_user *user) {
    if (user->size == 1 || inlayi_connection_is_traced(user->connection))
        return;
    inlayi_connection *evicted = NULL;
    pthread_mutex_lock(&users.lock);
    if (users.connected_count == IDLE_CONNECTIONS) {
        context_user *oldest = users.connected[0];
        evicted = oldest->connection;
        oldest->connection = NULL;
        unlist(oldest);
    }
    users.connected[users.connected_count++] = user;
    pthread_mutex_unlock(&users.lock);
    inlayi_connection_close(evicted);
}

// A grid of one rank calls no MPI.
static inlay_status allreduce_min(const context_user *user, int *values, int count) {
    return user->size == 1 ? inlay_ok()
                           : INLAYI_MPI(MPI_Allreduce, MPI_IN_PLACE, values, count, MPI_INT,
                                        MPI_MIN, user->communicator);
}

enum { FIRST_WITHOUT_LOCK, HAS_CONNECTION, FINDINGS };

// Takes the lock on every rank. Threads that call on different grids may each get it on only some
// ranks. They then acquire it in order of world rank, and block only while they hold no later
// rank's lock, so they cannot deadlock.
static inlay_status lock_on_all(const context_user *user, int found[FINDINGS]) {
    const int me = report_rank();
    bool locked = false;
    for (;;) {
        locked = locked || pthread_mutex_trylock(&shared.lock) == 0;
        found[FIRST_WITHOUT_LOCK] = locked ? INT_MAX : me;
        found[HAS_CONNECTION] = user->connection != NULL;
        INLAY_TRY(allreduce_min(user, found, FINDINGS));
        int first = found[FIRST_WITHOUT_LOCK];
        if (first == INT_MAX)
            return inlay_ok();
        if (locked && me >= first)
            pthread_mutex_unlock(&shared.lock);
        if (me == first)
            pthread_mutex_lock(&shared.lock);
        locked = me <= first;
        INLAY_TRY(allreduce_min(user, &first, 1)); // a barrier before the later ranks retry
    }
}

// Ranks divide their node's cores and GPUs when they open a context together. So a rank reopens its
// context for a grid with more ranks on its node. Otherwise it only joins the collective open, and
// discards the result.
static inlay_status open_context(context_user *user, const inlayi_transport *transport) {
    const inlay_options options = {.driver_seconds = device_memory_discovery_time()};
    inlay_context *opened = NULL;
    if (shared.node_ranks < transport->node_size)
        close_context();
    INLAY_TRY(inlayi_open(transport, &options, &opened));
    inlayi_disconnect(opened, user->connection);
    if (shared.context) {
        inlayi_dispose(opened);
    } else {
        shared.context = opened;
        shared.node_ranks = transport->node_size;
    }
    return inlay_ok();
}

// Rank 0 of MPI_COMM_WORLD reports absent backends for the whole job. If a backend is absent on
// only some ranks of a grid, the first of those that prints a summary reports it.
static inlay_status report_absent_backends(const context_user *user, bool log) {
    enum { FIRST, ALL };
    const int me = report_rank();
    int least[INLAYI_BUILTIN_BACKENDS][2];
    for (int i = 0; i < INLAYI_BUILTIN_BACKENDS; i++) {
        least[i][ALL] = log && inlay_backend_at(shared.context, i)->status.code != INLAY_OK;
        least[i][FIRST] = least[i][ALL] ? me : INT_MAX;
    }
    INLAY_TRY(allreduce_min(user, (int *)least, 2 * INLAYI_BUILTIN_BACKENDS));
    for (int i = 0; i < INLAYI_BUILTIN_BACKENDS; i++) {
        const inlay_backend_info *backend = inlay_backend_at(shared.context, i);
        if (least[i][FIRST] < me)
            report_absence_elsewhere(i);
        else if (least[i][FIRST] == me && (me == 0 || !least[i][ALL]))
            report_absence(i, backend->name, backend->status.message);
    }
    return inlay_ok();
}

static inlay_status open_connection(context_user *user, bool log) {
    inlayi_transport transport = inlayi_one_rank();
    inlayi_connection_close(user->connection);
    if (user->size > 1)
        INLAY_TRY(inlayi_mpi_open(user->communicator, &transport));
    INLAY_TRY(inlayi_connection_make(&transport, &user->connection));
    int has_context = shared.node_ranks >= transport.node_size;
    INLAY_TRY(allreduce_min(user, &has_context, 1));
    if (!has_context)
        INLAY_TRY(open_context(user, &transport));
    return report_absent_backends(user, log);
}

// Below MPI_THREAD_MULTIPLE, calls on grids of several ranks do not overlap. Only those close a
// connection or replace the context, and whoever else holds the lock waits for no rank.
bool shared_context_is_ready(const context_user *user) {
    int level = MPI_THREAD_MULTIPLE;
    MPI_Query_thread(&level);
    return level < MPI_THREAD_MULTIPLE && user->connection && user->generation == shared.generation;
}

inlay_context *shared_context_take(context_user *user, const char *name, bool log) {
    int found[FINDINGS] = {[HAS_CONNECTION] = true};
    begin_call(user);
    if (user->all_are_ready)
        pthread_mutex_lock(&shared.lock);
    else
        REQUIRE(name, lock_on_all(user, found));
    if (!found[HAS_CONNECTION])
        REQUIRE(name, open_connection(user, log));
    REQUIRE(name, inlayi_reconnect(shared.context, user->connection, user->all_are_ready));
    user->generation = shared.generation;
    return shared.context;
}

static bool is_absent(const char *backend) {
    for (int i = 0; i < INLAYI_BUILTIN_BACKENDS; i++)
        if (strcmp(inlay_backend_at(shared.context, i)->name, backend) == 0)
            return inlay_backend_at(shared.context, i)->status.code != INLAY_OK;
    return false;
}

static void report_context(bool log) {
    inlay_context *context = shared.context;
    for (int i = 0; i < inlay_device_count(context); i++) {
        inlay_device_statistics device = {0};
        if (inlay_get_device_statistics(context, i, &device).code != INLAY_OK)
            return;
        report_device(inlay_device_at(context, i), device.tasks - shared.tasks_reported[i],
                      device.loss_reason);
        shared.tasks_reported[i] = device.tasks;
    }
    inlay_drop drop = {0};
    for (; log && inlay_get_drop(context, shared.drops_reported, &drop).code == INLAY_OK;
         shared.drops_reported++)
        if (!is_absent(drop.backend))
            report_note("dropped %s: %s", drop.backend, drop.reason);
}

void shared_context_give_back(context_user *user, bool log) {
    report_context(log);
    inlayi_disconnect(shared.context, user->connection);
    pthread_mutex_unlock(&shared.lock);
    end_call(user);
}

void shared_context_leave(context_user *user) {
    pthread_mutex_lock(&users.lock);
    bool counted = user->process == users.process;
    unlist(user);
    if (counted && --users.count == 0)
        close_context(); // there are no users left, so shared.lock is not needed
    pthread_mutex_unlock(&users.lock);
    if (counted)
        inlayi_connection_close(user->connection);
}

void shared_context_trim(void) {
    pthread_mutex_lock(&users.lock);
    if (pthread_mutex_trylock(&shared.lock) == 0) {
        if (shared.context)
            REQUIRE("inlay_pblas_trim", inlay_trim(shared.context));
        pthread_mutex_unlock(&shared.lock);
    }
    pthread_mutex_unlock(&users.lock);
}

void shared_context_forget(void) {
    pthread_mutex_init(&shared.lock, NULL);
    pthread_mutex_init(&users.lock, NULL);
    shared.context = NULL;
    close_context();
    users.process++;
    users.count = users.connected_count = 0;
}
