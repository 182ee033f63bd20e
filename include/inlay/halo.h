// Halos of 1-D to 3-D grids, as exchange plans. inlay_mpi.h defines these calls.
//
// Each rank owns a box of the grid's cells. A field is an array of that box with ghost cells on
// both sides: size[d] + 2 ghosts[d] cells along dimension d, of which the first varies fastest.
#ifndef INLAY_HALO_H
#define INLAY_HALO_H

#include "exchange.h"

// Elements past `dimensions` are ignored.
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
    bool corners;        // also fill the ghosts that lie outside the box along several dimensions
    inlay_stream stream; // as in inlay_exchange_desc
} inlay_halo_desc;

// Sets `first` and `size` from `dimensions` and `extents`, so that the ranks' boxes are nearly
// equal and have little surface. Needs no communication. Thread-safe.
INLAY_API inlay_status inlay_halo_divide(inlay_halo_desc *desc, int rank, int ranks);

// As inlay_exchange_create. A cell with two owners, or a ghost with none, is named in the error.
INLAY_API inlay_status inlay_halo_create(inlay_context *context, const inlay_halo_desc *desc,
                                         inlay_exchange *plan);

// Begins to fill the ghosts of every field, as inlay_import_begin would; the list is copied. Go on
// with inlay_exchange_arrived and inlay_exchange_end. To add the ghosts of a plan with one field to
// their owners, in a fixed order of the plan's own, pass it to inlay_export_begin as both arrays.
INLAY_API inlay_status inlay_halo_begin(inlay_context *context, inlay_exchange plan,
                                        void *const *fields, int field_count);

#endif
