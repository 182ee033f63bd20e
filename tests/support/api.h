// The public API as declarations only. The runtime takes seconds to compile, so tests of it include
// this and link one of library.c and library_no_mpi.c, where it is compiled once.
#ifndef INLAY_TESTS_SUPPORT_API_H
#define INLAY_TESTS_SUPPORT_API_H

#include <inlay/status.h>

#undef INLAY_API
#define INLAY_API extern
#include <inlay/type.h>

// These headers define their functions in place.
#undef INLAY_API
#define INLAY_API static inline
#include <inlay/device.h>
#include <inlay/module.h>

#undef INLAY_API
#define INLAY_API extern
#include <inlay/backend.h>
#include <inlay/context.h>
#include <inlay/data.h>
#include <inlay/datatype.h>
#include <inlay/exchange.h>
#include <inlay/file.h>
#include <inlay/gemm.h>
#include <inlay/global.h>
#include <inlay/halo.h>
#include <inlay/kernel.h>
#include <inlay/matrix.h>
#include <inlay/message.h>
#include <inlay/options.h>
#include <inlay/statistics.h>
#include <inlay/task.h>

#endif
