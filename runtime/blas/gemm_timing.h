// Times this rank's link, host and GPU on small samples, for local decisions. A rank's GPUs are
// assumed identical. Call with no work in flight.
#ifndef INLAYI_BLAS_GEMM_TIMING_H
#define INLAYI_BLAS_GEMM_TIMING_H

#include "../context/wait.h"

// A GPU's BLAS computes C in waves, with one square of this side on each multiprocessor.
enum { INLAYI_GPU_SQUARE = 128 };

typedef struct inlayi_timing {
    double cost;    // seconds for each byte or multiply-add; 0 if it could not be timed
    double expires; // a timing may be noise, or the next array's pages may differ
} inlayi_timing;

typedef struct inlayi_gemm_timings {
    inlayi_attachment attachment;
    double link; // seconds for each byte, timed with `products`
    inlayi_timing staging, products[INLAY_COMPLEX_DOUBLE - INLAY_FLOAT + 1];
    inlayi_timing side_by_side;   // see inlayi_time_side_by_side
    inlayi_timing registering[3]; // by operand
    double releasing[3];          // seconds for each byte, timed with `registering`
    struct inlayi_tuner *tuner;   // see gemm_tuning.h; one allocation, or NULL
} inlayi_gemm_timings;

static inline void inlayi_gemm_timings_close(inlay_context *context) {
    inlayi_gemm_timings *timings =
        (inlayi_gemm_timings *)inlayi_attached(context, INLAYI_GEMM_TIMINGS);
    free(timings->tuner);
    free(timings);
}

// Made at first use. NULL if there is no memory.
static inline inlayi_gemm_timings *inlayi_gemm_timings_of(inlay_context *context) {
    static const inlayi_attachment_ops ops = {inlayi_gemm_timings_close, NULL, NULL, NULL, NULL};
    return (inlayi_gemm_timings *)inlayi_attach_once(context, INLAYI_GEMM_TIMINGS,
                                                     sizeof(inlayi_gemm_timings), &ops);
}

static inline double inlayi_host_now(const inlayi_gpu *gpu) {
    return inlayi_modelled_now(inlayi_host_model_of(gpu->device));
}

static inline bool inlayi_timing_is_due(const inlayi_timing *timing, const inlayi_gpu *gpu) {
    return timing->cost <= 0 || inlayi_host_now(gpu) > timing->expires;
}

// The expiry limits timing to 1/1000 of the run time.
static inline void inlayi_timing_set(inlayi_timing *timing, const inlayi_gpu *gpu, double start,
                                     double cost) {
    const double now = inlayi_host_now(gpu);
    timing->cost = cost;
    timing->expires = now + 1000 * (now - start);
}

// Times a copy from a host array into the staging buffer.
static inline void inlayi_time_staging(inlayi_timing *timing, inlayi_gpu *gpu,
                                       const inlayi_array *array) {
    inlayi_transfer_queue *up = &gpu->cache.up;
    const int64_t bytes = inlayi_min(inlayi_array_bytes(array) / 2, INLAYI_STAGING_BYTES / 2);
    const double start = inlayi_host_now(gpu);
    double warm = start;
    for (int run = 0; run < 2; run++) { // the first starts the threads
        warm = inlayi_host_now(gpu);
        inlayi_home_copy_threaded(&up->memory->copy_threads, array, INLAYI_FROM_HOME, run * bytes,
                                  bytes, up->staging.address);
    }
    inlayi_timing_set(timing, gpu, start, (inlayi_host_now(gpu) - warm) / (double)bytes);
}

// Registers and unregisters ever larger parts of an array, until the fixed cost of the calls is
// negligible.
static inline inlay_status inlayi_time_registering(inlayi_timing *timing, double *releasing,
                                                   const inlayi_gpu *gpu, inlay_host_range array) {
    const double start = inlayi_host_now(gpu), long_enough = 0.5e-3;
    timing->cost = 0;
    for (int64_t bytes = INLAYI_MIB; bytes <= array.bytes / 2; bytes *= 4) {
        const inlayi_registration parts = inlayi_registration_of(array, bytes);
        if (parts.start == parts.end)
            break;
        const inlay_host_range part = inlayi_part_around(&parts, parts.start);
        const double before = inlayi_host_now(gpu);
        INLAY_TRY(inlayi_register_part(gpu->device, part));
        const double between = inlayi_host_now(gpu);
        inlayi_release_part(gpu->device, part);
        *releasing = (inlayi_host_now(gpu) - between) / (double)part.bytes;
        inlayi_timing_set(timing, gpu, start, (between - before) / (double)part.bytes);
        if (between - before > long_enough)
            break;
    }
    return inlay_ok();
}

// Times `copy`, or else `product`, on the GPU's clock.
static inline inlay_status inlayi_time_on_gpu(inlayi_gpu *gpu, const inlay_copy_desc *copy,
                                              const inlay_product *product, double *seconds) {
    const inlayi_queue_entry *entry = gpu->entries;
    INLAY_TRY(inlay_event_record(entry->start, gpu->stream));
    inlay_status status =
        copy ? inlay_copy(gpu->stream, copy) : inlay_device_gemm(gpu->stream, product);
    if (status.code == INLAY_OK)
        status = inlay_event_record(entry->end, gpu->stream);
    INLAY_TRY(inlay_stream_wait(gpu->stream));
    INLAY_TRY(status);
    return inlay_event_seconds(entry->start, entry->end, seconds);
}

static inline int64_t inlayi_multiprocessors(const inlayi_gpu *gpu) {
    return inlayi_max(1, gpu->device->internal.multiprocessors);
}

// Marginal cost per unit, from the times for `amount` / 8 and for `amount`. It excludes the
// start-up cost.
static inline double inlayi_slope(const double seconds[2], int64_t amount) {
    const double slope = (seconds[1] - seconds[0]) * 8 / 7;
    return (slope > seconds[1] / 4 ? slope : seconds[1]) / (double)amount;
}

// A product of one wave, on uninitialized memory in `*block`, which is NULL if the pool has no
// room.
static inline inlay_product inlayi_sample_product(inlayi_gpu *gpu, inlay_type type,
                                                  inlayi_block **block) {
    const int64_t units = inlayi_multiprocessors(gpu), size = inlay_type_size(type);
    const int64_t across = inlayi_min(units, 4);
    inlay_product product = INLAYI_ZERO;
    product.type = type;
    product.lda = product.ldc = product.m = units / across * INLAYI_GPU_SQUARE;
    product.n = across * INLAYI_GPU_SQUARE;
    product.ldb = product.k = 1024;
    product.alpha.real = 1;
    const int64_t inputs = (product.m + product.n) * product.k * size;
    if (inlayi_pool_take(&gpu->cache.pool,
                         inlayi_max(inputs + product.m * product.n * size, INLAYI_STAGING_BYTES),
                         block)
            .code != INLAY_OK)
        return product;
    product.a = (*block)->address;
    product.b = (*block)->address + product.m * product.k * size;
    product.c = (*block)->address + inputs;
    return product;
}

static inline inlay_status inlayi_time_gpu_in(inlayi_gemm_timings *timings, inlayi_gpu *gpu,
                                              inlay_product product, const inlayi_block *block) {
    const int64_t depth = product.k;
    inlay_copy_desc copy = {block->address, gpu->cache.up.staging.address, 0, 1, 0, 0};
    double copying[2] = {0, 0}, multiplying[2] = {0, 0};
    INLAY_TRY(inlayi_time_on_gpu(gpu, NULL, &product, multiplying)); // loads the BLAS
    const double start = inlayi_host_now(gpu);
    for (int all = 0; all < 2; all++) {
        copy.bytes = INLAYI_STAGING_BYTES / (all ? 1 : 8);
        product.k = depth / (all ? 1 : 8);
        INLAY_TRY(inlayi_time_on_gpu(gpu, &copy, NULL, &copying[all]));
        INLAY_TRY(inlayi_time_on_gpu(gpu, NULL, &product, &multiplying[all]));
    }
    timings->link = inlayi_slope(copying, copy.bytes);
    inlayi_timing_set(&timings->products[product.type - INLAY_FLOAT], gpu, start,
                      inlayi_slope(multiplying, product.m * product.n * depth));
    return inlay_ok();
}

// Times the link and the products of `type`, if their timings have expired. False if they remain
// unknown. A GPU that fails here fails again in the GEMM, which handles the error.
static inline bool inlayi_time_gpu(inlayi_gemm_timings *timings, inlayi_gpu *gpu, inlay_type type) {
    const inlayi_timing *products = &timings->products[type - INLAY_FLOAT];
    inlayi_block *block = NULL;
    if (inlayi_timing_is_due(products, gpu)) {
        const inlay_product product = inlayi_sample_product(gpu, type, &block);
        if (block)
            (void)inlayi_time_gpu_in(timings, gpu, product, block);
    }
    inlayi_pool_give(&gpu->cache.pool, block);
    return products->cost > 0 && timings->link > 0;
}

// The time of a product split by rows into `parts`, each on its own stream; 0 on failure.
static inline double inlayi_time_in_parts(inlayi_gpu *gpu, inlay_product product, unsigned parts) {
    const double start = inlayi_host_now(gpu);
    unsigned started = 0;
    bool fine = true;
    product.m /= parts;
    if (product.m > INLAYI_GPU_SQUARE)
        product.m -= product.m % INLAYI_GPU_SQUARE;
    for (; fine && started < parts; started++) {
        inlay_stream *stream = inlayi_gpu_stream(gpu, started);
        if (!stream->device && inlay_stream_create(gpu->device, stream).code != INLAY_OK)
            break;
        fine = inlay_device_gemm(*stream, &product).code == INLAY_OK;
        product.c = (char *)product.c + product.m * inlay_type_size(product.type);
    }
    for (unsigned i = 0; i < started; i++)
        fine &= inlay_stream_wait(*inlayi_gpu_stream(gpu, i)).code == INLAY_OK;
    return fine && started == parts ? inlayi_host_now(gpu) - start : 0;
}

// The number of streams for a GPU's products: all of them, if small concurrent products fill the
// GPU. `timing` is the time of a split wave divided by that of a whole one. An application's own
// GEMM gets one stream, since it may have only one workspace.
static inline int inlayi_time_side_by_side(inlayi_timing *timing, inlayi_gpu *gpu,
                                           inlay_type type) {
    const double too_slow = 2, start = inlayi_host_now(gpu);
    const bool due = inlayi_timing_is_due(timing, gpu);
    inlayi_block *block = NULL;
    if (inlayi_custom_gemm(gpu->device, type).multiply)
        return 1;
    if (due ||
        (timing->cost < too_slow && !inlayi_gpu_stream(gpu, INLAYI_GPU_STREAMS - 1)->device)) {
        const inlay_product product = inlayi_sample_product(gpu, type, &block);
        const bool started = block && inlayi_time_in_parts(gpu, product, INLAYI_GPU_STREAMS) > 0;
        const double whole = started && due ? inlayi_time_in_parts(gpu, product, 1) : 0;
        const double parts = whole > 0 ? inlayi_time_in_parts(gpu, product, INLAYI_GPU_STREAMS) : 0;
        if (due || !started)
            inlayi_timing_set(timing, gpu, start, parts > 0 ? parts / whole : too_slow);
    }
    inlayi_pool_give(&gpu->cache.pool, block);
    if (timing->cost < too_slow)
        return INLAYI_GPU_STREAMS;
    inlayi_gpu_close_side_streams(gpu);
    return 1;
}

#endif
