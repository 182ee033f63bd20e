// Messages that go straight from or to a GPU's memory, where MPI reaches it.
//
// Neither can be made again after the loss of the GPU: what arrived has no safe version, and what
// was leaving would need its receiver to ask again. So while recovery is on, only arrays that live
// on the GPU, and are lost with it anyway, travel so. Memory is lent only while its data is on the
// way, never while a peer is awaited, since the peer may be waiting for a task that needs it.
#ifndef INLAYI_TASK_DIRECT_H
#define INLAYI_TASK_DIRECT_H

#include "graph.h"
#include "reach.h"

static inline bool inlayi_may_lend(const inlay_context *context, const inlayi_copy *copy) {
    const inlayi_array *array = copy->array;
    return inlayi_mpi_reaches(context, copy->cache->pool.device) && !copy->stranded &&
           (!copy->block || context->machine.options.no_recovery) &&
           (copy->ld == array->rows || array->columns == 1) && inlayi_array_bytes(array) > 0;
}

// The copy that a send can leave from, so that its datum need not come home; or NULL.
static inline inlayi_copy *inlayi_direct_source(const inlay_context *context,
                                                const inlayi_node *node) {
    inlayi_copy *dirty = node->kind == INLAYI_SEND && node->use_count
                             ? inlayi_array_dirty(&node->uses[0].datum->array)
                             : NULL;
    return dirty && inlayi_may_lend(context, dirty) ? dirty : NULL;
}

static inline void inlayi_lend(inlayi_message_part *message, inlayi_cache *cache, char *address) {
    message->lender = cache;
    message->payload = address;
    cache->loans++;
}

static inline void inlayi_lend_copy(inlayi_message_part *message, inlayi_copy *copy) {
    message->copy = copy;
    copy->users++;
    inlayi_lend(message, copy->cache, copy->address);
}

// The GPU that the next task on the datum could run on, if that is one GPU; else NULL.
static inline inlayi_gpu *inlayi_next_gpu(inlay_context *context, const inlayi_datum *datum) {
    uint64_t devices = 0;
    inlayi_lock(&context->graph.lock);
    const inlayi_use *next = INLAYI_OWNER(inlayi_use, link, datum->waiting.first);
    if (next && next->node->kind == INLAYI_TASK && inlayi_reads(next->mode)) {
        const inlayi_task_part *task = &next->node->task;
        for (uint64_t left = task->candidates & task->task_class->on_gpus; left; left &= left - 1)
            devices |= inlayi_bit(task->task_class->candidates[__builtin_ctzll(left)].device);
    }
    inlayi_unlock(&context->graph.lock);
    return __builtin_popcountll(devices) == 1 ? &context->gpus[__builtin_ctzll(devices)] : NULL;
}

// For a receive whose data begins to arrive. It takes room that is free, and evicts nothing.
static inline void inlayi_land_directly(inlay_context *context, inlayi_node *node) {
    inlayi_message_part *message = &node->message;
    inlayi_array *array = &node->uses[0].datum->array;
    if (array->resident) {
        if (inlayi_may_lend(context, array->resident) && !array->resident->moving)
            inlayi_lend_copy(message, array->resident);
        return;
    }
    inlayi_gpu *gpu =
        context->machine.options.no_recovery ? inlayi_next_gpu(context, node->uses[0].datum) : NULL;
    if (!gpu || gpu->health.code != INLAY_OK || gpu->compacting ||
        !inlayi_mpi_reaches(context, gpu->device))
        return;
    inlayi_copy *copy = inlayi_cache_find(&gpu->cache, array);
    if (copy && !copy->moving) {
        inlayi_lend_copy(message, copy);
    } else if (!copy && inlayi_cache_add(&gpu->cache, array, &message->copy).code == INLAY_OK) {
        inlayi_lend(message, &gpu->cache, message->copy->address);
    }
}

// Fails if the GPU was lost meanwhile, and its copy with it.
static inline inlay_status inlayi_end_loan(inlayi_node *node) {
    inlayi_message_part *message = &node->message;
    const inlayi_gpu *gpu = INLAYI_OWNER(inlayi_gpu, cache, message->lender);
    message->lender->loans--;
    if (gpu->lost)
        return gpu->health;
    if (!node->cancelled && node->kind == INLAYI_SEND) {
        message->lender->bytes_sent += message->offer.request.bytes;
    } else if (!node->cancelled) {
        message->lender->bytes_received += message->offer.request.bytes;
        inlayi_copy_written(message->copy);
    }
    inlayi_copy_let_go(message->copy);
    return inlay_ok();
}

typedef struct inlayi_posting {
    const inlayi_transport *transport;
    const inlayi_envelope *envelope;
    char *data;
    inlayi_node *node;
    bool made;
    inlay_status status;
} inlayi_posting;

static inline inlay_status inlayi_make_posting(void *argument) {
    inlayi_posting *posting = (inlayi_posting *)argument;
    const inlayi_transport *transport = posting->transport;
    void *ticket = &posting->node->message.ticket;
    posting->made = true;
    posting->status =
        posting->node->kind == INLAYI_SEND
            ? transport->ops->send(transport->state, posting->envelope, posting->data, ticket)
            : transport->ops->receive(transport->state, posting->envelope, posting->data, ticket);
    return inlay_ok();
}

// Sends or receives a part of a message's data. MPI expects the device that has it to be current.
static inline inlay_status inlayi_post_part(inlay_context *context, inlayi_node *node,
                                            const inlayi_envelope *envelope, int64_t offset) {
    inlayi_posting posting;
    posting.transport = &context->transport;
    posting.envelope = envelope;
    posting.data = node->message.payload + offset;
    posting.node = node;
    posting.made = false;
    context->exchange.calls++;
    node->message.calls++;
    if (node->message.lender)
        (void)inlay_device_call(node->message.lender->pool.device, inlayi_make_posting, &posting);
    if (!posting.made)
        inlayi_make_posting(&posting);
    return posting.status;
}

#endif
