// For reasons_test.sh: takes the CUDA backend from discovery to one GEMM, cleans up whatever
// happens, and prints the first failure as "CODE: message". With an argument it only finds cuBLAS.
// Floating-point traps are on throughout.
#define _GNU_SOURCE

#include <fenv.h>

#include "backends/cuda/backend.h"

typedef struct held {
    inlay_stream stream;
    inlay_event event;
    void *memory;
} held;

static inlay_status square(inlay_device *device, held *h) {
    static double value = 3;
    INLAY_TRY(inlay_stream_create(device, &h->stream));
    INLAY_TRY(inlay_event_create(device, &h->event));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, 2 * sizeof value, &h->memory));
    inlay_product product = {.type = INLAY_DOUBLE,
                             .m = 1,
                             .n = 1,
                             .k = 1,
                             .alpha = {1, 0},
                             .a = h->memory,
                             .b = h->memory,
                             .c = (double *)h->memory + 1,
                             .lda = 1,
                             .ldb = 1,
                             .ldc = 1};
    INLAY_TRY(inlay_copy(h->stream, &(inlay_copy_desc){h->memory, &value, sizeof value, 1, 0, 0}));
    INLAY_TRY(inlay_device_gemm(h->stream, &product));
    INLAY_TRY(inlay_copy(h->stream, &(inlay_copy_desc){&value, product.c, sizeof value, 1, 0, 0}));
    INLAY_TRY(inlay_event_record(h->event, h->stream));
    for (bool complete = false; !complete;)
        INLAY_TRY(inlay_event_test(h->event, &complete));
    return inlay_error(INLAY_OK, "3 squared is %g", value);
}

static inlay_status use(inlay_device *device, bool only_find_cublas) {
    inlay_gemm_kernel kernel = {0};
    INLAY_TRY(inlay_device_gemm_kernel(device, INLAY_DOUBLE, &kernel));
    if (only_find_cublas)
        return inlay_error(INLAY_OK, "%s", kernel.name);
    held h = {0};
    inlay_status status = square(device, &h);
    (void)inlay_event_destroy(h.event);
    (void)inlay_stream_destroy(h.stream);
    (void)inlay_free(device, INLAY_MEMORY_DEVICE, h.memory);
    return status;
}

int main(int argc, char **argv) {
    (void)argv;
#define NAME(code) [INLAY_##code] = #code
    static const char *const names[] = {NAME(OK),          NAME(INVALID),     NAME(NO_LIBRARY),
                                        NAME(NO_DEVICE),   NAME(UNSUPPORTED), NAME(OUT_OF_MEMORY),
                                        NAME(DEVICE_LOST), NAME(FAILED)};
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    inlay_backend backend = inlayi_cuda_backend();
    inlay_discovery found = {0};
    inlay_status status = backend.open(backend.user, &(inlay_options){0}, &found);
    if (status.code == INLAY_OK) {
        for (int i = 0; i < found.device_count; i++)
            printf("device %s\n", found.devices[i].info.pci_address);
        status = use(found.devices, argc > 1);
        backend.close(&found);
    }
    printf("%s: %s\n", names[status.code], status.message);
    return !(fegetexcept() & FE_INVALID);
}
