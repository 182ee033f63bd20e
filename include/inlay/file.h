// Reading and writing distributed matrices, in NumPy's .npy format and in Matrix Market's. See
// docs/files.md.
//
// These calls are collective: every rank makes them, with the same path. They first wait for
// earlier tasks. When one returns, its work is complete on every rank, and every rank has the same
// status. No argument is kept after a call. Any thread may call, and calls on one context take
// turns.
//
// A matrix may have any layout, and its type is float, double or one of their complex forms. Its
// arrays may be in any memory. Work that you have queued on a GPU's array must be complete first.
//
// Beside its own array, each rank needs at most 12 MiB. It needs one more bit for each of its
// elements while it reads a coordinate file that has a symmetry, and a host copy of an array that
// is on a GPU.
//
// The ranks need a file system in common for a plain file. An input may also be compressed with
// gzip, or be a pipe. Rank 0 then reads it alone, into a temporary file in TMPDIR.
#ifndef INLAY_FILE_H
#define INLAY_FILE_H

#include "context.h"
#include "matrix.h"

// Reads a file's header, and sets the matrix's `rows` and `columns`. A vector counts as one column.
// It fails if the matrix would not fit in the memory of all the ranks together.
//
// If the matrix's `type` is INLAY_UNTYPED, it becomes the file's type, or double for integers. A
// file of integers is then read through, and refused if one of them, or the sum of a repeated
// entry, is past 2^53, where a double would round it. If a coordinate file's integers together
// reach that, the call holds the matrix for a moment to find out. Set the type yourself if rounding
// is wanted.
//
// A pipe can be read only once, so the context keeps its contents, under this path, until its
// elements are read or the context is closed.
INLAY_API inlay_status inlay_read_shape(inlay_context *context, const char *path,
                                        inlay_matrix *matrix);

// Fills a matrix that has the file's shape, and rounds the numbers to its type. A vector may also
// fill a matrix of one row. The file's contents tell its format, whatever its name. If a fault is
// found after the header, the matrix's elements are undefined.
INLAY_API inlay_status inlay_read_matrix(inlay_context *context, const char *path,
                                         const inlay_matrix *matrix);

// Writes Matrix Market if the name ends in .mtx or .mm, and otherwise a two-dimensional .npy file.
// A name that promises another format is refused. Every number reads back exactly. The file appears
// whole or not at all, so after a failure an older file is as it was. A stream, such as /dev/stdout
// or /dev/fd/3, is that of rank 0, and the matrix is added to what it already has.
INLAY_API inlay_status inlay_write_matrix(inlay_context *context, const char *path,
                                          const inlay_matrix *matrix);

#endif
