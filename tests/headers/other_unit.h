// Calls that other_unit.cc makes with its own copy of Inlay, compiled as C++.
#ifndef INLAY_TESTS_HEADERS_OTHER_UNIT_H
#define INLAY_TESTS_HEADERS_OTHER_UNIT_H

#include <inlay/inlay.h>

#ifdef __cplusplus
extern "C" {
#endif

INLAY_KERNEL(add_indices, (INLAY_FOR(i, n), INLAY_SUM(int64_t, total)), { *total = i; });

const inlay_kernel *other_kernel(void);
inlay_status other_open(const inlay_options *options, inlay_context **context);
inlay_status other_close(inlay_context *context);
inlay_status other_submit(inlay_context *context, const inlay_task_desc *desc);
inlay_status other_gemm(inlay_context *context, const inlay_gemm_desc *desc);

#ifdef __cplusplus
}
#endif

#endif
