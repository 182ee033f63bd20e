// The host allocations of the code that is linked into a test: Inlay's, but not those of MPI or of
// a driver. The linker wraps the allocator for a program that depends on this.
#ifndef INLAY_TESTS_SUPPORT_HEAP_H
#define INLAY_TESTS_SUPPORT_HEAP_H

#include <stdbool.h>
#include <stdint.h>

// The allocation of that number, counted from the next as 1, fails; 0 for none. With `lasting`, so
// do all after it. Returns how many were asked for since this was last called.
int64_t heap_fail_at(int64_t number, bool lasting);

int64_t heap_bytes(void); // in use
int64_t heap_peak(void);  // since this was last called

#endif
