// What carries a plan out on one rank. The schedule is written once, as a sequence of these calls.
// tasks.h turns each into a node of the graph, and direct.h does each on the spot.
//
// One sequence of all the ranks' messages explains the order of each rank's own, so the calls
// cannot deadlock even if each blocks until it is complete.
#ifndef INLAYI_GEMM_ENGINE_H
#define INLAYI_GEMM_ENGINE_H

#include <inlay/task.h>

#include "../matrix/distribution.h"
#include "move.h"

// A column-major array that the engine keeps track of. It may be used until it is released.
typedef struct inlayi_sheet inlayi_sheet;

// One end of a move: a sheet, or with none this rank's array of an operand, from a corner on.
typedef struct inlayi_site {
    inlayi_frame frame;
    inlayi_sheet *sheet;
    int operand;
    int64_t corner[2];
} inlayi_site;

// A product on a sheet of C, and on the panels from `start` on. One that only scales has none.
typedef struct inlayi_tile_product {
    inlay_product product; // without its arrays
    int64_t start[2];      // its first row in the panel of op(A), and column in that of op(B)
    bool packed[2];        // whether each panel is; its start is then that of a sliver
} inlayi_tile_product;

typedef struct inlayi_engine inlayi_engine;

typedef struct inlayi_engine_ops {
    inlay_status (*scratch)(inlayi_engine *, int operand, const int64_t shape[2], inlayi_sheet **);
    inlay_status (*view)(inlayi_engine *, const inlayi_site *, const int64_t shape[2],
                         inlayi_sheet **);
    void (*release)(inlayi_engine *, inlayi_sheet *);

    // `move` lacks its ends. The moves into one sheet that do not add write different elements.
    inlay_status (*move)(inlayi_engine *, inlayi_move *move, const inlayi_site *to,
                         const inlayi_site *from);
    inlay_status (*multiply)(inlayi_engine *, const inlayi_tile_product *, inlayi_sheet *c,
                             inlayi_sheet *a, inlayi_sheet *b);

    // The sheet's columns adjoin. `key` tells the message from all others between the two ranks.
    inlay_status (*send)(inlayi_engine *, int peer, uint64_t key, inlayi_sheet *);
    inlay_status (*receive)(inlayi_engine *, int peer, uint64_t key, inlayi_sheet *);

    // Called once, when the first panels have been asked for and no product has.
    void (*prime)(inlayi_engine *);
} inlayi_engine_ops;

// The first member of each engine's own state.
struct inlayi_engine {
    const inlayi_engine_ops *ops;
    int rank;
    const inlay_matrix *matrices[3];
    bool on_device[3];
    int64_t workers; // among which this rank's tiles are to be shared, beyond what the plan does
};

static inline inlayi_site inlayi_in_sheet(inlayi_sheet *sheet, inlayi_frame frame) {
    inlayi_site site = {frame, sheet, 0, {0, 0}};
    return site;
}

static inline inlayi_site inlayi_in_array(int operand, int64_t row, int64_t column) {
    inlayi_site site = {INLAYI_IN_ARRAY, NULL, operand, {row, column}};
    return site;
}

// For a site that is no sheet.
static inline inlayi_framed inlayi_locate_site(const inlayi_engine *engine,
                                               const inlayi_site *site) {
    const inlay_matrix *matrix = engine->matrices[site->operand];
    inlayi_framed framed = {site->frame, (char *)matrix->local,
                            inlayi_matrix_ld(matrix, engine->rank)};
    framed.address +=
        (site->corner[0] + site->corner[1] * framed.ld) * inlay_type_size(matrix->type);
    return framed;
}

// NULL is fine.
static inline void inlayi_release_sheet(inlayi_engine *engine, inlayi_sheet **sheet) {
    if (*sheet)
        engine->ops->release(engine, *sheet);
    *sheet = NULL;
}

static inline const char *inlayi_line_of_panel(const inlayi_tile_product *update, int side,
                                               const inlay_buffer *panel, bool by_rows) {
    int64_t step = by_rows ? 1 : panel->ld;
    return (const char *)panel->address + update->start[side] *
                                              inlay_type_size(update->product.type) *
                                              (update->packed[side] ? update->product.k : step);
}

// Gives an update its arrays. `a` and `b` are NULL if it only scales.
static inline inlay_product inlayi_product_on(const inlayi_tile_product *update,
                                              const inlay_buffer *c, const inlay_buffer *a,
                                              const inlay_buffer *b) {
    inlay_product product = update->product;
    product.c = c->address;
    product.ldc = c->ld;
    product.lda = a ? a->ld : product.m;
    product.ldb = b ? b->ld : product.n;
    if (a && b) {
        product.a = inlayi_line_of_panel(update, 0, a, product.transpose_a == INLAY_NO_TRANSPOSE);
        product.b = inlayi_line_of_panel(update, 1, b, product.transpose_b != INLAY_NO_TRANSPOSE);
    }
    return product;
}

#endif
