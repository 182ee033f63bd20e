// The constructors and queries of <inlay/datatype.h>, except the indexed constructor.
#ifndef INLAYI_TYPE_DATATYPE_H
#define INLAYI_TYPE_DATATYPE_H

#include "layout.h"
#include "type.h"

typedef struct inlayi_datatype {
    inlay_type element;
    int64_t elements, lower_bound, extent;
    int64_t references;     // 0 for a basic datatype, which is a constant
    int64_t disjoint_items; // up to this many items are known not to overlap
    inlayi_layout layout;   // of one item; the datatype retains its table
} inlayi_datatype;

// clang-format off
#define INLAYI_BASIC(element, size) \
    {element, 1, 0, size, 0, INT64_MAX, {0, size, size, 0, size, 0, {{0, 0, 0, NULL}}}}
// clang-format on

INLAY_API inlay_datatype inlay_datatype_basic(inlay_type element) {
    static const inlayi_datatype basics[] = {
        INLAYI_BASIC(INLAY_BYTE, 1),           INLAYI_BASIC(INLAY_INT32, 4),
        INLAYI_BASIC(INLAY_INT64, 8),          INLAYI_BASIC(INLAY_FLOAT, 4),
        INLAYI_BASIC(INLAY_DOUBLE, 8),         INLAYI_BASIC(INLAY_COMPLEX_FLOAT, 8),
        INLAYI_BASIC(INLAY_COMPLEX_DOUBLE, 16)};
    inlay_datatype type = {NULL};
    if (inlay_type_size(element) > 0)
        type.internal = (inlayi_datatype *)&basics[element - INLAY_BYTE];
    return type;
}

static inline bool inlayi_datatype_is_counted(inlay_datatype type) {
    return type.internal && __atomic_load_n(&type.internal->references, __ATOMIC_RELAXED) > 0;
}

// Keeps the datatype alive beyond the current call. inlay_datatype_destroy releases the reference.
static inline inlay_datatype inlayi_datatype_retain(inlay_datatype type) {
    if (inlayi_datatype_is_counted(type))
        __atomic_add_fetch(&type.internal->references, 1, __ATOMIC_RELAXED);
    return type;
}

INLAY_API void inlay_datatype_destroy(inlay_datatype type) {
    if (!inlayi_datatype_is_counted(type) ||
        __atomic_sub_fetch(&type.internal->references, 1, __ATOMIC_ACQ_REL) > 0)
        return;
    inlayi_table_release(inlayi_layout_table(&type.internal->layout), INLAYI_TABLE_USER);
    free(type.internal);
}

// A datatype under construction. It starts as a copy of its base datatype.
typedef struct inlayi_type_builder {
    const char *constructor;
    inlayi_datatype type;
    bool fits;
} inlayi_type_builder;

static inline inlay_status inlayi_type_builder_begin(inlayi_type_builder *builder,
                                                     const char *constructor, inlay_datatype of,
                                                     const inlay_datatype *made) {
    memset(builder, 0, sizeof *builder);
    if (!of.internal || !made)
        return inlay_error(INLAY_INVALID, "%s datatype: %s", constructor,
                           made ? "`of` is none; start from inlay_datatype_basic"
                                : "`made` is NULL");
    builder->constructor = constructor;
    builder->fits = true;
    builder->type.element = of.internal->element;
    builder->type.lower_bound = of.internal->lower_bound;
    builder->type.extent = of.internal->extent;
    inlayi_layout_assign(&builder->type.layout, &of.internal->layout);
    return inlay_ok();
}

// Widens the bounds to cover the items at offsets from `first` to `last` extents.
static inline void inlayi_type_builder_cover(inlayi_type_builder *builder, int64_t first,
                                             int64_t last) {
    inlayi_datatype *type = &builder->type;
    int64_t a = inlayi_bounded_product(first, type->extent, &builder->fits);
    int64_t b = inlayi_bounded_product(last, type->extent, &builder->fits);
    type->lower_bound = inlayi_bounded(type->lower_bound + inlayi_min(a, b), &builder->fits);
    type->extent = inlayi_bounded(type->extent + inlayi_magnitude(b - a), &builder->fits);
}

static inline inlay_status inlayi_type_builder_finish(const inlayi_type_builder *builder,
                                                      inlay_datatype *made) {
    if (!builder->fits)
        return inlay_error(INLAY_INVALID,
                           "%s datatype: its size or an offset overflows the limit of 2^60 bytes",
                           builder->constructor);
    if (builder->type.layout.depth > INLAY_DATATYPE_MAX_LOOPS)
        return inlay_error(INLAY_UNSUPPORTED,
                           "%s datatype: it nests more than %d loops; list its blocks in one "
                           "indexed datatype",
                           builder->constructor, INLAY_DATATYPE_MAX_LOOPS);
    inlayi_datatype *type = INLAYI_NEW(inlayi_datatype, 1);
    if (!type)
        return inlayi_no_memory("a datatype");
    *type = builder->type;
    type->elements = type->layout.size / inlayi_max(inlay_type_size(type->element), 1);
    type->references = 1;
    inlayi_table_retain(inlayi_layout_table(&type->layout), INLAYI_TABLE_USER);
    made->internal = type;
    return inlay_ok();
}

INLAY_API inlay_status inlay_datatype_contiguous(int64_t items, inlay_datatype of,
                                                 inlay_datatype *made) {
    inlayi_may_write(made);
    inlayi_type_builder builder;
    INLAY_TRY(inlayi_type_builder_begin(&builder, "contiguous", of, made));
    if (items < 0)
        return inlay_error(INLAY_INVALID, "contiguous datatype: `items` is %" PRId64, items);
    inlayi_layout_repeat(&builder.type.layout, items, builder.type.extent, NULL, &builder.fits);
    if (items > 0)
        inlayi_type_builder_cover(&builder, 0, items - 1);
    else
        builder.type.lower_bound = builder.type.extent = 0;
    return inlayi_type_builder_finish(&builder, made);
}

INLAY_API inlay_status inlay_datatype_strided(int64_t stride, int64_t block_length,
                                              inlay_datatype of, inlay_datatype *made) {
    inlayi_may_write(made);
    inlayi_type_builder builder;
    INLAY_TRY(inlayi_type_builder_begin(&builder, "strided", of, made));
    if (block_length < 0)
        return inlay_error(INLAY_INVALID, "strided datatype: `block_length` is %" PRId64,
                           block_length);
    inlayi_layout_repeat(&builder.type.layout, block_length, builder.type.extent, NULL,
                         &builder.fits);
    builder.type.extent = inlayi_bounded_product(stride, builder.type.extent, &builder.fits);
    return inlayi_type_builder_finish(&builder, made);
}

INLAY_API inlay_status inlay_datatype_subarray(int dimensions, const int64_t *sizes,
                                               const int64_t *lengths, const int64_t *starts,
                                               inlay_datatype of, inlay_datatype *made) {
    inlayi_may_write(made);
    inlayi_type_builder builder;
    INLAY_TRY(inlayi_type_builder_begin(&builder, "sub-array", of, made));
    if (dimensions < 1 || !sizes || !lengths || !starts)
        return inlay_error(INLAY_INVALID, "sub-array datatype: it needs a dimension or more, and "
                                          "`sizes`, `lengths` and `starts`");
    inlayi_datatype *type = &builder.type;
    for (int d = 0; d < dimensions; d++) {
        if (starts[d] < 0 || lengths[d] < 0 || lengths[d] > sizes[d] ||
            starts[d] > sizes[d] - lengths[d])
            return inlay_error(INLAY_INVALID,
                               "sub-array datatype: in dimension %d, a length of %" PRId64
                               " from %" PRId64 " is not inside a size of %" PRId64,
                               d, lengths[d], starts[d], sizes[d]);
        inlayi_layout_repeat(&type->layout, lengths[d], type->extent, NULL, &builder.fits);
        int64_t start = inlayi_bounded_product(starts[d], type->extent, &builder.fits);
        inlayi_layout_shift(&type->layout, start, &builder.fits);
        type->extent = inlayi_bounded_product(sizes[d], type->extent, &builder.fits);
    }
    type->lower_bound = 0;
    return inlayi_type_builder_finish(&builder, made);
}

INLAY_API inlay_status inlay_datatype_resized(int64_t lower_bound, int64_t extent,
                                              inlay_datatype of, inlay_datatype *made) {
    inlayi_may_write(made);
    inlayi_type_builder builder;
    INLAY_TRY(inlayi_type_builder_begin(&builder, "resized", of, made));
    builder.type.lower_bound = inlayi_bounded(lower_bound, &builder.fits);
    builder.type.extent = inlayi_bounded(extent, &builder.fits);
    return inlayi_type_builder_finish(&builder, made);
}

INLAY_API inlay_datatype_info inlay_datatype_query(inlay_datatype type) {
    inlay_datatype_info info = INLAYI_ZERO;
    const inlayi_datatype *record = type.internal;
    if (record) {
        info.element = record->element;
        info.elements = record->elements;
        info.size = record->layout.size;
        info.lower_bound = record->lower_bound;
        info.extent = record->extent;
        info.true_lower_bound = record->layout.low;
        info.true_extent = record->layout.high - record->layout.low;
    }
    return info;
}

// False on overflow. The layout is valid while the datatype is.
static inline bool inlayi_layout_of_items(inlayi_layout *layout, inlay_datatype type,
                                          int64_t items) {
    bool fits = true;
    inlayi_layout_assign(layout, &type.internal->layout);
    inlayi_layout_repeat(layout, items, type.internal->extent, NULL, &fits);
    return fits;
}

INLAY_API inlay_status inlay_datatype_span(inlay_datatype type, int64_t items, inlay_span *span) {
    inlayi_may_write(span);
    inlayi_layout layout;
    if (!type.internal || !span)
        return inlay_error(INLAY_INVALID, "span: the %s",
                           span ? "datatype is none" : "result is NULL");
    if (items < 0)
        return inlay_error(INLAY_INVALID, "span: `items` is %" PRId64, items);
    if (!inlayi_layout_of_items(&layout, type, items))
        return inlay_error(INLAY_INVALID,
                           "span: the size of %" PRId64 " items overflows the limit of 2^60 bytes",
                           items);
    const inlay_span found = {layout.low, layout.high - layout.low, layout.depth == 0};
    *span = found;
    return inlay_ok();
}

#endif
