// Halos: exchange plans that fill the ghost cells of a 1-D, 2-D or 3-D grid. Include inlay_mpi.h
// for these calls. The rules of exchange.h on ownership, threads and completion apply here too.
//
// Each rank owns a box of the grid's cells. A *field* is an array that holds the box with ghost
// cells on both sides. It has size[d] + 2 * ghosts[d] cells along dimension d, and the first
// dimension varies fastest.
#ifndef INLAY_HALO_H
#define INLAY_HALO_H

#include "exchange.h"

// In the arrays below, only the first `dimensions` elements are used.
typedef struct inlay_halo_desc {
    // The same on every rank.
    int dimensions;     // 1 to 3
    int64_t extents[3]; // of the whole grid
    bool periodic[3];   // if not, ghosts beyond the grid's edge are left alone
    inlay_type type;
    int width;  // elements in a cell. Default: 1.
    int fields; // arrays that travel together. Default: 1.
    inlay_exchange_method method;

    // This rank's box. Boxes do not overlap, and need not line up. An empty one has no ghosts.
    int64_t first[3], size[3];
    int64_t ghosts[3];   // may be wider than a neighbour's box, or than the grid
    bool corners;        // also fill the ghosts at the box's edges and corners
    inlay_stream stream; // as in inlay_exchange_desc
} inlay_halo_desc;

// Sets `first` and `size` from `dimensions` and `extents`, so that the ranks' boxes are nearly
// equal and have little surface. Needs no communication. Thread-safe.
INLAY_API inlay_status inlay_halo_divide(inlay_halo_desc *desc, int rank, int ranks);

// Builds a plan, as inlay_exchange_create does. Collective. If a cell has two owners or a ghost has
// none, the error names it.
INLAY_API inlay_status inlay_halo_create(inlay_context *context, const inlay_halo_desc *desc,
                                         inlay_exchange *plan);

// Begins a run that fills the ghosts of every field, under the rules of inlay_import_begin. The
// list of fields is copied. Finish the run with inlay_exchange_end.
//
// To add ghosts to their owners instead, use a plan with one field, and pass that field to
// inlay_export_begin as both arrays. The order of the additions is fixed for the plan.
INLAY_API inlay_status inlay_halo_begin(inlay_context *context, inlay_exchange plan,
                                        void *const *fields, int field_count);

#endif
