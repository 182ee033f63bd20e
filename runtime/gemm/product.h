// The task that updates one patch of C, on any device.
#ifndef INLAYI_GEMM_PRODUCT_H
#define INLAYI_GEMM_PRODUCT_H

#include <inlay/task.h>

#include "plan.h"

typedef struct inlayi_product_arguments {
    inlay_product product; // without its arrays
    int64_t start[2];      // its first row in the panel of op(A), and column in that of op(B)
} inlayi_product_arguments;

static inline const void *inlayi_panel_part(const inlay_buffer *panel, inlay_type type,
                                            bool of_rows, int64_t start) {
    return (const char *)panel->address + start * (of_rows ? 1 : panel->ld) * inlay_type_size(type);
}

// The buffers are C, then A and B if it has any.
static inline inlay_status inlayi_product_body(const inlay_job *job) {
    const inlayi_product_arguments *arguments = (const inlayi_product_arguments *)job->arguments;
    inlay_product product = arguments->product;
    product.c = job->buffers[0].address;
    product.ldc = job->buffers[0].ld;
    product.lda = product.m;
    product.ldb = product.n;
    if (job->buffer_count > 1) {
        product.a = inlayi_panel_part(&job->buffers[1], product.type,
                                      product.transpose_a == INLAY_NO_TRANSPOSE,
                                      arguments->start[INLAYI_A]);
        product.lda = job->buffers[1].ld;
        product.b = inlayi_panel_part(&job->buffers[2], product.type,
                                      product.transpose_b != INLAY_NO_TRANSPOSE,
                                      arguments->start[INLAYI_B]);
        product.ldb = job->buffers[2].ld;
    }
    product.poller = job->poller;
    inlay_status status = inlay_device_gemm(job->stream, &product);
    // A GPU's library that lacks a kernel or workspace has written nothing, so the CPU can step in.
    if ((status.code == INLAY_UNSUPPORTED || status.code == INLAY_OUT_OF_MEMORY) &&
        strcmp(job->stream.device->info.backend, "cpu") != 0)
        status.code = INLAY_DECLINED;
    return status;
}

#endif
