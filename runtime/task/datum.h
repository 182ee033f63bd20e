// The life of a datum's record. A retired datum takes no new uses, and is freed after its last.
#ifndef INLAYI_TASK_DATUM_H
#define INLAYI_TASK_DATUM_H

#include "spread.h"

// A datum over memory that someone else owns. If no task writes it, a log may read that memory
// until the next wait, even after the datum is retired, unless it is marked as `returned`.
static inline inlay_status inlayi_datum_make(inlay_context *context, inlayi_array array,
                                             inlayi_datum **made) {
    inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, link, inlayi_list_pop(&context->spare_data));
    if (!datum) {
        datum = INLAYI_NEW(inlayi_datum, 1);
        if (!datum)
            return inlayi_no_memory("the record of a datum");
        datum->next_record = context->datum_records;
        context->datum_records = datum;
    }
    datum->array = array;
    datum->serial = ++context->data_made;
    *made = datum;
    return inlay_ok();
}

// A datum with memory from the pool. Its contents are dropped when it is retired.
static inline inlay_status inlayi_scratch_make(inlay_context *context, const char *name,
                                               inlay_type type, int64_t rows, int64_t columns,
                                               inlayi_datum **made) {
    inlayi_array array = inlayi_array_of(name, type, rows, columns, NULL, rows);
    inlayi_block *block = NULL;
    inlay_status status = inlayi_pool_take(&context->scratch, inlayi_array_bytes(&array), &block);
    if (status.code != INLAY_OK)
        return inlay_error(status.code, "no room for a copy of '%s': %s", name, status.message);
    array.home = block->address;
    status = inlayi_datum_make(context, array, made);
    if (status.code == INLAY_OK)
        (*made)->scratch = block;
    else
        inlayi_pool_give(&context->scratch, block);
    return status;
}

// NULL is fine.
static inline void inlayi_retire(inlay_context *context, inlayi_datum *datum) {
    inlayi_graph *graph = &context->graph;
    if (!datum)
        return;
    context->retiring++;
    context->retiring_bytes += datum->scratch ? datum->scratch->bytes : 0;
    inlayi_lock(&graph->lock);
    datum->retired = true;
    if (datum->granted == 0)
        inlayi_post_to_caller(graph, &graph->drained, &datum->link);
    inlayi_unlock(&graph->lock);
}

static inline void inlayi_datum_free_parts(inlay_context *context, inlayi_datum *datum) {
    if (datum->on_gpu)
        (void)inlay_free(context->scratch.device, INLAY_MEMORY_DEVICE, datum->array.home);
    inlayi_spread_free(context, datum->spread);
    free(datum->sharing.sent);
}

static inline void inlayi_datum_free(inlay_context *context, inlayi_datum *datum) {
    inlayi_datum *next_record = datum->next_record;
    if (datum->sharing.original)
        datum->sharing.original->sharing.replicas--;
    inlayi_spread_write_back(context, datum);
    context->retiring--;
    context->retiring_bytes -= datum->scratch ? datum->scratch->bytes : 0;
    inlayi_pool_give(&context->scratch, datum->scratch);
    inlayi_datum_free_parts(context, datum);
    memset(datum, 0, sizeof *datum);
    datum->next_record = next_record;
    inlayi_list_append(&context->spare_data, &datum->link);
}

// For a drained datum with no copies: ready when no log depends on its keeping its home.
static inline bool inlayi_datum_part_from_log(inlay_context *context, inlayi_datum *datum) {
    inlayi_array *array = &datum->array;
    if (!inlayi_array_pledge(array))
        return true;
    if (!datum->scratch && !datum->returned && !datum->on_gpu && array->version == 1) {
        inlayi_array_redeem(array, NULL);
    } else if (!inlayi_array_can_vacate(array)) {
        return false;
    } else if (datum->scratch) {
        context->retiring_bytes -= datum->scratch->bytes;
        inlayi_array_redeem(array, datum->scratch);
        datum->scratch = NULL;
    } else {
        inlayi_array_vacate(array);
    }
    return true;
}

// Frees the drained data whose contents have come home. Returns whether there were any.
static inline bool inlayi_withdraw_data(inlay_context *context) {
    bool moved = false;
    for (inlayi_list list = inlayi_list_take(&context->withdrawing); list.first;) {
        inlayi_datum *datum = INLAYI_OWNER(inlayi_datum, link, inlayi_list_pop(&list));
        if (inlayi_array_withdraw(&datum->array, !datum->scratch) &&
            inlayi_datum_part_from_log(context, datum)) {
            inlayi_datum_free(context, datum);
            moved = true;
        } else {
            inlayi_list_append(&context->withdrawing, &datum->link);
        }
    }
    return moved;
}

#endif
