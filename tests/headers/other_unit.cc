#include "tests/headers/other_unit.h"

inlay_status other_open(const inlay_options *options, inlay_context **context) {
    return inlay_open(options, context);
}

inlay_status other_close(inlay_context *context) {
    return inlay_close(context);
}

inlay_status other_submit(inlay_context *context, const inlay_task_desc *desc) {
    return inlay_submit(context, desc, nullptr);
}

inlay_status other_gemm(inlay_context *context, const inlay_gemm_desc *desc) {
    return inlay_gemm(context, desc);
}

const inlay_kernel *other_kernel() {
    return &add_indices;
}
