#include "tools/pblas/engine.h"

#include <math.h>

#include "tools/common.h"
#include "tools/pblas/device_memory.h"
#include "tools/pblas/library_calls.h"
#include "tools/pblas/report.h"
#include "tools/pblas/shared_context.h"
#include "tools/pblas/stand_ins.h"

#define LIMIT_SETTING "INLAY_DIRECT_LIMIT"

enum { PLANNER_DECIDES = -1 };

static struct {
    inlay_options options;
    inlay_discovery cpu;
    int64_t direct_limit;
    bool forked;
} process = {.direct_limit = PLANNER_DECIDES};

struct engine {
    int rank;
    inlayi_mpi_channel channel;
    context_user user;
};

// The kernel depends on the type, and on the BLAS's current thread count.
static inlay_status report_kernel(inlay_type type) {
    static const char *reported[4]; // the last name for each type. Atomic.
    inlay_gemm_kernel kernel = {0};
    INLAY_TRY(inlay_device_gemm_kernel(process.cpu.devices, type, &kernel));
    if (__atomic_exchange_n(&reported[type - INLAY_FLOAT], kernel.name, __ATOMIC_RELAXED) !=
        kernel.name)
        report_note("the CPU's GEMM is %s, for p%cgemm%s%s", kernel.name, inlay_type_letter(type),
                    kernel.reason ? ": " : "", kernel.reason ? kernel.reason : "");
    return inlay_ok();
}

static inlay_status start(void) {
    const char *limit = getenv(LIMIT_SETTING);
    if (limit && *limit && !inlayi_parse_size(limit, &process.direct_limit))
        return inlay_error(INLAY_INVALID,
                           LIMIT_SETTING
                           " is \"%.200s\", but must be a whole number, or one with K, M or G",
                           limit);
    INLAY_TRY(inlayi_options_resolve(NULL, &process.options));
    report_start(process.options.log);

    static inlay_backend backends[INLAYI_BUILTIN_BACKENDS];
    inlayi_builtin_backends(backends);
    device_memory_start(backends, &process.options);
    return inlayi_backend_open(&backends[CPU_INDEX], &process.options, &process.cpu);
}

void engine_start(void) {
    REQUIRE("the drop-in", start());
}

// Ranks that took different paths would wait for each other for ever.
static inlay_status check_same_limit(MPI_Comm communicator) {
    int64_t most[] = {process.direct_limit, -process.direct_limit};
    INLAY_TRY(INLAYI_MPI(MPI_Allreduce, MPI_IN_PLACE, most, 2, MPI_INT64_T, MPI_MAX, communicator));
    if (most[0] != -most[1])
        return inlay_error(INLAY_MISMATCH,
                           LIMIT_SETTING " differs between the ranks; pass it to all of them");
    return inlay_ok();
}

static void require_parent(const char *name, int size) {
    if (process.forked && size > 1)
        report_fatal("%s was called in a forked child, on a grid of %d ranks; MPI does not work "
                     "there, so a child can use only grids of one rank",
                     name, size);
}

// On a grid of one rank ScaLAPACK needs no MPI, so programs use such grids from many threads at
// any thread level. Neither path calls MPI there.
engine *engine_open(MPI_Comm communicator, int rank, int size, const char *name) {
    require_parent(name, size);
    engine *self = calloc(1, sizeof(engine));
    if (!self)
        report_fatal("%s: %s", name, out_of_memory("a grid").message);
    self->user.communicator = communicator;
    self->rank = rank;
    self->user.size = size;
    if (size > 1) {
        REQUIRE(name, inlayi_mpi_channel_borrow(communicator, size, &self->channel));
        REQUIRE(name, check_same_limit(communicator));
    }
    return self;
}

void engine_close(engine *self) {
    if (!self)
        return;
    shared_context_leave(&self->user);
    inlayi_mpi_channel_close(&self->channel);
    free(self);
}

void engine_find_least(engine *self, const char *name, int64_t *values, int count) {
    require_parent(name, self->user.size);
    REQUIRE(name, INLAYI_MPI(MPI_Allreduce, MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MIN,
                             self->user.communicator));
}

static bool is_small(const operation *call) {
    if (process.direct_limit == PLANNER_DECIDES)
        return library_call_is_small(call);
    int64_t work;
    return !__builtin_mul_overflow(call->desc.c.rows, call->desc.c.columns, &work) &&
           !__builtin_mul_overflow(work, max64(call->depth, 1), &work) &&
           work <= process.direct_limit;
}

static bool changes_output(const operation *call) {
    return adds(call) || !inlayi_scalar_is_one(call->desc.beta);
}

// A rank whose scalars leave C unchanged still takes part, since the other ranks' scalars may
// differ.
bool engine_is_needed(const operation *call) {
    const inlay_matrix *c = &call->desc.c;
    return c->rows > 0 && c->columns > 0 && (changes_output(call) || grid_size(c) > 1);
}

static void run_direct(engine *self, operation *call, const inlayi_scalars *own) {
    workspace *room = workspace_take(process.cpu.devices);
    REQUIRE(call->name, library_run_direct(call, own, room, &self->channel, self->rank));
    workspace_give_back(room);
}

// For the routines other than p?gemm, whose plans depend on alpha. Returns whether this rank has
// more to do. A small call cannot afford to compare the ranks' scalars, so a rank whose alpha is 0
// first runs it on NaNs, in case others wait for its messages. A large call needs all ranks, even
// if it only scales its output, so there they do compare. If alpha is zero or finite on only some
// ranks, the job ends, unless the call needs no messages: then `local` is set.
static bool compare_scalars(engine *self, const operation *call, bool *local) {
    operation with_alpha = *call;
    with_alpha.desc.alpha = (inlay_scalar){1, 0};
    if (self->user.size == 1)
        return changes_output(call);
    if (is_small(&with_alpha)) {
        if (!adds(call) && adds(&with_alpha) && !library_call_is_local(call)) {
            const stand_ins arrays = stand_in_for_all(&with_alpha, self->rank);
            run_direct(self, &with_alpha, NULL);
            stand_ins_free(&arrays);
        }
        return changes_output(call);
    }
    enum { ADD, SKIP, FINITE, NOT_FINITE, KEEP, READY };
    const bool finite = !adds(call) || inlayi_scalar_is_finite(call->desc.alpha);
    int64_t all[] = {adds(call), !adds(call),           finite,
                     !finite,    !changes_output(call), shared_context_is_ready(&self->user)};
    engine_find_least(self, call->name, all, LENGTH(all));
    self->user.all_are_ready = all[READY];
    const bool agree = (all[ADD] || all[SKIP]) && (all[FINITE] || all[NOT_FINITE]);
    *local = !agree && library_call_is_local(call);
    if (!agree && !*local)
        report_fatal("%s: alpha is %s on some ranks but not on others", call->name,
                     all[ADD] || all[SKIP] ? "finite" : "0");
    return *local || is_small(call) ? changes_output(call) : !all[KEEP];
}

// As in ScaLAPACK, the ranks' scalars need not agree in p?gemm. This replaces those in `call` with
// representative values, the same on all ranks, which decide the path and the plan. Only a large
// call can afford the reduction; a small one assumes that some rank needs the product.
static void find_common_scalars(engine *self, const inlayi_scalars *own, operation *call) {
    call->desc.alpha = (inlay_scalar){1, 0};
    call->desc.beta = (inlay_scalar){0, 0};
    if (is_small(call))
        return;
    enum { ZERO, FINITE, KEEPS, READY };
    int64_t all[] = {inlayi_scalar_is_zero(own->alpha), inlayi_scalar_is_finite(own->alpha),
                     inlayi_scalar_is_one(own->beta), shared_context_is_ready(&self->user)};
    engine_find_least(self, call->name, all, LENGTH(all));
    self->user.all_are_ready = all[READY];
    call->desc.alpha.real = all[FINITE] ? !all[ZERO] : (double)INFINITY;
    call->desc.beta.real = (double)all[KEEPS];
}

// Whether some rank will use a GPU whatever its timings say. Collective.
static bool is_bound_for_a_gpu(engine *self, const operation *call) {
    device_operands operands;
    int64_t none = process.options.placement != INLAY_PLACE_GPU &&
                   !device_memory_find(call, self->rank, &operands);
    if (self->user.size > 1)
        engine_find_least(self, call->name, &none, 1);
    return !none;
}

// Running a call with few right-hand sides as tasks makes it up to three times slower, which only
// a GPU or several workers can make up for. Having a GPU is not enough, since the rank may then
// choose its CPU.
static bool needs_tasks(engine *self, const operation *call) {
    if (is_small(call))
        return false;
    if (process.direct_limit != PLANNER_DECIDES || !library_call_is_thin(call))
        return true;
    const bool log = process.options.log;
    const inlay_resources most =
        inlay_get_resources(shared_context_take(&self->user, call->name, log));
    shared_context_give_back(&self->user, log);
    return most.threads > 2 || (most.gpus > 0 && is_bound_for_a_gpu(self, call));
}

// All ranks take one path, wherever their own operands are. Operands that the path cannot access
// are staged through the host.
static void run_on_path(engine *self, operation *call, const inlayi_scalars *own,
                        inlay_context *context, bool overlaps) {
    const routine *r = &routines[call->id];
    const bool reads_c = r->in_place || r->writes_triangle || !inlayi_scalar_is_zero(own->beta);
    device_operands operands;
    const bool on_device = device_memory_find(call, self->rank, &operands);
    if (on_device)
        REQUIRE(call->name,
                device_memory_fetch(&operands, context, overlaps, reads_c, &call->desc));
    stand_ins arrays = {0};
    if (call->id == GEMM)
        stand_in_for_missing(call, own, self->rank, &arrays);
    else if (overlaps)
        stand_in_for_overlapping(call, self->rank, &arrays);
    if (context)
        REQUIRE(call->name, library_run_as_tasks(call, own, context));
    else
        run_direct(self, call, own);
    if (arrays.a || arrays.b || arrays.c)
        stand_ins_free(&arrays);
    if (on_device)
        REQUIRE(call->name, device_memory_return(&operands));
}

void engine_run(engine *self, operation *call) {
    inlay_gemm_desc *desc = &call->desc;
    const inlayi_scalars own = {desc->alpha, desc->beta};
    const bool log = process.options.log;
    require_parent(call->name, self->user.size);
    if (!adds(call))
        desc->a.local = desc->b.local = NULL; // the program may have passed invalid pointers
    else if (log && routines[call->id].work > 0)
        REQUIRE(call->name, report_kernel(desc->c.type));
    const bool overlaps = has_overlap(call, self->rank);
    if (overlaps && call->id == GEMM)
        report_fatal("%s: C overlaps %c", call->name,
                     inlayi_overlaps(&desc->a, &desc->c, self->rank) ? 'A' : 'B');
    if (call->id == GEMM && self->user.size > 1)
        find_common_scalars(self, &own, call);
    bool local = false;
    if (call->id == GEMM ? changes_output(call) : compare_scalars(self, call, &local)) {
        call->as_tasks = !local && needs_tasks(self, call);
        run_on_path(self, call, &own,
                    call->as_tasks ? shared_context_take(&self->user, call->name, log) : NULL,
                    overlaps);
    }
    if (call->as_tasks)
        shared_context_give_back(&self->user, log);
    self->user.all_are_ready = false;
    desc->alpha = own.alpha;
    desc->beta = own.beta;
}

void engine_trim_buffers(void) {
    workspaces_trim();
    device_memory_trim();
}

void engine_trim(void) {
    engine_trim_buffers();
    shared_context_trim();
}

void engine_forked(void) {
    process.forked = true;
    report_forked();
    device_memory_forked();
    shared_context_forget();
}
