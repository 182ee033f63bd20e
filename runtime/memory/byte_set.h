// A set of addresses, as a bitmap in blocks. Only blocks that have members take memory.
#ifndef INLAYI_MEMORY_BYTE_SET_H
#define INLAYI_MEMORY_BYTE_SET_H

#include "../os/base.h"

enum { INLAYI_BYTE_BLOCK = 1024 }; // addresses

typedef struct inlayi_byte_block {
    struct inlayi_byte_block *next;
    uintptr_t number;
    uint64_t bits[INLAYI_BYTE_BLOCK / 64];
} inlayi_byte_block;

// A hash table of blocks. Zero-initialize; an empty set owns no memory.
typedef struct inlayi_byte_set {
    inlayi_byte_block **buckets;
    size_t bucket_count, block_count; // bucket_count is a power of two
} inlayi_byte_set;

// Where the block is, or would go, in a set that has buckets.
static inline inlayi_byte_block **inlayi_byte_block_place(const inlayi_byte_set *set,
                                                          uintptr_t number) {
    inlayi_byte_block **place = &set->buckets[inlayi_hash(0, number) & (set->bucket_count - 1)];
    while (*place && (*place)->number != number)
        place = &(*place)->next;
    return place;
}

// False if there is no memory.
static inline bool inlayi_byte_set_grow(inlayi_byte_set *set) {
    inlayi_byte_set grown = {NULL, set->bucket_count ? 2 * set->bucket_count : 64,
                             set->block_count};
    grown.buckets = INLAYI_NEW(inlayi_byte_block *, grown.bucket_count);
    if (!grown.buckets)
        return false;
    for (size_t i = 0; set->buckets && i < set->bucket_count; i++) {
        for (inlayi_byte_block *block = set->buckets[i], *next; block; block = next) {
            next = block->next;
            block->next = NULL;
            *inlayi_byte_block_place(&grown, block->number) = block;
        }
    }
    free((void *)set->buckets);
    *set = grown;
    return true;
}

// The bits of a block's word that stand for its addresses from `first` up to `end`.
static inline uint64_t inlayi_byte_mask(uintptr_t word, uintptr_t first, uintptr_t end) {
    uint64_t from_first = first > 64 * word ? ~UINT64_C(0) << (first % 64) : ~UINT64_C(0);
    return end < 64 * (word + 1) ? from_first & (inlayi_bit(end % 64) - 1) : from_first;
}

typedef enum inlayi_byte_operation {
    INLAYI_BYTES_FIND,
    INLAYI_BYTES_ADD,
    INLAYI_BYTES_REMOVE
} inlayi_byte_operation;

// Returns whether INLAYI_BYTES_FIND found any of the addresses.
static inline bool inlayi_byte_block_apply(inlayi_byte_block *block,
                                           inlayi_byte_operation operation, uintptr_t first,
                                           uintptr_t end) {
    for (uintptr_t word = first / 64; 64 * word < end; word++) {
        uint64_t mask = inlayi_byte_mask(word, first, end);
        if (operation == INLAYI_BYTES_ADD)
            block->bits[word] |= mask;
        else if (operation == INLAYI_BYTES_REMOVE)
            block->bits[word] &= ~mask;
        else if (block->bits[word] & mask)
            return true;
    }
    return false;
}

// NULL if there is no memory.
static inline inlayi_byte_block *inlayi_byte_block_add(inlayi_byte_set *set, uintptr_t number) {
    inlayi_byte_block *block = INLAYI_NEW(inlayi_byte_block, 1);
    if (!block || (set->block_count == set->bucket_count && !inlayi_byte_set_grow(set))) {
        free(block);
        return NULL;
    }
    block->number = number;
    set->block_count++;
    return *inlayi_byte_block_place(set, number) = block;
}

static inline void inlayi_byte_set_clear(inlayi_byte_set *set) {
    for (size_t i = 0; i < set->bucket_count; i++) {
        for (inlayi_byte_block *block = set->buckets[i], *next; block; block = next) {
            next = block->next;
            free(block);
        }
    }
    free((void *)set->buckets);
    memset(set, 0, sizeof *set);
}

static inline void inlayi_byte_block_drop_if_empty(inlayi_byte_set *set, inlayi_byte_block *block) {
    for (int word = 0; word < INLAYI_LENGTH(block->bits); word++)
        if (block->bits[word])
            return;
    *inlayi_byte_block_place(set, block->number) = block->next;
    free(block);
    if (--set->block_count == 0)
        inlayi_byte_set_clear(set);
}

// Applies the operation to a run of addresses. Returns true if it stopped early: a find has found
// one, or an add is out of memory.
static inline bool inlayi_byte_set_apply(inlayi_byte_set *set, inlayi_byte_operation operation,
                                         uintptr_t start, uintptr_t bytes) {
    while (bytes > 0) {
        uintptr_t number = start / INLAYI_BYTE_BLOCK, first = start % INLAYI_BYTE_BLOCK;
        uintptr_t part = bytes < INLAYI_BYTE_BLOCK - first ? bytes : INLAYI_BYTE_BLOCK - first;
        inlayi_byte_block *block = set->buckets ? *inlayi_byte_block_place(set, number) : NULL;
        if (!block && operation == INLAYI_BYTES_ADD &&
            !(block = inlayi_byte_block_add(set, number)))
            return true;
        if (block && inlayi_byte_block_apply(block, operation, first, first + part))
            return true;
        if (block && operation == INLAYI_BYTES_REMOVE)
            inlayi_byte_block_drop_if_empty(set, block);
        start += part;
        bytes -= part;
    }
    return false;
}

static inline bool inlayi_byte_set_has(const inlayi_byte_set *set, uintptr_t address) {
    const inlayi_byte_block *block =
        set->buckets ? *inlayi_byte_block_place(set, address / INLAYI_BYTE_BLOCK) : NULL;
    return block && (block->bits[address % INLAYI_BYTE_BLOCK / 64] & inlayi_bit(address % 64));
}

#endif
