// Sparse matrices, whose rows are distributed over the ranks of a context. inlay_mpi.h defines
// these calls, and docs/sparse.md is the manual.
//
// Unless it says otherwise, a call is collective and starts with an inlay_wait, whose failure it
// returns. Every rank gets the same status, a refused call has changed nothing, and no argument is
// kept. The calls use all of a rank's workers. Threads take turns, as for any call on a context.
#ifndef INLAY_SPARSE_H
#define INLAY_SPARSE_H

#include "exchange.h"

// A plain value; zeroed is "none". A stale one, or one of another context, is refused. The context
// owns the matrix, whose pattern never changes.
typedef struct inlay_sparse {
    inlayi_handle internal;
} inlay_sparse;

// A rank's part of `extent` indices that are shared evenly: one block for each rank, as the rows of
// an inlay_matrix have by default on a grid of one column. Pure.
INLAY_API inlay_indices inlay_even_indices(int64_t extent, int rank, int ranks);

// The global index at a position. Pure.
INLAY_INLINE int64_t inlay_index_at(inlay_indices indices, int64_t position) {
    return indices.list ? indices.list[position] : indices.first + position;
}

typedef struct inlay_sparse_layout {
    // The same on every rank.
    inlay_type type;       // float, double or their complex forms
    int64_t rows, columns; // up to 2^62

    // This rank's rows, which are also its elements of y in y = A x. No row has two owners, and one
    // with no entries needs none. NULL, on every rank, shares them evenly.
    const inlay_indices *owned_rows;

    // Its elements of x. Default: as the rows if the matrix is square and not overlapping, and
    // otherwise evenly.
    const inlay_indices *owned_columns;

    // Ranks may list the same row, and each then has a copy of its own. Such a matrix can be
    // refilled, multiplied by vectors without a transpose, and exported. The same on every rank.
    bool overlapping;

    // A GPU's stream, for products with vectors in its device, managed or pinned memory; it must
    // outlive all calls on the matrix but the destroy. "None", or the CPU's, for vectors that the
    // host can touch. Ranks may differ.
    inlay_stream stream;
} inlay_sparse_layout;

// In the next three calls indices are in memory that the host can touch, and values may also be in
// the memory of the matrix's GPU, where they are read after the work on its stream. NULL values are
// zeros. All indices count from 0.

// This rank's rows, in the order in which it owns them. Row i has the entries from starts[i] up to
// starts[i + 1], whose global columns must ascend.
typedef struct inlay_csr {
    int64_t rows, entries;
    const int64_t *starts, *columns;
    const void *values;
} inlay_csr;

INLAY_API inlay_status inlay_sparse_from_csr(inlay_context *context,
                                             const inlay_sparse_layout *layout,
                                             const inlay_csr *csr, inlay_sparse *matrix);

// Contributions to any rows, in any order. Those to one entry are summed in order of rank, and then
// of position. In an overlapping matrix a rank contributes only to its own copies.
typedef struct inlay_triplets {
    int64_t count;
    const int64_t *rows, *columns;
    const void *values;
} inlay_triplets;

INLAY_API inlay_status inlay_sparse_assemble(inlay_context *context,
                                             const inlay_sparse_layout *layout,
                                             const inlay_triplets *triplets, inlay_sparse *matrix);

// Replaces all the values. A matrix that was assembled takes one for each of the triplets that this
// rank gave, and any other one for each of its local entries, in their order.
INLAY_API inlay_status inlay_sparse_refill(inlay_context *context, inlay_sparse matrix,
                                           int64_t count, const void *values);

// Waits for its products on a GPU. inlay_close destroys the matrices that are left.
INLAY_API inlay_status inlay_sparse_destroy(inlay_context *context, inlay_sparse matrix);

// The matrix owns the arrays, which are in host memory and last as long as it does.
typedef struct inlay_sparse_info {
    inlay_type type;
    int64_t rows, columns, entries; // of the whole
    inlay_indices owned_rows, owned_columns;

    // This rank's entries. Local row i has those from starts[i] up to starts[i + 1], and entry e is
    // in the local column indices[e]. These ascend, as the global indices of the local columns do.
    // The local rows are the owned ones, unless those are a range of over 2^20 that has eight times
    // more rows than entries: then the empty ones may be left out.
    inlay_indices local_rows, local_columns;
    const int32_t *starts, *indices;
    const void *values;
} inlay_sparse_info;

// Local, and does not wait.
INLAY_API inlay_status inlay_sparse_query(inlay_context *context, inlay_sparse matrix,
                                          inlay_sparse_info *info);

// Gives the matrix another stream, as `inlay_sparse_layout.stream` would have; none means the CPU.
// It may differ between ranks. Prepared products are dropped. Matrices that were made from this one
// keep the old stream, which may be destroyed once none has it. If its GPU was lost, first call
// inlay_wait, which may report that.
INLAY_API inlay_status inlay_sparse_set_stream(inlay_context *context, inlay_sparse matrix,
                                               inlay_stream stream);

// Makes op(matrix). Its rows are owned as the columns were, and its columns as the rows.
INLAY_API inlay_status inlay_sparse_transpose(inlay_context *context, inlay_sparse matrix,
                                              inlay_transpose transpose, inlay_sparse *transposed);

// This rank's elements of some vectors, in the order in which it owns them.
typedef struct inlay_vectors {
    void *local; // may be NULL if it has no rows
    int64_t rows;
    int64_t ld; // elements from one vector to the next; default: `rows`
} inlay_vectors;

// y = alpha op(A) x + beta y. With a transpose, x is owned as A's rows are, and y as its columns.
// The two share no byte. As in BLAS, beta = 0 never reads y, and alpha = 0 only scales it.
typedef struct inlay_multiply_desc {
    inlay_sparse a;
    inlay_transpose transpose; // the same on every rank, as `vectors` is
    int vectors;               // default 1
    inlay_scalar alpha, beta;
    inlay_vectors x, y;

    // A prepared product then waits only for the ranks that it needs, as a run of an exchange plan
    // does. A refusal on one rank fails those that need it, whose y is then undefined, and the next
    // wait. The same on every rank.
    bool neighbours_only;
} inlay_multiply_desc;

// Builds what such products need, from the first three fields: an exchange plan, and the entries as
// a kernel reads them. A matrix keeps the plans for the last four numbers of vectors that it was
// prepared for.
INLAY_API inlay_status inlay_sparse_prepare(inlay_context *context,
                                            const inlay_multiply_desc *desc);

// Prepares the product if need be. Otherwise it starts with no inlay_wait, but with one small
// reduction, in which the ranks learn of any refusal. The same layout and devices give the same
// bits.
//
// On the CPU it is complete when it returns. On a GPU it is put on the matrix's stream, and makes
// one event wait, or none on a single rank.
INLAY_API inlay_status inlay_sparse_multiply(inlay_context *context,
                                             const inlay_multiply_desc *desc);

// C = op(A) op(B), where the two have one type and any layouts.
typedef struct inlay_sparse_product_desc {
    inlay_transpose transpose_a, transpose_b;
    inlay_sparse a, b;
} inlay_sparse_product_desc;

// Makes C, on the CPU. It has the rows' owners and the stream of op(A), and the columns' owners of
// op(B). An entry whose terms cancel is kept.
INLAY_API inlay_status inlay_sparse_product(inlay_context *context,
                                            const inlay_sparse_product_desc *desc, inlay_sparse *c);

// Computes only the values of such a C again. The transposes, layouts and patterns must be those
// that made it.
INLAY_API inlay_status inlay_sparse_product_update(inlay_context *context,
                                                   const inlay_sparse_product_desc *desc,
                                                   inlay_sparse c);

// A copy of a matrix in another layout, whose type and shape may be left zero. At most one of the
// two is overlapping.
typedef struct inlay_sparse_move_desc {
    inlay_sparse from;
    inlay_sparse_layout layout;
    inlay_combine combine;        // for the copies of a row, if `from` is overlapping
    inlay_exchange_method method; // the same on every rank
} inlay_sparse_move_desc;

// Makes that copy: the rows that the layout lists, or the union of their copies. The two matrices
// stay linked, so that values can be moved between them again. In the calls below `needed` is the
// overlapping one, or if neither is, the copy; and `owned` is the other.
INLAY_API inlay_status inlay_sparse_redistribute(inlay_context *context,
                                                 const inlay_sparse_move_desc *desc,
                                                 inlay_sparse *copy);

// These four are as the calls of exchange.h, with the matrices' values for entries, and start with
// no wait. Until the end, the matrix that is written may be given only to the last two calls, and
// the other may not be changed or destroyed. Once a run has arrived, though, the local arrays and
// the products of the matrix that it wrote have the new values.
INLAY_API inlay_status inlay_sparse_import_begin(inlay_context *context, inlay_sparse owned,
                                                 inlay_sparse needed);
INLAY_API inlay_status inlay_sparse_export_begin(inlay_context *context, inlay_sparse needed,
                                                 inlay_sparse owned, inlay_combine combine);
INLAY_API inlay_status inlay_sparse_arrived(inlay_context *context, inlay_sparse written,
                                            bool *arrived);
INLAY_API inlay_status inlay_sparse_end(inlay_context *context, inlay_sparse written);

// Makes a matrix from a Matrix Market coordinate file, as file.h reads a dense one. `layout` may be
// NULL, and its type and shape are the file's if they are zero. Repeats of an entry are summed, in
// the file's order.
INLAY_API inlay_status inlay_read_sparse(inlay_context *context, const char *path,
                                         const inlay_sparse_layout *layout, inlay_sparse *matrix);

// Writes a general coordinate file, as inlay_write_matrix writes a dense one.
INLAY_API inlay_status inlay_write_sparse(inlay_context *context, const char *path,
                                          inlay_sparse matrix);

#endif
