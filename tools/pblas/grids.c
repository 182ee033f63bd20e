#include "tools/pblas/grids.h"

#include "tools/pblas/device_memory.h"
#include "tools/pblas/engine.h"
#include "tools/pblas/report.h"

typedef struct grid {
    struct grid *next;
    int handle; // the communicator's Fortran handle
    MPI_Comm communicator;
    int rank, size;
    pthread_mutex_t engine_lock; // for the engine
    engine *engine;              // NULL until the first call takes the lock
} grid;

enum { BUCKETS = 4096 };

static struct {
    pthread_mutex_t lock; // never held across a collective call
    int grid_key, finalize_key;
    int64_t count;
} grids = {PTHREAD_MUTEX_INITIALIZER, MPI_KEYVAL_INVALID, MPI_KEYVAL_INVALID, 0};

static grid *buckets[BUCKETS]; // a hash table by handle, under that lock

// The link that points to the grid with this handle, or else the null link at the end of its chain.
static grid **link_of(int handle) {
    grid **link = &buckets[inlayi_hash(0, (uint64_t)handle) % BUCKETS];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

static int forget_grid(MPI_Comm communicator, int key, void *value, void *extra) {
    (void)communicator, (void)key, (void)extra;
    grid *ended = value;
    pthread_mutex_lock(&grids.lock);
    *link_of(ended->handle) = ended->next;
    bool last = --grids.count == 0;
    pthread_mutex_unlock(&grids.lock);
    engine_close(ended->engine);
    if (last)
        engine_trim_buffers();
    pthread_mutex_destroy(&ended->engine_lock);
    free(ended);
    return MPI_SUCCESS;
}

// MPI_Finalize deletes the attributes of MPI_COMM_SELF first, while all of MPI still works.
static int forget_all(MPI_Comm communicator, int key, void *value, void *extra) {
    (void)communicator, (void)key, (void)value, (void)extra;
    for (int i = 0; i < BUCKETS; i++)
        while (buckets[i] && MPI_Comm_delete_attr(buckets[i]->communicator, grids.grid_key) == 0)
            continue;
    MPI_Comm_free_keyval(&grids.grid_key);
    MPI_Comm_free_keyval(&grids.finalize_key);
    device_memory_stop();
    return MPI_SUCCESS;
}

static inlay_status watch_finalize(void) {
    INLAY_TRY(INLAYI_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, forget_grid,
                         &grids.grid_key, NULL));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, forget_all,
                         &grids.finalize_key, NULL));
    return INLAYI_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, grids.finalize_key, NULL);
}

static inlay_status adopt(grid *added, const blacs_grid *shape) {
    if (!inlayi_mpi_is_running(NULL))
        return inlay_error(INLAY_INVALID, "MPI is not running");
    if (grids.grid_key == MPI_KEYVAL_INVALID)
        INLAY_TRY(watch_finalize());
    added->communicator = MPI_Comm_f2c(added->handle);
    INLAY_TRY(INLAYI_MPI(MPI_Comm_rank, added->communicator, &added->rank));
    INLAY_TRY(INLAYI_MPI(MPI_Comm_size, added->communicator, &added->size));
    if (added->size != shape->rows * shape->columns || added->rank != blacs_rank(shape))
        return inlay_error(INLAY_UNSUPPORTED,
                           "this BLACS gives rank %d of %d for position (%d, %d) of a %d x %d "
                           "grid; Inlay needs one that gives the grid's ranks, row by row",
                           added->rank, added->size, shape->row, shape->column, shape->rows,
                           shape->columns);
    return INLAYI_MPI(MPI_Comm_set_attr, added->communicator, grids.grid_key, added);
}

static grid *add_grid(int handle, const blacs_grid *shape, const char *name) {
    grid *added = calloc(1, sizeof(grid));
    if (!added)
        report_fatal("%s: %s", name, out_of_memory("a grid").message);
    added->handle = handle;
    pthread_mutex_init(&added->engine_lock, NULL);
    inlay_status status = adopt(added, shape);
    if (status.code != INLAY_OK)
        report_fatal("%s: %s", name, status.message);
    grids.count++;
    return added;
}

static void before_fork(void) {
    pthread_mutex_lock(&grids.lock);
}

static void in_parent(void) {
    pthread_mutex_unlock(&grids.lock);
}

// The threads that held the engine locks do not exist in the child.
static void in_child(void) {
    for (int i = 0; i < BUCKETS; i++)
        for (grid *each = buckets[i]; each; each = each->next)
            pthread_mutex_init(&each->engine_lock, NULL);
    engine_forked();
    pthread_mutex_unlock(&grids.lock);
}

void grids_start(void) {
    if (pthread_atfork(before_fork, in_parent, in_child) != 0)
        report_fatal("%s", out_of_memory("the handlers of fork").message);
}

// Returns with the grid's engine locked.
static grid *enter(const blacs_grid *shape, const char *name) {
    pthread_mutex_lock(&grids.lock);
    int handle = blacs_communicator(shape); // this calls MPI, which may not be thread-safe
    grid **link = link_of(handle);
    if (!*link)
        *link = add_grid(handle, shape, name);
    grid *found = *link;
    pthread_mutex_unlock(&grids.lock);

    pthread_mutex_lock(&found->engine_lock);
    if (!found->engine)
        found->engine = engine_open(found->communicator, found->rank, found->size, name);
    return found;
}

void grids_run(const blacs_grid *shape, operation *call) {
    grid *found = enter(shape, call->name);
    engine_run(found->engine, call);
    pthread_mutex_unlock(&found->engine_lock);
}

void grids_find_least(const blacs_grid *shape, const char *name, int64_t *values, int count) {
    if (shape->rows * shape->columns == 1)
        return;
    grid *found = enter(shape, name);
    engine_find_least(found->engine, name, values, count);
    pthread_mutex_unlock(&found->engine_lock);
}
