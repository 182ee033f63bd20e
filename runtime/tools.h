// All that the `inlay` program and the drop-in may use beyond the public API. A test refuses any
// internal name in their code that this file does not have. None shows the inside of a context or a
// device. They define INLAY_LINKED, and INLAYI_WITH_MPI if there is one, and link library.c.
#ifndef INLAYI_TOOLS_H
#define INLAYI_TOOLS_H

#ifdef INLAYI_WITH_MPI
#include <inlay/inlay_mpi.h>

#include "comm/mpi_transport.h"
#else
#include <inlay/inlay.h>
#endif

// These need no context, and come from the headers below, which document them.
//
// Collectives, for before there is a context:
//     inlayi_transport, inlayi_one_rank, inlayi_mpi_open, inlayi_agree, inlayi_agree_verbatim,
//     inlayi_broadcast, inlayi_node_gather, inlayi_reduce, INLAYI_MIN_INT64, INLAYI_MAX_INT64,
//     INLAYI_SUM_INT64, INLAYI_MPI, inlayi_mpi_is_running
// Numbers and text, which the tools must treat just as the library does:
//     inlayi_scalar_in, inlayi_scalar_is_zero, inlayi_scalar_is_one, inlayi_scalar_is_finite,
//     inlayi_element_at, inlayi_set_element, inlayi_parse_count, inlayi_parse_size, inlayi_bytes,
//     inlayi_utf8_length, inlayi_hash, INLAYI_EXACT_LIMIT
// The system:
//     inlayi_launch, inlayi_find_launch, inlayi_unbound_cores, inlayi_now, inlayi_path_follow,
//     inlayi_path_descriptor, INLAYI_MAX_PATH, inlayi_library_path
// The program's inputs, whose headers it reads to choose a type and a grid:
//     inlayi_input, inlayi_input_open_next, inlayi_inputs_type, inlayi_input_holds_integers,
//     inlayi_input_treat_large, INLAYI_SATURATE_LARGE, inlayi_layout_check,
//     inlayi_input_fits_memory, inlayi_input_workspace, inlayi_input_read, inlayi_input_close
// The program's output, which it checks before the product and abandons on a signal:
//     inlayi_output, inlayi_npy_form, inlayi_can_write, inlayi_write, inlayi_output_abandon,
//     INLAYI_FILE_WORKSPACE
// The drop-in's calls, and the choice of their path:
//     INLAYI_PBLAS_ROUTINES, INLAYI_PBLAS_##SIGNATURE, inlayi_level3_call, inlayi_level3_kind,
//     INLAYI_SYMM, INLAYI_HEMM, INLAYI_SYRK, INLAYI_HERK, INLAYI_SYR2K, INLAYI_HER2K, INLAYI_TRMM,
//     INLAYI_TRSM, INLAYI_GEADD, INLAYI_POTRF, inlayi_scalars, inlayi_gemm_is_small,
//     inlayi_level3_is_small, inlayi_level3_is_thin, inlayi_level3_is_local, inlayi_mpi_channel,
//     inlayi_mpi_channel_borrow, inlayi_mpi_channel_close
// The drop-in's operands, and its copies of them:
//     inlayi_submatrix, inlayi_overlaps, inlayi_mask, inlayi_operand_mask, inlayi_masked_rows,
//     inlayi_row_range, inlayi_host_copy, inlayi_host_copy_open, inlayi_host_copy_move,
//     inlayi_host_copy_close, inlayi_device_trim
#include "copy/host_copy.h"
#include "discovery/counts.h"
#include "file/matrix_file.h"
#include "matrix/overlap.h"
#include "node/cores.h"
#include "node/host_model.h"
#include "node/launcher.h"
#include "os/library.h"
#include "os/utf8.h"
#include "planner/level3_call.h"

#ifndef INLAYI_DECLARE_ONLY
#include "context/connection.h"
#ifdef INLAYI_WITH_MPI
#include "level3/direct.h"
#elif defined(INLAYI_ONE_RANK)
#include "sparse/api.h"
#endif
#else
// The rest is documented where it is defined.

// For benchmarks in modelled time.
INLAYI_TOOL_API void inlayi_set_host_model(inlay_context *context, const inlayi_host_model *model);

// For the drop-in, which opens backends without a context, and ends contexts without a collective.
INLAYI_TOOL_API inlay_status inlayi_options_resolve(const inlay_options *given,
                                                    inlay_options *options);
INLAYI_TOOL_API void inlayi_builtin_backends(inlay_backend backends[INLAYI_BUILTIN_BACKENDS]);
INLAYI_TOOL_API int inlayi_backend_of_runtime(const char *file);
INLAYI_TOOL_API inlay_status inlayi_backend_open(const inlay_backend *backend,
                                                 const inlay_options *options,
                                                 inlay_discovery *found);
INLAYI_TOOL_API inlay_status inlayi_backend_try(const inlay_backend *backend,
                                                const inlay_options *options);
INLAYI_TOOL_API inlay_status inlayi_open(const inlayi_transport *transport,
                                         const inlay_options *options, inlay_context **context);
INLAYI_TOOL_API void inlayi_dispose(inlay_context *context);

// One context that serves several sets of ranks in turn.
typedef struct inlayi_connection inlayi_connection;
INLAYI_TOOL_API inlay_status inlayi_connection_make(const inlayi_transport *transport,
                                                    inlayi_connection **made);
INLAYI_TOOL_API void inlayi_connection_close(inlayi_connection *connection);
INLAYI_TOOL_API bool inlayi_connection_is_traced(const inlayi_connection *connection);
INLAYI_TOOL_API inlay_status inlayi_reconnect(inlay_context *context, inlayi_connection *connection,
                                              bool unchanged);
INLAYI_TOOL_API void inlayi_disconnect(inlay_context *context, inlayi_connection *connection);
INLAYI_TOOL_API inlay_status inlayi_gemm_as_tasks(inlay_context *context,
                                                  const inlay_gemm_desc *given,
                                                  const inlayi_scalars *own);
INLAYI_TOOL_API inlay_status inlayi_level3_as_tasks(inlay_context *context,
                                                    const inlayi_level3_call *call, int64_t *minor);

#ifdef INLAYI_WITH_MPI
// inlay_read_sparse on an open file, and inlay_write_sparse with an output that a signal handler
// can abandon.
INLAYI_TOOL_API inlay_status inlayi_input_read_sparse(inlay_context *context, inlayi_input *input,
                                                      const inlay_sparse_layout *layout,
                                                      inlay_sparse *matrix);
INLAYI_TOOL_API inlay_status inlayi_write_sparse(inlay_context *context, const char *path,
                                                 inlay_sparse matrix, inlayi_output *output);

// Small calls on the calling thread.
typedef struct inlayi_direct_gemm inlayi_direct_gemm;
INLAYI_TOOL_API inlay_status inlayi_level3_direct(inlayi_direct_gemm *gemm,
                                                  inlayi_mpi_channel *channel, int rank,
                                                  inlay_stream cpu, const inlayi_level3_call *call,
                                                  int64_t *minor);
INLAYI_TOOL_API inlayi_direct_gemm *inlayi_direct_create(void);
INLAYI_TOOL_API void inlayi_direct_destroy(inlayi_direct_gemm *gemm);
INLAYI_TOOL_API inlay_status inlayi_gemm_direct(inlayi_direct_gemm *gemm,
                                                inlayi_mpi_channel *channel, int rank,
                                                inlay_stream cpu, const inlay_gemm_desc *desc,
                                                const inlayi_scalars *own);
#endif
#endif

#endif
