// Intrusive doubly linked lists. A zeroed list is empty.
#ifndef INLAYI_OS_LIST_H
#define INLAYI_OS_LIST_H

#include "base.h"

typedef struct inlayi_link {
    struct inlayi_link *previous, *next;
} inlayi_link;

typedef struct inlayi_list {
    inlayi_link *first, *last;
} inlayi_list;

// The `type` whose `member` is at `pointer`; NULL for NULL.
#define INLAYI_OWNER(type, member, pointer) ((type *)inlayi_owner(pointer, offsetof(type, member)))

static inline void *inlayi_owner(void *member, size_t offset) {
    return member ? (char *)member - offset : NULL;
}

static inline void inlayi_list_append(inlayi_list *list, inlayi_link *link) {
    link->previous = list->last;
    link->next = NULL;
    if (list->last)
        list->last->next = link;
    else
        list->first = link;
    list->last = link;
}

static inline void inlayi_list_remove(inlayi_list *list, inlayi_link *link) {
    *(link == list->first ? &list->first : &link->previous->next) = link->next;
    *(link == list->last ? &list->last : &link->next->previous) = link->previous;
}

// Removes and returns the first link, or NULL.
static inline inlayi_link *inlayi_list_pop(inlayi_list *list) {
    inlayi_link *link = list->first;
    if (!link)
        return NULL;
    list->first = link->next;
    if (list->first)
        list->first->previous = NULL;
    else
        list->last = NULL;
    return link;
}

static inline inlayi_link *inlayi_list_pop_last(inlayi_list *list) {
    inlayi_link *link = list->last;
    if (link)
        inlayi_list_remove(list, link);
    return link;
}

// Moves all of `from` to the end of `list`.
static inline void inlayi_list_splice(inlayi_list *list, inlayi_list *from) {
    if (!from->first)
        return;
    from->first->previous = list->last;
    *(list->last ? &list->last->next : &list->first) = from->first;
    list->last = from->last;
    from->first = from->last = NULL;
}

// Empties `list` and returns what it held.
static inline inlayi_list inlayi_list_take(inlayi_list *list) {
    inlayi_list taken = *list;
    list->first = list->last = NULL;
    return taken;
}

#endif
