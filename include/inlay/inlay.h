// Include this header to use Inlay on one rank, without MPI. For several ranks, include
// inlay_mpi.h.
//
//     cc -I<folder above this one> app.c -pthread -ldl -lm
//
// docs/guide.md is a tour, and the headers in this folder are the reference. They share three
// conventions. A call that can fail returns an inlay_status. A field that is left zero in a
// descriptor takes its default. A handle is a small struct that is passed by value, and a zeroed
// one is called "none".
//
// linkage.h says how to compile the library only once, for a program of many files.
#ifndef INLAY_INLAY_H
#define INLAY_INLAY_H

#include "backend.h"
#include "compiler.h"
#include "context.h"
#include "data.h"
#include "datatype.h"
#include "device.h"
#include "file.h"
#include "gemm.h"
#include "kernel.h"
#include "level3.h"
#include "matrix.h"
#include "message.h"
#include "module.h"
#include "options.h"
#include "statistics.h"
#include "status.h"
#include "task.h"
#include "type.h"
#include "version.h"

// What INLAY_KERNEL expands to.
#include "../../runtime/kernel/expand.h"

#ifndef INLAYI_DECLARE_ONLY
#include "../../runtime/blas/gemm.h"
#include "../../runtime/blas/gemm_plan_api.h"
#include "../../runtime/blas/redistribute.h"
#include "../../runtime/context/open.h"
#include "../../runtime/copy/typed_copy.h"
#include "../../runtime/file/api.h"
#include "../../runtime/level3/api.h"
#include "../../runtime/matrix/api.h"
#include "../../runtime/task/compute.h"
#include "../../runtime/task/queries.h"
#include "../../runtime/task/register.h"
#include "../../runtime/task/submit.h"
#endif

#endif
