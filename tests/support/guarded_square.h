// A rank's array of a square matrix, in which any access to the unused triangle faults. The columns
// are dealt out one by one, and `ld` is such that each meets the diagonal at the edge of a page.
#ifndef INLAY_TESTS_SUPPORT_GUARDED_SQUARE_H
#define INLAY_TESTS_SUPPORT_GUARDED_SQUARE_H

#include <sys/mman.h>
#include <unistd.h>

#include <inlay/inlay.h>

#include "tests/drivers/probe.h"
#include "tests/support/test.h"

typedef struct guarded_square {
    int64_t order, size; // of the matrix, and of an element
    int rank, ranks;
    bool lower, unit_diagonal;
    inlay_device *gpu; // a simulated one; NULL for ordinary memory
    inlay_memory kind;

    // Set by guard_square.
    void *local;
    int64_t ld, columns;
    void *allocation;
    char *pages, *contents; // where the host finds the allocation's first whole page, and `local`
} guarded_square;

static inline void protect_unused_triangle(const guarded_square *x, int protection) {
    const int64_t page = sysconf(_SC_PAGESIZE);
    for (int64_t j = 0; j < x->columns; j++)
        assert_int_equal(mprotect(x->pages + (2 * j + !x->lower) * page, (size_t)page, protection),
                         0);
}

// Makes the array as a copy of `from`, whose columns adjoin.
static inline void guard_square(guarded_square *x, const sim_probe *driver, const void *from) {
    const int64_t page = sysconf(_SC_PAGESIZE), column = x->order * x->size;
    assert_true(column <= page);
    x->columns = (x->order - x->rank + x->ranks - 1) / x->ranks;
    x->ld = 2 * page / x->size - x->ranks;
    const int64_t bytes = (2 * x->columns + 1) * page;
    if (x->gpu)
        assert_ok(inlay_allocate(x->gpu, x->kind, bytes, &x->allocation));
    else
        assert_non_null(x->allocation = malloc((size_t)bytes));
    char *start = x->gpu ? driver->reach(x->allocation, (size_t)bytes, true) : x->allocation;
    x->pages = start + -(uintptr_t)start % (uintptr_t)page;
    x->contents = x->pages + page - (x->rank + (x->lower == x->unit_diagonal)) * x->size;
    x->local = (char *)x->allocation + (x->contents - start);
    for (int64_t j = 0; j < x->columns; j++)
        memcpy(x->contents + j * x->ld * x->size, (const char *)from + j * column, (size_t)column);
    protect_unused_triangle(x, PROT_NONE);
}

// Copies the array back, and frees it.
static inline void unguard_square(const guarded_square *x, void *to) {
    const int64_t column = x->order * x->size;
    protect_unused_triangle(x, PROT_READ | PROT_WRITE);
    for (int64_t j = 0; j < x->columns; j++)
        memcpy((char *)to + j * column, x->contents + j * x->ld * x->size, (size_t)column);
    if (x->gpu)
        (void)inlay_free(x->gpu, x->kind, x->allocation); // it may be lost
    else
        free(x->allocation);
}

#endif
