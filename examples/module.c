// Runs a kernel that was built beforehand: scale(float *x, int64_t n), which doubles x. The file
// may be a cubin, PTX, a code object or SPIR-V, whichever the GPU takes. For an Intel GPU:
//
//     clang-14 -c -target spir64 -O2 -emit-llvm examples/module.cl && llvm-spirv-14 module.bc
//     cc -O2 -Iinclude examples/module.c -pthread -ldl -lm && ./a.out <module.spv
#include <inlay/inlay.h>

#include <stdio.h>

enum { N = 1000 };
static float host[N];
static char image[1 << 20];

static inlay_status scale(inlay_stream stream, size_t image_bytes, void *x, int64_t n) {
    inlay_module module;
    inlay_function function;
    INLAY_TRY(inlay_module_load(stream.device, image, image_bytes, &module));
    INLAY_TRY(inlay_module_function(module, "scale", &function));
    inlay_grid grid = {.groups = {(n + 255) / 256, 1, 1}, .items = {256, 1, 1}};
    inlay_argument arguments[] = {{&x, sizeof x}, {&n, sizeof n}};
    INLAY_TRY(inlay_function_launch(stream, function, &grid, arguments, 2));
    INLAY_TRY(inlay_stream_wait(stream));
    return inlay_module_unload(module);
}

static inlay_status run(void) {
    size_t image_bytes = fread(image, 1, sizeof image, stdin);
    if (!feof(stdin))
        return inlay_error(INLAY_INVALID, "the module is unreadable, or has 1 MiB or more");

    inlay_context *context = NULL;
    inlay_stream stream;
    void *x = NULL;
    INLAY_TRY(inlay_open(NULL, &context));
    inlay_device *device = inlay_device_at(context, inlay_device_count(context) - 1);
    INLAY_TRY(inlay_stream_create(device, &stream));
    INLAY_TRY(inlay_allocate(device, INLAY_MEMORY_DEVICE, sizeof host, &x));

    for (int i = 0; i < N; i++)
        host[i] = (float)i;
    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){x, host, sizeof host, .count = 1}));
    INLAY_TRY(scale(stream, image_bytes, x, N));
    INLAY_TRY(inlay_copy(stream, &(inlay_copy_desc){host, x, sizeof host, .count = 1}));
    INLAY_TRY(inlay_stream_destroy(stream)); // waits
    for (int i = 0; i < N; i++)
        if (host[i] != (float)(2 * i))
            return inlay_error(INLAY_FAILED, "x[%d] is wrong", i);

    printf("the module is right on %s\n", device->info.backend);
    INLAY_TRY(inlay_free(device, INLAY_MEMORY_DEVICE, x));
    return inlay_close(context);
}

int main(void) {
    inlay_status status = run();
    if (status.code != INLAY_OK)
        fprintf(stderr, "module: %s\n", status.message);
    return status.code != INLAY_OK;
}
