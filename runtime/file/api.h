// The calls of <inlay/file.h>. Each begins with a collective wait, which detects ranks whose
// arguments differ and leaves the transport idle.
#ifndef INLAYI_FILE_API_H
#define INLAYI_FILE_API_H

#include <inlay/file.h>

#include "../context/wait.h"
#include "../copy/host_copy.h"
#include "../matrix/overlap.h"
#include "../os/fp_mode.h"
#include "held_pipes.h"
#include "matrix_file.h"

// `whole` tells whether the call uses the matrix's layout and array, or only its type.
static inline inlay_status inlayi_check_file_call(inlay_context *context, const char *path,
                                                  const inlay_matrix *matrix, bool whole) {
    const inlayi_transport *transport = &context->transport;
    if (!path || !matrix)
        return inlayi_null_argument(path ? "matrix" : "path");
    inlayi_record_hashed(context, inlayi_hash_text(path), ", path %s", path, 0, 0);
    inlayi_record_type(context, "type", matrix->type);
    if (!whole)
        return inlay_ok();
    INLAY_TRY(inlayi_matrix_check(matrix, "the matrix", transport->rank, transport->size));
    inlayi_record_layout(context, "matrix", matrix);
    return inlay_ok();
}

// After success the caller calls inlayi_end_file_call. Until then the floating-point mode is the
// default, since numbers may underflow, and must read back as they were written.
static inline inlay_status inlayi_begin_file_call(inlay_context *context, const char *call,
                                                  const char *path, const inlay_matrix *matrix,
                                                  bool whole, inlayi_traps *traps) {
    INLAY_TRY(inlayi_enter_collective(context, call));
    inlay_status checked = inlayi_check_file_call(context, path, matrix, whole);
    inlay_status met = inlayi_collective_wait(context, checked);
    if (met.code != INLAY_OK || checked.code != INLAY_OK) {
        inlayi_leave(context);
        return met.code != INLAY_OK ? met : checked;
    }
    *traps = inlayi_suspend_traps();
    inlayi_set_default_fp_mode();
    return met;
}

static inline inlay_status inlayi_end_file_call(inlay_context *context, const inlayi_traps *traps,
                                                inlay_status status) {
    inlayi_resume_traps(traps);
    inlayi_leave(context);
    return status;
}

static inline inlay_status inlayi_take_shape(const inlayi_transport *transport,
                                             const inlayi_input *input, inlay_matrix *matrix) {
    const inlayi_dense_layout *layout = &input->header.layout;
    inlay_type type = matrix->type;
    INLAY_TRY(inlayi_input_can_be_dense(input));
    INLAY_TRY(inlayi_inputs_type(input, 1, &type));
    INLAY_TRY(inlayi_input_fits_memory(transport, input, type));
    if (!matrix->type)
        INLAY_TRY(inlayi_input_fits_double(transport, *input));
    matrix->type = type;
    matrix->rows = layout->rows;
    matrix->columns = layout->columns;
    return inlay_ok();
}

// Keeps an unconsumed pipe for a later call, even if `status` is a failure.
static inline inlay_status inlayi_keep_input(inlay_context *context, inlayi_input *input,
                                             inlay_status status) {
    const inlay_status held = inlayi_input_hold(context, input);
    return status.code != INLAY_OK ? status : held;
}

INLAY_API inlay_status inlay_read_shape(inlay_context *context, const char *path,
                                        inlay_matrix *matrix) {
    inlayi_traps traps = INLAYI_ZERO;
    inlayi_input input = INLAYI_ZERO;
    INLAY_TRY(inlayi_begin_file_call(context, __func__, path, matrix, false, &traps));
    inlay_status status = inlayi_input_take(context, path, &input);
    if (status.code == INLAY_OK)
        status = inlayi_keep_input(context, &input,
                                   inlayi_take_shape(&context->transport, &input, matrix));
    inlayi_input_close(&input);
    return inlayi_end_file_call(context, &traps, status);
}

// A matrix whose array the host can use.
typedef struct inlayi_host_matrix {
    inlay_matrix matrix;
    inlay_device *gpu; // that has the program's array, or NULL if this is that array
    inlayi_host_copy copy;
} inlayi_host_matrix;

// Local. The copy is in the CPU's pool, since pinning it would take longer than its one transfer.
static inline inlay_status inlayi_host_matrix_open(const inlay_context *context,
                                                   const inlay_matrix *matrix,
                                                   inlayi_host_matrix *host) {
    const int rank = context->transport.rank;
    host->matrix = *matrix;
    host->gpu =
        inlayi_has_share(matrix, rank) ? inlayi_device_holding(context, matrix->local) : NULL;
    return host->gpu ? inlayi_host_copy_open(context->machine.devices[INLAYI_CPU], &host->matrix,
                                             rank, &host->copy)
                     : inlay_ok();
}

static inline inlay_status inlayi_host_matrix_move(const inlayi_host_matrix *host, bool uploads) {
    inlay_stream stream = INLAYI_ZERO;
    if (!host->gpu)
        return inlay_ok();
    INLAY_TRY(inlay_stream_create(host->gpu, &stream));
    return inlayi_host_copy_move(&host->copy, uploads, NULL, stream);
}

static inline void inlayi_host_matrix_close(const inlay_context *context,
                                            inlayi_host_matrix *host) {
    inlayi_host_copy_close(&host->copy);
    if (host->gpu)
        inlayi_staging_free_unused(context->machine.devices[INLAYI_CPU]);
}

static inline inlay_status inlayi_read_through(inlay_context *context, inlayi_input *input,
                                               const inlay_matrix *matrix,
                                               inlayi_host_matrix *host) {
    const inlayi_transport *transport = &context->transport;
    inlayi_dense_layout layout = input->header.layout;
    inlay_status status = inlayi_input_matches(transport, input->file.name, matrix, &layout);
    if (status.code == INLAY_OK)
        status = inlayi_host_matrix_open(context, matrix, host);
    status = inlayi_agree(transport, status);
    if (status.code != INLAY_OK)
        return inlayi_keep_input(context, input, status);
    INLAY_TRY(inlayi_input_read(transport, input, &host->matrix));
    return inlayi_agree(transport, inlayi_host_matrix_move(host, true));
}

INLAY_API inlay_status inlay_read_matrix(inlay_context *context, const char *path,
                                         const inlay_matrix *matrix) {
    inlayi_traps traps = INLAYI_ZERO;
    inlayi_input input = INLAYI_ZERO;
    inlayi_host_matrix host = INLAYI_ZERO;
    INLAY_TRY(inlayi_begin_file_call(context, __func__, path, matrix, true, &traps));
    inlay_status status = inlayi_input_take(context, path, &input);
    if (status.code == INLAY_OK)
        status = inlayi_read_through(context, &input, matrix, &host);
    inlayi_host_matrix_close(context, &host);
    inlayi_input_close(&input);
    return inlayi_end_file_call(context, &traps, status);
}

static inline inlay_status inlayi_write_through(inlay_context *context, const char *path,
                                                const inlay_matrix *matrix,
                                                inlayi_host_matrix *host) {
    const inlayi_transport *transport = &context->transport;
    const inlayi_npy_form as_in_memory = {2, !inlayi_is_row_major(matrix)};
    inlayi_output output = INLAYI_ZERO;
    INLAY_TRY(inlayi_agree(transport, inlayi_host_matrix_open(context, matrix, host)));
    INLAY_TRY(inlayi_agree(transport, inlayi_host_matrix_move(host, false)));
    return inlayi_write(transport, path, &host->matrix, as_in_memory, &output);
}

INLAY_API inlay_status inlay_write_matrix(inlay_context *context, const char *path,
                                          const inlay_matrix *matrix) {
    inlayi_traps traps = INLAYI_ZERO;
    inlayi_host_matrix host = INLAYI_ZERO;
    INLAY_TRY(inlayi_begin_file_call(context, __func__, path, matrix, true, &traps));
    const inlay_status status = inlayi_write_through(context, path, matrix, &host);
    inlayi_host_matrix_close(context, &host);
    return inlayi_end_file_call(context, &traps, status);
}

#endif
