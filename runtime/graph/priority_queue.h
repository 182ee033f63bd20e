// Ready nodes, by priority and then by age: a pairing heap, which needs no memory of its own.
// A heap is a pointer to its first node, or NULL.
#ifndef INLAYI_GRAPH_PRIORITY_QUEUE_H
#define INLAYI_GRAPH_PRIORITY_QUEUE_H

#include "node.h"

static inline bool inlayi_precedes(const inlayi_node *a, const inlayi_node *b) {
    return a->priority != b->priority ? a->priority > b->priority : a->serial < b->serial;
}

static inline inlayi_node *inlayi_heap_meld(inlayi_node *a, inlayi_node *b) {
    if (!a || !b)
        return a ? a : b;
    inlayi_node *first = inlayi_precedes(a, b) ? a : b;
    inlayi_node *second = first == a ? b : a;
    second->sibling = first->child;
    first->child = second;
    return first;
}

static inline void inlayi_heap_push(inlayi_node **heap, inlayi_node *node) {
    node->child = NULL;
    *heap = inlayi_heap_meld(*heap, node);
}

// The heap must not be empty.
static inline inlayi_node *inlayi_heap_pop(inlayi_node **heap) {
    inlayi_node *first = *heap, *pairs = NULL;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the count of ready tasks says it is not
    for (inlayi_node *rest = first->child; rest;) {
        inlayi_node *left = rest, *right = rest->sibling;
        rest = right ? right->sibling : NULL;
        inlayi_node *pair = inlayi_heap_meld(left, right);
        pair->sibling = pairs;
        pairs = pair;
    }
    *heap = NULL;
    while (pairs) {
        inlayi_node *pair = pairs;
        pairs = pair->sibling;
        *heap = inlayi_heap_meld(*heap, pair);
    }
    return first;
}

// A queue in the same order as the heap. Most nodes become ready in that order, and need only a
// list.
typedef struct inlayi_queue {
    inlayi_list in_order;
    inlayi_node *heap;
    int64_t length;
} inlayi_queue;

static inline void inlayi_queue_push(inlayi_queue *queue, inlayi_node *node) {
    const inlayi_node *last = INLAYI_OWNER(inlayi_node, link, queue->in_order.last);
    queue->length++;
    if (!last || inlayi_precedes(last, node))
        inlayi_list_append(&queue->in_order, &node->link);
    else
        inlayi_heap_push(&queue->heap, node);
}

// NULL if it is empty.
static inline inlayi_node *inlayi_queue_first(const inlayi_queue *queue) {
    inlayi_node *listed = INLAYI_OWNER(inlayi_node, link, queue->in_order.first);
    return listed && (!queue->heap || inlayi_precedes(listed, queue->heap)) ? listed : queue->heap;
}

// NULL if it is empty.
static inline inlayi_node *inlayi_queue_pop(inlayi_queue *queue) {
    if (queue->length == 0)
        return NULL;
    queue->length--;
    return inlayi_queue_first(queue) == queue->heap ? inlayi_heap_pop(&queue->heap)
                                                    : inlayi_node_pop(&queue->in_order);
}

// As a push, unless `node` is NULL, and then a pop.
static inline inlayi_node *inlayi_queue_push_pop(inlayi_queue *queue, inlayi_node *node) {
    if (node && (queue->length == 0 || inlayi_precedes(node, inlayi_queue_first(queue))))
        return node;
    if (node)
        inlayi_queue_push(queue, node);
    return inlayi_queue_pop(queue);
}

#endif
