// Creating, retiring and freeing data. A retired datum takes no new uses, and is freed after its
// last one. Only the calling thread calls these.
#ifndef INLAYI_GRAPH_DATUM_H
#define INLAYI_GRAPH_DATUM_H

#include "../memory/cache.h"
#include "dependencies.h"

// A datum over memory that someone else owns. `record_bytes` is 0 for an internal datum; the
// recovery log may then read that memory until the next wait, if no task writes it. For a datum
// that the program registers, it is the size of the struct that starts with the datum, and must be
// the same in every call.
static inline inlay_status inlayi_datum_make(inlayi_graph *graph, inlayi_array array,
                                             size_t record_bytes, inlayi_datum **made) {
    const size_t bytes = record_bytes ? record_bytes : sizeof(inlayi_datum);
    inlayi_datum *datum =
        INLAYI_OWNER(inlayi_datum, link, inlayi_list_pop(&graph->spare_data[record_bytes > 0]));
    if (datum) {
        memset(datum + 1, 0, bytes - sizeof *datum);
    } else {
        datum = (inlayi_datum *)calloc(1, bytes);
        if (!datum)
            return inlayi_no_memory("the record of a datum");
        datum->next_record = graph->datum_records;
        graph->datum_records = datum;
    }
    datum->array = array;
    datum->lock.unshared = !graph->has_workers;
    datum->serial = ++graph->data_made;
    datum->registered = record_bytes > 0;
    *made = datum;
    return inlay_ok();
}

static inline void inlayi_datum_set_shared(inlayi_datum *datum) {
    datum->shared = true;
}

static inline inlay_status inlayi_take_home(inlayi_pool *pool, inlayi_array *array,
                                            int64_t pool_limit, inlayi_block **block) {
    inlay_status status =
        inlayi_pool_take_within(pool, inlayi_array_bytes(array), pool_limit, block);
    if (status.code != INLAY_OK)
        return inlay_error(status.code, "no room for a copy of '%s': %s", array->name,
                           status.message);
    inlayi_array_set_home(array, (*block)->address);
    return inlay_ok();
}

// A datum with memory from `pool`, which grows past `pool_limit` only if it must. Its contents are
// dropped when it is retired. The recovery log can keep only blocks of the ordinary pool.
static inline inlay_status inlayi_scratch_make_in(inlayi_graph *graph, inlayi_pool *pool,
                                                  inlayi_array array, int64_t pool_limit,
                                                  inlayi_datum **made) {
    inlayi_block *block = NULL;
    INLAY_TRY(inlayi_take_home(pool, &array, pool_limit, &block));
    inlay_status status = inlayi_datum_make(graph, array, 0, made);
    if (status.code == INLAY_OK) {
        (*made)->scratch = block;
        (*made)->pool = pool;
    } else {
        inlayi_pool_give(pool, block);
    }
    return status;
}

static inline inlay_status inlayi_scratch_make(inlayi_graph *graph, const char *name,
                                               inlay_type type, int64_t rows, int64_t columns,
                                               int64_t pool_limit, inlayi_datum **made) {
    return inlayi_scratch_make_in(graph, &graph->memory->scratch,
                                  inlayi_array_of(name, type, rows, columns, NULL, rows),
                                  pool_limit, made);
}

// Scratch for one version of a datum that another rank owns. Unless `now` is set, it has no memory
// until inlayi_allocate_replicas.
static inline inlay_status inlayi_replica_make(inlayi_graph *graph, inlayi_datum *original,
                                               bool now, inlayi_datum **made) {
    const inlayi_array *array = &original->array;
    const inlayi_array packed =
        inlayi_array_of(array->name, array->type, array->rows, array->columns, NULL, array->rows);
    INLAY_TRY(now ? inlayi_scratch_make_in(graph, &graph->memory->scratch, packed, INT64_MAX, made)
                  : inlayi_datum_make(graph, packed, 0, made));
    (*made)->original = original;
    original->replicas++;
    graph->unallocated += !now;
    return inlay_ok();
}

static inline bool inlayi_is_unallocated(const inlayi_datum *datum) {
    return datum->original && !datum->array.home;
}

static inline bool inlayi_node_lacks_memory(const inlayi_graph *graph, const inlayi_node *node) {
    for (int i = 0; graph->unallocated > 0 && i < node->use_count; i++)
        if (inlayi_is_unallocated(node->uses[i].datum))
            return true;
    return false;
}

// Call before the node enters the window. If this fails, the node must be cancelled.
static inline inlay_status inlayi_allocate_replicas(inlayi_graph *graph, const inlayi_node *node) {
    for (int i = 0; graph->unallocated > 0 && i < node->use_count; i++) {
        inlayi_datum *datum = node->uses[i].datum;
        if (!inlayi_is_unallocated(datum))
            continue;
        datum->pool = &graph->memory->scratch;
        INLAY_TRY(inlayi_take_home(datum->pool, &datum->array, INT64_MAX, &datum->scratch));
        graph->unallocated--;
        graph->retiring_bytes += datum->retired ? datum->scratch->bytes : 0;
    }
    return inlay_ok();
}

// Whether a new use would be granted at once. Any mode but INLAY_READ counts as a write.
static inline bool inlayi_would_grant(const inlayi_datum *datum, inlay_mode mode) {
    inlayi_spinlock *lock = (inlayi_spinlock *)&datum->lock;
    inlayi_spin_lock(lock);
    bool grants = datum->granted == 0 || (mode == INLAY_READ && datum->granted_mode == INLAY_READ &&
                                          !datum->waiting.first);
    inlayi_spin_unlock(lock);
    return grants;
}

// The first use that is not yet granted, or NULL. It keeps waiting while an earlier use is
// unfinished.
static inline const inlayi_use *inlayi_next_use(inlayi_datum *datum) {
    inlayi_spin_lock(&datum->lock);
    const inlayi_use *next = INLAYI_OWNER(inlayi_use, link, datum->waiting.first);
    inlayi_spin_unlock(&datum->lock);
    return next;
}

// The serial number of the task that may next read the copy; UINT64_MAX for none.
static inline uint64_t inlayi_next_need(const inlayi_copy *copy) {
    inlayi_datum *datum = inlayi_datum_of_array(copy->array);
    inlayi_spin_lock(&datum->lock);
    const inlayi_use *use = INLAYI_OWNER(inlayi_use, upcoming, datum->upcoming.first);
    bool needed = use && inlayi_reads(use->mode) && copy->version == copy->array->version;
    uint64_t serial = needed ? use->node->serial : UINT64_MAX;
    inlayi_spin_unlock(&datum->lock);
    return serial;
}

// Whether every use that the datum will ever have has been granted. Only this thread retires data.
static inline bool inlayi_has_last_uses(inlayi_datum *datum) {
    return datum->retired && !inlayi_next_use(datum);
}

// `datum` may be NULL.
static inline void inlayi_retire(inlayi_graph *graph, inlayi_datum *datum) {
    if (!datum)
        return;
    graph->retiring++;
    graph->retiring_bytes += datum->scratch ? datum->scratch->bytes : 0;
    inlayi_spin_lock(&datum->lock);
    datum->retired = true;
    bool unused = datum->granted == 0;
    inlayi_spin_unlock(&datum->lock);
    if (unused)
        inlayi_mark_unused(graph, datum);
}

// As inlayi_datum_make, for an array in the memory of the GPU that has `cache`.
static inline inlay_status inlayi_resident_make(inlayi_graph *graph, inlayi_cache *cache,
                                                inlayi_array array, size_t record_bytes,
                                                inlayi_datum **made) {
    inlay_device *cpu = graph->memory->scratch.device;
    void *home = NULL;
    INLAY_TRY(inlay_allocate(cpu, INLAY_MEMORY_DEVICE, inlayi_array_bytes(&array), &home));
    inlay_status status = inlayi_datum_make(
        graph, inlayi_array_of(array.name, array.type, array.rows, array.columns, home, array.rows),
        record_bytes, made);
    if (status.code != INLAY_OK) {
        (void)inlay_free(cpu, INLAY_MEMORY_DEVICE, home);
        return status;
    }
    (*made)->on_gpu = true;
    status = inlayi_cache_adopt(cache, &(*made)->array, array.home, array.ld);
    if (status.code != INLAY_OK)
        inlayi_retire(graph, *made);
    return status;
}

// A datum that was lost with its GPU can only be unregistered.
static inline inlay_status inlayi_check_not_lost(const inlayi_datum *datum) {
    if (datum->on_gpu && !datum->array.resident)
        return inlay_error(INLAY_DEVICE_LOST, "datum '%s' was lost with its GPU",
                           datum->array.name);
    return inlay_ok();
}

// For a new datum. `count` must outlive the datum.
static inline void inlayi_count_writes(inlayi_datum *datum, inlayi_kept_writes *count) {
    datum->kept_writes = count;
}

// Writes after a failed one are cancelled, so the version that was last downloaded tells how many
// were kept. A GPU-resident array has been restored from that version.
static inline void inlayi_add_kept_writes(const inlayi_datum *datum) {
    const inlayi_array *array = &datum->array;
    uint64_t first = 1 + datum->on_gpu;
    uint64_t kept = inlayi_array_is_poisoned(array) ? array->home_version : array->version;
    datum->kept_writes->damaged = kept == 0;
    datum->kept_writes->kept += kept > first ? (int64_t)(kept - first) : 0;
}

static inline void inlayi_datum_free(inlayi_graph *graph, inlayi_datum *datum) {
    inlayi_datum *next_record = datum->next_record;
    inlayi_list *spare = &graph->spare_data[datum->registered];
    if (datum->original)
        datum->original->replicas--;
    if (datum->kept_writes)
        inlayi_add_kept_writes(datum);
    graph->unallocated -= inlayi_is_unallocated(datum);
    graph->retiring--;
    graph->retiring_bytes -= datum->scratch ? datum->scratch->bytes : 0;
    inlayi_pool_give(datum->pool, datum->scratch);
    if (datum->on_gpu)
        (void)inlay_free(graph->memory->scratch.device, INLAY_MEMORY_DEVICE, datum->array.home);
    memset(datum, 0, sizeof *datum);
    datum->next_record = next_record;
    inlayi_list_append(spare, &datum->link);
}

// For an unused datum with no copies. True once no recovery snapshot depends on its home.
static inline bool inlayi_datum_detach_snapshot(inlayi_graph *graph, inlayi_datum *datum) {
    inlayi_array *array = &datum->array;
    if (!inlayi_array_snapshot(array))
        return true;
    if (!datum->scratch && !datum->registered && !datum->on_gpu && array->version == 1) {
        inlayi_snapshot_detach(array, NULL);
    } else if (!inlayi_snapshot_fits(array)) {
        return false;
    } else if (datum->scratch) {
        graph->retiring_bytes -= datum->scratch->bytes;
        inlayi_snapshot_detach(array, datum->scratch);
        datum->scratch = NULL;
    } else {
        inlayi_snapshot_copy_on_write(array);
    }
    return true;
}

static inline bool inlayi_has_unused_data(const inlayi_graph *graph) {
    return __atomic_load_n(&graph->unused, __ATOMIC_RELAXED) != NULL;
}

// Frees the unused data whose contents are back in host memory. Returns whether anything happened.
static inline bool inlayi_free_unused_data(inlayi_graph *graph) {
    bool moved = inlayi_has_unused_data(graph);
    inlayi_list newest_first = INLAYI_ZERO;
    inlayi_datum *unused =
        moved ? __atomic_exchange_n(&graph->unused, NULL, __ATOMIC_ACQUIRE) : NULL;
    for (; unused; unused = unused->next_unused)
        inlayi_list_append(&newest_first, &unused->link);
    while (newest_first.first)
        inlayi_list_append(&graph->withdrawing, inlayi_list_pop_last(&newest_first));
    for (inlayi_list list = inlayi_list_take(&graph->withdrawing); list.first;) {
        inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, link, inlayi_list_pop(&list));
        if (inlayi_array_drop_copies(&datum->array, !datum->scratch) &&
            inlayi_datum_detach_snapshot(graph, datum)) {
            inlayi_datum_free(graph, datum);
            moved = true;
        } else {
            inlayi_list_append(&graph->withdrawing, &datum->link);
        }
    }
    return moved;
}

// Saves the snapshots of the homes that a node writes. False if there is no room yet.
static inline bool inlayi_save_snapshots(const inlayi_node *node) {
    for (int i = 0; i < node->use_count; i++) {
        inlayi_array *array = inlayi_node_array(node, i);
        if (!inlayi_writes(node->uses[i].mode))
            continue;
        if (!inlayi_snapshot_fits(array))
            return false;
        inlayi_snapshot_copy_on_write(array);
    }
    return true;
}

// Starts any downloads that a node needs. True once it may use its data in host memory.
static inline bool inlayi_prepare_homes(const inlayi_node *node) {
    bool ready = true;
    for (int i = 0; i < node->use_count; i++) {
        inlayi_array *array = inlayi_node_array(node, i);
        if (!(inlayi_reads(node->uses[i].mode) ? inlayi_array_fetch(array)
                                               : inlayi_array_discard(array)))
            ready = false;
    }
    return ready && inlayi_save_snapshots(node);
}

#endif
