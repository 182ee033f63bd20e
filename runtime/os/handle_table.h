// The objects that a layer has given handles to, in the order in which they were made. A serial
// number is never used twice, so a stale handle finds nothing.
#ifndef INLAYI_OS_HANDLE_TABLE_H
#define INLAYI_OS_HANDLE_TABLE_H

#include "base.h"

typedef struct inlayi_table_entry {
    uint64_t serial;
    void *object;
} inlayi_table_entry;

// It starts zeroed. Its owner frees `entries`.
typedef struct inlayi_handle_table {
    inlayi_table_entry *entries;
    int64_t count, capacity;
    uint64_t made;
} inlayi_handle_table;

// Makes room for one more. False if there is no memory.
static inline bool inlayi_table_reserve(inlayi_handle_table *table) {
    return INLAYI_GROW(inlayi_table_entry, &table->entries, table->count, &table->capacity);
}

// After inlayi_table_reserve. Returns the object's serial number.
static inline uint64_t inlayi_table_add(inlayi_handle_table *table, void *object) {
    const inlayi_table_entry entry = {++table->made, object};
    table->entries[table->count++] = entry;
    return entry.serial;
}

// The index of the first entry with that serial number or a later one.
static inline int64_t inlayi_table_position(const inlayi_handle_table *table, uint64_t serial) {
    int64_t low = 0;
    for (int64_t high = table->count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (table->entries[middle].serial < serial)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// NULL if there is none.
static inline void *inlayi_table_find(const inlayi_handle_table *table, uint64_t serial) {
    const int64_t i = inlayi_table_position(table, serial);
    return i < table->count && table->entries[i].serial == serial ? table->entries[i].object : NULL;
}

// For an object that is in the table.
static inline void inlayi_table_remove(inlayi_handle_table *table, uint64_t serial) {
    const int64_t i = inlayi_table_position(table, serial);
    table->count--;
    memmove(&table->entries[i], &table->entries[i + 1],
            (size_t)(table->count - i) * sizeof *table->entries);
}

#endif
