// Matrices in NumPy's .npy files and in Matrix Market files. See docs/files.md.
//
// These calls are collective, with the same path on every rank, and wait for earlier tasks first.
// When one returns, its work is complete on every rank, and every rank has the same status. The
// ranks need a file system in common. Beside its own array, each holds at most 12 MiB, and a bit
// for each of its elements while it reads a coordinate file.
//
// A matrix has any layout, and is of float, double or their complex forms. Its arrays are in host,
// pinned or managed memory. No argument is kept after a call. Threads take turns, as in any call on
// a context.
#ifndef INLAY_FILE_H
#define INLAY_FILE_H

#include "context.h"
#include "matrix.h"

// Reads a file's header, and sets the matrix's `rows` and `columns`; a vector is one column. A
// `type` of INLAY_UNTYPED becomes the file's, or double for integers. Those are then read through,
// and one past 2^53 is refused: set the type if rounding is wanted. It fails if the matrix would
// not fit in the memory of all the ranks together.
INLAY_API inlay_status inlay_read_shape(inlay_context *context, const char *path,
                                        inlay_matrix *matrix);

// Fills a matrix of the file's shape, rounding the numbers to its type. A vector also fills one
// row. The contents tell the format. After a fault past the header, the elements are undefined.
INLAY_API inlay_status inlay_read_matrix(inlay_context *context, const char *path,
                                         const inlay_matrix *matrix);

// Writes Matrix Market if the name ends in .mtx or .mm, and otherwise a two-dimensional .npy in the
// order of the matrix's storage; a name that promises another format is refused. Every number reads back exactly. The file appears
// whole or not at all: after a failure, an older one is as it was. A stream, such as /dev/stdout or
// /dev/fd/3, is rank 0's, and gets the matrix after what it already has.
INLAY_API inlay_status inlay_write_matrix(inlay_context *context, const char *path,
                                          const inlay_matrix *matrix);

#endif
