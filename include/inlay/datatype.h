// Datatypes, which describe non-contiguous arrays as MPI's derived datatypes do. The same datatype
// serves copies, task data, global memory and MPI. docs/datatypes.md is the manual.
//
// An *element* is one number. A datatype describes one *item*: a sequence of elements of one type,
// at byte offsets from an address. Successive items lie one *extent* apart. A copy takes one count,
// in elements, which must be a whole number of items on each side.
//
// Datatypes need neither a context nor MPI, and never change. Every call here is thread-safe.
#ifndef INLAY_DATATYPE_H
#define INLAY_DATATYPE_H

#include "device.h"
#include "type.h"

// A handle to a datatype. Zeroed, it is "none".
typedef struct inlay_datatype {
    struct inlayi_datatype *internal;
} inlay_datatype;

// The most nested loops that it may take to visit one item. A constructor adds at most one for each
// dimension, or two if it is indexed. Contiguous parts add none.
enum { INLAY_DATATYPE_MAX_LOOPS = 15 };

// Returns the datatype of one element, or "none" for INLAY_UNTYPED. It need not be destroyed.
INLAY_API inlay_datatype inlay_datatype_basic(inlay_type element);

// In the constructors below, lengths, strides and offsets count items of `of`. The arrays are
// copied, and `of` may be destroyed after the call. `*made` is set only on success, and the caller
// destroys it with inlay_datatype_destroy.

// `items` items, one after another.
INLAY_API inlay_status inlay_datatype_contiguous(int64_t items, inlay_datatype of,
                                                 inlay_datatype *made);

// Blocks that start `stride` apart. An item is one block, so a copy takes as many blocks as its
// count needs. The extent is the stride, which may be zero or negative.
INLAY_API inlay_status inlay_datatype_strided(int64_t stride, int64_t block_length,
                                              inlay_datatype of, inlay_datatype *made);

// Blocks at any offsets, including negative ones, in the order given. If `lengths` is NULL, every
// block has length 1.
INLAY_API inlay_status inlay_datatype_indexed(int64_t blocks, const int64_t *lengths,
                                              const int64_t *offsets, inlay_datatype of,
                                              inlay_datatype *made);

// A box of `lengths` from `starts` in an array of `sizes`, whose first dimension varies fastest.
// Its bounds are those of the whole array.
INLAY_API inlay_status inlay_datatype_subarray(int dimensions, const int64_t *sizes,
                                               const int64_t *lengths, const int64_t *starts,
                                               inlay_datatype of, inlay_datatype *made);

// The same elements with other bounds, in bytes.
INLAY_API inlay_status inlay_datatype_resized(int64_t lower_bound, int64_t extent,
                                              inlay_datatype of, inlay_datatype *made);

// Invalidates the handle. Pending transfers, registered data and other datatypes that were made
// with it are not affected. "None" is allowed.
INLAY_API void inlay_datatype_destroy(inlay_datatype type);

// The properties of one item, with the meanings that MPI gives them.
typedef struct inlay_datatype_info {
    inlay_type element;
    int64_t elements;
    int64_t size;                          // bytes in the elements
    int64_t lower_bound, extent;           // bytes; they place the next item
    int64_t true_lower_bound, true_extent; // bytes, from the lowest that is used to the highest
} inlay_datatype_info;

// Returns a zeroed struct for "none".
INLAY_API inlay_datatype_info inlay_datatype_query(inlay_datatype type);

// The smallest range of bytes that holds a number of items.
typedef struct inlay_span {
    int64_t offset, bytes; // from the address; the offset may be negative
    bool contiguous;       // the elements fill the range, in order, so memcpy can move them
} inlay_span;

// Fails if the size or the range overflows.
INLAY_API inlay_status inlay_datatype_span(inlay_datatype type, int64_t items, inlay_span *span);

typedef struct inlay_typed_copy_desc {
    void *to;
    const void *from;
    inlay_datatype to_type, from_type;
    int64_t elements;
    inlay_stream from_stream; // only if `from` is in another GPU's memory: a stream of that GPU
} inlay_typed_copy_desc;

// Copies elements in order from one layout to another, and leaves the gaps alone. To pack or
// unpack, give one side a basic datatype. The two sides may overlap, as in memmove.
//
// The call is refused, with nothing written, if the number types differ, the count is not a whole
// number of items, the destination names a byte twice, or a size overflows.
//
// If the stream is "none" or the CPU's, both sides must be host memory, and the copy is complete on
// return. Otherwise each side is in host memory or that GPU's memory, and the copy is put on the
// stream, as one 2-D copy or one kernel. The memory must stay valid until the copy is complete, but
// the datatypes need not.
//
// The call may wait for the stream if a side is ordinary host memory or another GPU's, if the sides
// overlap or interleave, or if the device cannot compile the kernel.
INLAY_API inlay_status inlay_copy_typed(inlay_stream stream, const inlay_typed_copy_desc *copy);

// How a GPU has done its typed copies since the context opened.
typedef struct inlay_typed_copy_counts {
    int64_t copies_2d, kernels;
    int64_t table_uploads; // one for each indexed datatype, at its first use
    int64_t staged;        // pieces that passed through a pinned buffer, each with a stream wait
    int64_t fallbacks;     // times that many copies stood in for a kernel that was unavailable
    inlay_status fallback_reason;
} inlay_typed_copy_counts;

INLAY_API inlay_typed_copy_counts inlay_device_typed_copies(inlay_device *device);

#endif
