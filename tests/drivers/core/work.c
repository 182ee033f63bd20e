// Copies and BLAS routines. These borrow the CPU backend's built-in kernels, which are fast and,
// unlike a BLAS, bring no threads or libraries into the process under test.
#include <complex.h>

#include "backends/cpu/backend.h"
#include "tests/drivers/core/core.h"

static inlay_memory kind_of(const sim_region *region) {
    return sim_locate((const void *)region->start); // NOLINT(performance-no-int-to-ptr)
}

static void run_copy(const sim_work *work) {
    const sim_region *to = &work->regions[0], *from = &work->regions[1];
    sim_device *device = work->state;
    for (size_t i = 0; i < to->count && !device->lost; i++) {
        const size_t before_loss = device->fatal_address - (to->start + i * to->pitch);
        memcpy((char *)work->contents[0] + i * to->pitch,
               (const char *)work->contents[1] + i * from->pitch,
               before_loss < to->bytes ? before_loss : to->bytes);
        if (before_loss < to->bytes)
            sim_trap(device);
    }
    // The device that copies need not notice that its peer is lost.
    for (size_t i = 0; work->peer && work->peer->lost && i < to->count; i++)
        memset((char *)work->contents[0] + i * to->pitch, 0xff, to->bytes);
}

void sim_copy(sim_queue *queue, sim_region to, sim_region from) {
    if (to.bytes == 0 || to.count == 0)
        return;
    SIM_REQUIRE(to.start && from.start, "an address is NULL");
    SIM_REQUIRE(!sim_overlap(&to, &from), "the two sides of the copy overlap");
    bool to_registered = sim_require_one_registration(&to),
         from_registered = sim_require_one_registration(&from);
    to.written = true;
    inlay_memory target = kind_of(&to), source = kind_of(&from);
    int64_t bytes = (int64_t)(to.bytes * to.count);
    const void *start = (const void *)from.start; // NOLINT(performance-no-int-to-ptr)
    const bool between_devices = target == INLAY_MEMORY_DEVICE && source == INLAY_MEMORY_DEVICE;
    const sim_device *peer = between_devices ? sim_owner(start) : NULL;
    sim_device *device = sim_queue_device(queue);
    sim_submit(queue, &(sim_work){.run = run_copy,
                                  .state = device,
                                  .peer = peer,
                                  .region_count = 2,
                                  .regions = {to, from},
                                  .cost = sim_copy_cost(target, source, bytes)});

    sim_counters *counters = &device->counters;
    counters->copies++;
    counters->relayed_copies += peer && peer != device && !(device->peers >> peer->physical & 1);
    counters->registered_bytes_copied += to_registered || from_registered ? bytes : 0;
    counters->pageable_copies += target == INLAY_MEMORY_HOST || source == INLAY_MEMORY_HOST;
    if (target == INLAY_MEMORY_DEVICE && source != INLAY_MEMORY_DEVICE)
        counters->bytes_to_device += bytes;
    if (source == INLAY_MEMORY_DEVICE && target != INLAY_MEMORY_DEVICE)
        counters->bytes_from_device += bytes;
}

// Adds a matrix to what a kernel touches. `rows` and `columns` are those after the transpose.
static void add_operand(sim_work *work, const void *array, inlay_transpose transpose, int64_t rows,
                        int64_t columns, int64_t ld) {
    size_t size = (size_t)inlay_type_size(work->product.type);
    bool plain = transpose == INLAY_NO_TRANSPOSE;
    sim_region region = {(uintptr_t)array, (size_t)(plain ? rows : columns) * size,
                         (size_t)(plain ? columns : rows), (size_t)ld * size,
                         .written = work->region_count == 0}; // C comes first
    SIM_REQUIRE(kind_of(&region) != INLAY_MEMORY_HOST, "a kernel cannot reach %p", array);
    SIM_REQUIRE((region.start & (size - 1)) == 0, "%p is not aligned to its elements", array);
    work->regions[work->region_count++] = region;
}

static void require_ok(inlay_status status) {
    SIM_REQUIRE(status.code == INLAY_OK, "%s", status.message);
}

static inlay_stream cpu_stream(void) {
    static inlay_discovery cpu; // kept, with the stream's workspace, until the process ends
    static inlay_stream stream;
    if (!stream.device) {
        inlay_backend backend = inlayi_cpu_backend();
        require_ok(backend.open(backend.user, &(inlay_options){.blas = "builtin"}, &cpu));
        require_ok(inlay_stream_create(cpu.devices, &stream));
    }
    return stream;
}

static inlay_product product_on_host(const sim_work *work) {
    inlay_product product = work->product;
    product.c = work->contents[0];
    product.a = work->contents[1];
    product.b = work->contents[2];
    return product;
}

static void run_gemm(const sim_work *work) {
    const inlay_product product = product_on_host(work);
    require_ok(inlay_device_gemm(cpu_stream(), &product));
}

static void run_rank_update(const sim_work *work) {
    const inlay_product product = product_on_host(work);
    require_ok(inlayi_tile_gemmt(cpu_stream(), &product, &work->mask, NULL));
}

static void submit_product(sim_queue *queue, sim_work *work) {
    const inlay_product *p = &work->product;
    sim_careless_arithmetic();
    add_operand(work, p->c, INLAY_NO_TRANSPOSE, p->m, p->n, p->ldc);
    if (p->k > 0) {
        add_operand(work, p->a, p->transpose_a, p->m, p->k, p->lda);
        add_operand(work, p->b, p->transpose_b, p->k, p->n, p->ldb);
    }
    for (int i = 1; i < work->region_count; i++)
        SIM_REQUIRE(!sim_overlap(&work->regions[0], &work->regions[i]), "C overlaps A or B");
    sim_submit(queue, work);
}

void sim_gemm(sim_queue *queue, const inlay_product *p) {
    if (p->m == 0 || p->n == 0)
        return;
    submit_product(queue, &(sim_work){.run = run_gemm, .product = *p, .cost = sim_product_cost(p)});
    sim_device *device = sim_queue_device(queue);
    device->counters.gemms++;
    device->counters.multiply_adds += p->m * p->n * p->k;
    device->counters.gemm_stream_changes += queue != device->last_gemm_stream;
    device->last_gemm_stream = queue;
}

// A triangle is modelled as half of a GEMM.
static sim_cost half_of(const inlay_product *p) {
    sim_cost cost = sim_product_cost(p);
    cost.seconds /= 2;
    return cost;
}

void sim_rank_update(sim_queue *queue, const inlay_product *p, const inlayi_mask *mask) {
    if (p->n == 0)
        return;
    submit_product(
        queue,
        &(sim_work){.run = run_rank_update, .product = *p, .mask = *mask, .cost = half_of(p)});
    sim_queue_device(queue)->counters.other_blas_calls++;
}

static void run_triangular(const sim_work *work) {
    inlayi_triangular t = work->triangular;
    t.b = work->contents[0];
    t.a = work->contents[1];
    require_ok(inlayi_tile_triangular(cpu_stream(), &t));
}

void sim_triangular(sim_queue *queue, const inlayi_triangular *t) {
    if (t->m == 0 || t->n == 0)
        return;
    sim_careless_arithmetic();
    const int64_t order = inlayi_triangular_order(t);
    const inlay_product shape = {.type = t->type, .m = t->m, .n = t->n, .k = order};
    sim_work work = {
        .run = run_triangular, .product = shape, .triangular = *t, .cost = half_of(&shape)};
    add_operand(&work, t->b, INLAY_NO_TRANSPOSE, t->m, t->n, t->ldb);
    add_operand(&work, t->a, INLAY_NO_TRANSPOSE, order, order, t->lda);
    sim_submit(queue, &work);
    sim_queue_device(queue)->counters.other_blas_calls++;
}

// By the schoolbook formula, as on a GPU. C's own product recovers infinities from NaNs.
static double complex times(inlay_scalar x, double complex y) {
    union {
        double parts[2];
        double complex whole;
    } product = {
        {x.real * creal(y) - x.imaginary * cimag(y), x.real * cimag(y) + x.imaginary * creal(y)}};
    return product.whole;
}

static double complex scaled(inlay_type type, inlay_scalar factor, const void *array, int64_t i) {
    if (inlayi_scalar_is_zero(factor))
        return 0;
    switch (type) {
    case INLAY_FLOAT:
        return factor.real * ((const float *)array)[i];
    case INLAY_DOUBLE:
        return factor.real * ((const double *)array)[i];
    case INLAY_COMPLEX_FLOAT:
        return times(factor, ((const float complex *)array)[i]);
    default:
        return times(factor, ((const double complex *)array)[i]);
    }
}

static void store(inlay_type type, void *array, int64_t i, double complex value) {
    if (type == INLAY_FLOAT)
        ((float *)array)[i] = (float)creal(value);
    else if (type == INLAY_DOUBLE)
        ((double *)array)[i] = creal(value);
    else if (type == INLAY_COMPLEX_FLOAT)
        ((float complex *)array)[i] = (float complex)value;
    else
        ((double complex *)array)[i] = value;
}

static void run_add(const sim_work *work) {
    const inlay_product *p = &work->product;
    for (int64_t j = 0; j < p->n; j++)
        for (int64_t i = 0; i < p->m; i++)
            store(p->type, work->contents[0], i + j * p->ldc,
                  scaled(p->type, p->alpha, work->contents[1], i + j * p->lda) +
                      scaled(p->type, p->beta, work->contents[2], i + j * p->ldb));
}

void sim_add(sim_queue *queue, const inlay_product *sum) {
    if (sum->m == 0 || sum->n == 0)
        return;
    sim_work work = {.run = run_add, .product = *sum};
    add_operand(&work, sum->c, INLAY_NO_TRANSPOSE, sum->m, sum->n, sum->ldc);
    add_operand(&work, sum->a, INLAY_NO_TRANSPOSE, sum->m, sum->n, sum->lda);
    add_operand(&work, sum->b, INLAY_NO_TRANSPOSE, sum->m, sum->n, sum->ldb);
    sim_submit(queue, &work);
}
