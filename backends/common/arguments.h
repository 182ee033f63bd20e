// The checks of arguments that are the same on every device.
#ifndef INLAYI_COMMON_ARGUMENTS_H
#define INLAYI_COMMON_ARGUMENTS_H

#include <inlay/device.h>

#include "../../runtime/type/rectangle.h"

static inline bool inlayi_is_cpu(const inlay_device *device) {
    return strcmp(device->info.backend, "cpu") == 0;
}

// The `call` of a device that need not be made current.
static inline inlay_status inlayi_plain_call(inlay_device *device, inlay_status (*function)(void *),
                                             void *argument) {
    (void)device;
    return function(argument);
}

static inline inlay_status inlayi_allocation_check(inlay_memory kind, int64_t bytes) {
    if (kind != INLAY_MEMORY_DEVICE && kind != INLAY_MEMORY_PINNED && kind != INLAY_MEMORY_MANAGED)
        return inlay_error(INLAY_INVALID,
                           "cannot allocate memory of kind %d: ask for device, pinned or managed",
                           (int)kind);
    if (bytes < 0)
        return inlay_error(INLAY_INVALID, "cannot allocate a negative size, %" PRId64 " bytes",
                           bytes);
    return inlay_ok();
}

static inline inlay_status inlayi_copy_side_check(const inlay_copy_desc *copy, const char *side,
                                                  const void *address, int64_t pitch) {
    int64_t span = 0;
    if (!address)
        return inlay_error(INLAY_INVALID, "copy: `%s` is NULL", side);
    if (copy->count > 1 && pitch < copy->bytes)
        return inlay_error(INLAY_INVALID,
                           "copy: %s_pitch is %" PRId64 ", less than a run of %" PRId64 " bytes",
                           side, pitch, copy->bytes);
    if (copy->count > 1 && !inlayi_span(INLAY_BYTE, copy->bytes, copy->count, pitch, &span))
        return inlay_error(INLAY_INVALID,
                           "copy: %" PRId64 " runs with a %s_pitch of %" PRId64 " overflow 64 bits",
                           copy->count, side, pitch);
    return inlay_ok();
}

// Both sides must have been checked. A copy onto itself changes nothing, and is not an overlap.
static inline bool inlayi_copy_overlaps(const inlay_copy_desc *copy) {
    const inlayi_rectangle to =
        inlayi_rectangle_of(copy->to, INLAY_BYTE, copy->bytes, copy->count, copy->to_pitch);
    const inlayi_rectangle from =
        inlayi_rectangle_of(copy->from, INLAY_BYTE, copy->bytes, copy->count, copy->from_pitch);
    return (to.start != from.start || to.pitch != from.pitch) &&
           inlayi_rectangles_overlap(&to, &from);
}

// An empty copy passes whatever its addresses and pitches are.
static inline inlay_status inlayi_copy_check(const inlay_copy_desc *copy) {
    if (!copy)
        return inlay_error(INLAY_INVALID, "copy: the descriptor is NULL");
    if (copy->bytes < 0 || copy->count < 0)
        return inlay_error(INLAY_INVALID,
                           "copy: negative size (bytes = %" PRId64 ", count = %" PRId64 ")",
                           copy->bytes, copy->count);
    if (copy->bytes == 0 || copy->count == 0)
        return inlay_ok();
    INLAY_TRY(inlayi_copy_side_check(copy, "to", copy->to, copy->to_pitch));
    INLAY_TRY(inlayi_copy_side_check(copy, "from", copy->from, copy->from_pitch));
    if (inlayi_copy_overlaps(copy))
        return inlay_error(INLAY_INVALID,
                           "copy: `to` overlaps `from`; inlay_copy_typed allows that");
    return inlay_ok();
}

// For a copy that has been checked, and whose sides the host can reach.
static inline void inlayi_copy_on_host(const inlay_copy_desc *copy) {
    for (int64_t i = 0; copy->bytes > 0 && i < copy->count; i++)
        memmove((char *)copy->to + i * copy->to_pitch,
                (const char *)copy->from + i * copy->from_pitch, (size_t)copy->bytes);
}

static inline inlay_status inlayi_gemm_type_check(inlay_type type) {
    if (!inlay_type_letter(type))
        return inlay_error(INLAY_INVALID,
                           "gemm: the type is %s; use float, double or their complex forms",
                           inlay_type_name(type));
    return inlay_ok();
}

// `rows` and `columns` are those of op(X).
static inline inlay_status inlayi_operand_check(inlay_type type, char name,
                                                inlay_transpose transpose, int64_t rows,
                                                int64_t columns, int64_t ld) {
    int64_t stored_rows = transpose == INLAY_NO_TRANSPOSE ? rows : columns;
    int64_t stored_columns = transpose == INLAY_NO_TRANSPOSE ? columns : rows;
    int64_t span = 0;
    if ((unsigned)transpose > INLAY_CONJUGATE_TRANSPOSE)
        return inlay_error(INLAY_INVALID, "gemm: transpose_%c is %d, not an inlay_transpose", name,
                           (int)transpose);
    if (ld < stored_rows)
        return inlay_error(INLAY_INVALID,
                           "gemm: ld%c is %" PRId64 ", less than the array's %" PRId64 " rows",
                           name, ld, stored_rows);
    if (!inlayi_multiply(ld, inlay_type_size(type), &span) ||
        !inlayi_span(type, stored_rows, stored_columns, ld, &span))
        return inlay_error(INLAY_INVALID,
                           "gemm: %" PRId64 " columns with ld%c = %" PRId64 " overflow 64 bits",
                           stored_columns, name, ld);
    return inlay_ok();
}

// Whether a product only scales C, and so must not read A or B.
static inline bool inlayi_product_only_scales(const inlay_product *product) {
    return product->k == 0 || inlayi_scalar_is_zero(product->alpha);
}

// `rows` and `columns` are those of op(X). Neither X nor C is empty.
static inline bool inlayi_c_overlaps(const inlay_product *p, const void *array,
                                     inlay_transpose transpose, int64_t rows, int64_t columns,
                                     int64_t ld) {
    const bool plain = transpose == INLAY_NO_TRANSPOSE;
    const inlayi_rectangle c = inlayi_rectangle_of(p->c, p->type, p->m, p->n, p->ldc);
    const inlayi_rectangle x =
        inlayi_rectangle_of(array, p->type, plain ? rows : columns, plain ? columns : rows, ld);
    return inlayi_rectangles_overlap(&x, &c);
}

// An array that is never touched may be NULL, and one with no rows may have an ld of 0.
static inline inlay_status inlayi_product_check(const inlay_product *product) {
    if (!product)
        return inlay_error(INLAY_INVALID, "gemm: the product is NULL");
    inlay_type type = product->type;
    int64_t m = product->m, n = product->n, k = product->k;
    INLAY_TRY(inlayi_gemm_type_check(type));
    if (m < 0 || n < 0 || k < 0)
        return inlay_error(
            INLAY_INVALID,
            "gemm: negative size (m = %" PRId64 ", n = %" PRId64 ", k = %" PRId64 ")", m, n, k);
    bool real_alpha = inlayi_is_zero(product->alpha.imaginary);
    if (!inlay_type_is_complex(type) && !(real_alpha && inlayi_is_zero(product->beta.imaginary)))
        return inlay_error(INLAY_INVALID, "gemm: %s has an imaginary part, but the type is %s",
                           real_alpha ? "beta" : "alpha", inlay_type_name(type));
    INLAY_TRY(inlayi_operand_check(type, 'a', product->transpose_a, m, k, product->lda));
    INLAY_TRY(inlayi_operand_check(type, 'b', product->transpose_b, k, n, product->ldb));
    INLAY_TRY(inlayi_operand_check(type, 'c', INLAY_NO_TRANSPOSE, m, n, product->ldc));
    if (m == 0 || n == 0)
        return inlay_ok();
    if (!product->c)
        return inlay_error(INLAY_INVALID, "gemm: `c` is NULL");
    if (inlayi_product_only_scales(product))
        return inlay_ok();
    if (!product->a || !product->b)
        return inlay_error(INLAY_INVALID, "gemm: `%c` is NULL", product->a ? 'b' : 'a');
    bool on_a = inlayi_c_overlaps(product, product->a, product->transpose_a, m, k, product->lda);
    if (on_a || inlayi_c_overlaps(product, product->b, product->transpose_b, k, n, product->ldb))
        return inlay_error(INLAY_INVALID, "gemm: `c` overlaps `%c`", on_a ? 'a' : 'b');
    return inlay_ok();
}

// The reason why a GPU's kernels cannot use this kind of memory, or NULL.
static inline const char *inlayi_memory_fault(inlay_memory kind) {
    if (kind == INLAY_MEMORY_OTHER_DEVICE)
        return "is in another GPU's memory; copy it to this one";
    return kind == INLAY_MEMORY_HOST
               ? "is not memory that the GPU can use; get it from inlay_allocate"
               : NULL;
}

// A driver that has lost a device may no longer recognise its memory, so check for a loss before
// reporting a bad address.
static inline inlay_status inlayi_loss_check(inlay_device *device) {
    int64_t bytes = 0;
    inlay_status status = inlay_available_memory(device, &bytes);
    return status.code == INLAY_DEVICE_LOST ? status : inlay_ok();
}

// Gives a failure another code, unless the device is lost.
static inline inlay_status inlayi_fail_as(inlay_code code, inlay_status status) {
    if (status.code != INLAY_OK && status.code != INLAY_DEVICE_LOST)
        status.code = code;
    return status;
}

// For the status of an operation that follows a write. Other codes would tell the caller that
// nothing has changed.
static inline inlay_status inlayi_after_writing(inlay_status status) {
    return inlayi_fail_as(INLAY_FAILED, status);
}

// The `check_product` of a device that may not know its own memory.
static inline inlay_status inlayi_any_product_check(inlay_device *device,
                                                    const inlay_product *product) {
    (void)device;
    return inlayi_product_check(product);
}

// The `check_product` of a GPU. It checks the addresses too, since a bad one would crash the
// device.
static inline inlay_status inlayi_gpu_product_check(inlay_device *device,
                                                    const inlay_product *product) {
    INLAY_TRY(inlayi_product_check(product));
    if (product->m == 0 || product->n == 0)
        return inlay_ok();
    const void *arrays[] = {product->a, product->b, product->c};
    for (int i = inlayi_product_only_scales(product) ? 2 : 0; i < INLAYI_LENGTH(arrays); i++) {
        const char *fault = inlayi_memory_fault(inlay_locate(device, arrays[i]));
        if (fault) {
            INLAY_TRY(inlayi_loss_check(device));
            return inlay_error(INLAY_INVALID, "gemm: `%c` %s", 'a' + i, fault);
        }
    }
    return inlay_ok();
}

enum { INLAYI_MAX_LAUNCH_ARGUMENTS = 256 };

// The limits of one launch.
typedef struct inlayi_launch_limits {
    int64_t groups[3];
    int items[3], items_in_all; // of a group
    int64_t extent;             // groups times items, along any one dimension
} inlayi_launch_limits;

static inline inlay_status inlayi_grid_check(const inlay_grid *grid,
                                             const inlayi_launch_limits *limits) {
    for (int d = 0; d < 3; d++)
        if (grid->groups[d] < 1 || grid->items[d] < 1)
            return inlay_error(INLAY_INVALID,
                               "launch: dimension %d has %" PRId64
                               " groups of %d items; both must be at least 1",
                               d, grid->groups[d], grid->items[d]);
    int64_t items = 1;
    for (int d = 0; d < 3; d++) {
        int64_t most = inlayi_min(limits->groups[d], limits->extent / grid->items[d]);
        if (grid->items[d] > limits->items[d])
            return inlay_error(INLAY_UNSUPPORTED,
                               "launch: %d items along dimension %d are past the limit of %d",
                               grid->items[d], d, limits->items[d]);
        if (grid->groups[d] > most)
            return inlay_error(INLAY_UNSUPPORTED,
                               "launch: %" PRId64 " groups along dimension %d are past the limit "
                               "of %" PRId64 "; split the launch",
                               grid->groups[d], d, most);
        items *= grid->items[d];
    }
    if (items > limits->items_in_all)
        return inlay_error(INLAY_UNSUPPORTED,
                           "launch: %" PRId64 " items in a group are past the limit of %d", items,
                           limits->items_in_all);
    return inlay_ok();
}

static inline inlay_status inlayi_launch_check(const inlay_grid *grid,
                                               const inlay_argument *arguments, int count,
                                               const inlayi_launch_limits *limits) {
    if (!grid)
        return inlay_error(INLAY_INVALID, "launch: the grid is NULL");
    if (count < 0 || (count > 0 && !arguments))
        return inlay_error(INLAY_INVALID, "launch: argument_count is %d%s", count,
                           count < 0 ? "" : ", but `arguments` is NULL");
    if (count > INLAYI_MAX_LAUNCH_ARGUMENTS)
        return inlay_error(INLAY_UNSUPPORTED,
                           "launch: %d arguments are past the limit of %d; pass a struct", count,
                           INLAYI_MAX_LAUNCH_ARGUMENTS);
    for (int i = 0; i < count; i++)
        if (!arguments[i].value || arguments[i].bytes == 0)
            return inlay_error(INLAY_INVALID,
                               "launch: argument %d has no %s; for a buffer, point to its pointer",
                               i, arguments[i].value ? "size" : "value");
    return inlayi_grid_check(grid, limits);
}

#endif
