// Recording the calls that every rank must make alike, in the hash of the program and in the call
// log.
#ifndef INLAYI_CONTEXT_RECORD_H
#define INLAYI_CONTEXT_RECORD_H

#include "../matrix/distribution.h"
#include "admit.h"

// Only `value` is compared. The rest is what an error shows: see inlayi_call_entry.
static inline void inlayi_record_hashed(inlay_context *context, uint64_t value, const char *format,
                                        const char *name, int64_t first, int64_t second) {
    const inlayi_call_log *log = &context->remote.calls;
    if (log->count == log->room && inlayi_call_log_has_page(log))
        inlayi_limit_lead(context);
    inlayi_remote_record(&context->remote, value, format, name, first, second);
}

// Counts one of the program's tasks, whether or not it runs on this rank.
static inline void inlayi_count_task(inlay_context *context, bool local) {
    context->submitted[local]++;
    inlayi_count_submission(&context->remote);
}

// A collective call, and then each of its global arguments. An error shows them as
// "called inlay_gemm, m 100, alpha 0.5", with up to 31 bytes of each name.
static inline void inlayi_record_call(inlay_context *context, const char *name) {
    inlayi_record_hashed(context, inlayi_hash_text(name), "called %s", name, 0, 0);
}

static inline void inlayi_record_integer(inlay_context *context, const char *name, int64_t value) {
    inlayi_record_hashed(context, (uint64_t)value, ", %s %d", name, value, 0);
}

static inline void inlayi_record_real(inlay_context *context, const char *name, double value) {
    uint64_t bits = inlayi_is_zero(value) ? 0 : inlayi_bits_of(value);
    inlayi_record_hashed(context, bits, ", %s %g", name, (int64_t)bits, 0);
}

static inline void inlayi_record_type(inlay_context *context, const char *name, inlay_type type) {
    inlayi_record_hashed(context, type, ", %s %t", name, type, 0);
}

static inline void inlayi_record_access(inlay_context *context, const char *format,
                                        const inlayi_user_datum *user, inlay_mode mode) {
    inlayi_record_hashed(context, user->sharing.identity + mode, format, user->datum.array.name,
                         mode, user->sharing.number);
}

// Records the parts of a matrix's layout that must be the same on every rank.
static inline void inlayi_record_layout(inlay_context *context, const char *name,
                                        const inlay_matrix *matrix) {
    inlayi_axis down = inlayi_row_axis(matrix), across = inlayi_column_axis(matrix);
    inlayi_record_hashed(
        context, inlayi_hash(inlayi_hash(0, (uint64_t)down.extent), (uint64_t)across.extent),
        ", %s %d x %d", name, down.extent, across.extent);
    inlayi_record_hashed(context,
                         inlayi_hash(inlayi_hash(0, (uint64_t)down.block), (uint64_t)across.block),
                         " in blocks of %d x %d", "", down.block, across.block);
    inlayi_record_hashed(context, inlayi_layout_signature(matrix),
                         " on a grid of %d x %d (with its first block, source, ranks and storage)",
                         "", inlayi_max(1, matrix->grid_rows), inlayi_max(1, matrix->grid_columns));
}

#endif
