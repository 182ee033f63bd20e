// How near one rank of a P x P job comes to its bound, in modelled time. As gpu_model.c, with the
// other ranks as the transport of tests/support/modelled_peers.h.
//
//     tests/drivers/simulate cuda --time modelled -- gpu_job_model [P N [GB/S [RANK]]]
//
// The product is square, in blocks of 256, and the rank has one core and one GPU. By default P is 2
// and 8, a rank's share has a side of 8192, 16384 and 24576, and its network carries 25 GB/s each
// way. By default the rank is the slowest. Exits with 1 if anything fails, and 2 on bad usage. A
// target that is missed is no failure.
#define _DEFAULT_SOURCE
#include "tools/bench/modelled_rank.h"

#include "runtime/context/context.h"
#include "tests/support/modelled_peers.h"

enum { A, B, C, MATRICES, BLOCK = 256 };

typedef struct job {
    int side;     // of the grid
    int64_t size; // of the matrices
    double rate;  // of the network
    inlay_memory memory;
    bool gpu_aware, reads_c;
    int rank;
} job;

static int64_t share_bytes(const job *j) {
    return 8 * (j->size / j->side) * (j->size / j->side);
}

// Whatever the algorithm, a rank that does its part of the multiplications touches at least as much
// as a cube's three faces, and owns three shares of that. What it touches must be on its GPU, and
// gets there over the link unless it lives there or the network reaches it.
static bound bound_of_job(const job *j) {
    const int64_t side = j->size / j->side;
    const double edge = (double)j->size / cbrt(j->side * j->side), touched = 3 * 8 * edge * edge;
    const double foreign = touched - 3 * (double)share_bytes(j);
    const bool resident = j->memory == INLAY_MEMORY_DEVICE;
    const workload own = {side, side, side, j->memory == INLAY_MEMORY_PINNED, j->reads_c, 1, 0};
    bound least = {driver->dgemm_seconds(side, side, j->size), "BLAS", 0};
    if (!resident) {
        bound transfers = bound_of_transfers(machine, &own, 1, 1);
        least = longer_of(least, transfers.seconds, transfers.cause);
    }
    if (!j->gpu_aware)
        least = longer_of(
            least, (resident ? foreign : touched) / (machine->upload_rate + machine->download_rate),
            "link");
    return longer_of(least, foreign / j->rate, "network");
}

typedef struct result {
    outcome taken;
    bound least;
    inlay_algorithm algorithm;
    double homecomings; // of C
} result;

static inlay_status time_gemm(inlay_context *context, const job *j, void *arrays[], result *r) {
    inlay_gemm_desc gemm = {.alpha = {1, 0}, .beta = {j->reads_c, 0}};
    inlay_matrix *matrices[] = {&gemm.a, &gemm.b, &gemm.c};
    for (int i = A; i < MATRICES; i++) {
        INLAY_TRY(
            allocate_array(inlay_device_at(context, 1), j->memory, share_bytes(j), &arrays[i]));
        *matrices[i] = (inlay_matrix){INLAY_DOUBLE,
                                      j->size,
                                      j->size,
                                      .block_rows = BLOCK,
                                      .block_columns = BLOCK,
                                      .grid_rows = j->side,
                                      .grid_columns = j->side,
                                      .local = arrays[i]};
    }
    const inlay_resources resources = inlay_get_resources(context);
    inlay_gemm_plan plan = {0};
    INLAY_TRY(inlay_plan_gemm(&gemm, &resources, &plan));
    r->algorithm = plan.algorithm;
    r->least = bound_of_job(j);
    INLAY_TRY(time_second_call(context, &gemm, &r->taken));
    inlay_device_statistics gpu = {0};
    INLAY_TRY(inlay_get_device_statistics(context, 1, &gpu));
    if (gpu.peak_memory > plan.device_memory)
        return inlay_error(INLAY_FAILED, "the call took %s of the GPU, but its plan says %s",
                           inlayi_bytes(gpu.peak_memory).text,
                           inlayi_bytes(plan.device_memory).text);
    return inlay_ok();
}

static inlay_status time_rank(const job *j, result *r) {
    static modelled_peers peers;
    const double latency = 2e-6; // assumed
    peers = (modelled_peers){j->side * j->side, j->rate, latency, .driver = NULL};
    const inlayi_transport transport = modelled_transport(&peers, j->rank);
    const inlay_options options = {.backends = "cuda",
                                   .threads = 1,
                                   .max_gpus = 1,
                                   .placement = INLAY_PLACE_GPU,
                                   .no_gpu_aware_mpi = !j->gpu_aware};
    inlay_context *context = NULL;
    void *arrays[MATRICES] = {NULL};
    INLAY_TRY(inlayi_open(&transport, &options, &context));
    context->resources.host_memory = 0; // ample, whatever this machine has
    inlay_status status = begin_model(context);
    if (status.code != INLAY_OK) {
        inlayi_dispose(context);
        return status;
    }
    peers.driver = driver;
    peers.remote = &context->remote;
    status = time_gemm(context, j, arrays, r);
    for (int i = A; i < MATRICES; i++)
        free_array(inlay_device_at(context, 1), j->memory, share_bytes(j), arrays[i]);
    (void)inlay_close(context);
    return status;
}

// Where C is kept in place all ranks are alike, but the last owns none of the first panels. Other
// plans load the ranks unevenly, so up to 64 are tried, with the operands on the GPU.
static inlay_status find_slowest_rank(job *j) {
    const int ranks = j->side * j->side, tries = (int)inlayi_min(ranks, 64);
    job trial = {j->side, j->size, j->rate, INLAY_MEMORY_DEVICE, .gpu_aware = true};
    double longest = 0;
    for (int i = 0; i < tries; i++) {
        result r = {0};
        trial.rank = ranks - 1 - i * 67 % ranks; // a prime that divides no grid
        INLAY_TRY(time_rank(&trial, &r));
        if (r.taken.seconds > longest) {
            longest = r.taken.seconds;
            j->rank = trial.rank;
        }
        if (r.algorithm == INLAY_KEEP_C)
            break;
    }
    return inlay_ok();
}

static inlay_status run_case(const job *j, tally *total) {
    static const char *const algorithms[] = {"", "keep-c", "keep-a", "keep-b", "split-k"};
    const double target = 0.85;
    result r = {0};
    INLAY_TRY(time_rank(j, &r));
    const int64_t side = j->size / j->side;
    // Nothing is computed, so this stands in for a check of the result, and of the bound.
    if (!(r.taken.computing >= 0.9 * driver->dgemm_seconds(side, side, j->size) &&
          r.taken.seconds >= r.least.seconds))
        return inlay_error(INLAY_FAILED,
                           "the call took %g s, of which the GPU worked for %g s, "
                           "and the bound is %g s",
                           r.taken.seconds, r.taken.computing, r.least.seconds);
    if (total->cases == 0)
        printf("Modelled, not measured: doubles on %s, with %s registration and a network of %g "
               "GB/s.\n"
               "%-7s%5s%7s  %-10s%-11s%4s  %-8s%10s%11s  %-9s%7s%6s%7s\n",
               machine->name, machine->registration, j->rate / 1e9, "grid", "rank", "N", "memory",
               "MPI", "beta", "plan", "ms", "bound, ms", "set by", "down/C", "share", "target");
    const double share = r.least.seconds / r.taken.seconds;
    const char *memory = j->memory == INLAY_MEMORY_DEVICE   ? "GPU"
                         : j->memory == INLAY_MEMORY_PINNED ? "pinned"
                                                            : "ordinary";
    printf("%3dx%-3d%5d%7d  %-10s%-11s%4d  %-8s%10.2f%11.2f  %-9s%7.2f%6.3f%7.2f %s\n", j->side,
           j->side, j->rank, (int)j->size, memory, j->gpu_aware ? "GPU-aware" : "host", j->reads_c,
           algorithms[r.algorithm], 1e3 * r.taken.seconds, 1e3 * r.least.seconds, r.least.cause,
           r.taken.downloaded / (double)share_bytes(j), share, target,
           share >= target ? "met" : "MISSED");
    *total = (tally){total->cases + 1, total->met + (share >= target), fmin(total->least, share)};
    return inlay_ok();
}

static inlay_status run_job(job j, tally *total) {
    const inlay_memory memories[] = {INLAY_MEMORY_DEVICE, INLAY_MEMORY_PINNED, INLAY_MEMORY_HOST};
    if (j.rank < 0)
        INLAY_TRY(find_slowest_rank(&j));
    for (int i = 0; i < 4 * INLAYI_LENGTH(memories); i++) {
        j.memory = memories[i / 4];
        j.gpu_aware = !(i & 2);
        j.reads_c = i & 1;
        INLAY_TRY(run_case(&j, total));
    }
    return inlay_ok();
}

static inlay_status run_defaults(double rate, tally *total) {
    for (int side = 2; side <= 8; side *= 4)
        for (int64_t share = 8192; share <= 24576; share += 8192)
            INLAY_TRY(run_job((job){side, side * share, rate, .rank = -1}, total));
    return inlay_ok();
}

int main(int argc, char **argv) {
    int64_t side = 0, size = 0, rate = 25, rank = -1;
    if (argc == 2 || argc > 5 ||
        (argc > 2 &&
         !(inlayi_parse_count(argv[1], 2, 64, &side) &&
           inlayi_parse_count(argv[2], 1, side << 16, &size) && size % (side * BLOCK) == 0)) ||
        (argc > 3 && !inlayi_parse_count(argv[3], 1, 1000, &rate)) ||
        (argc > 4 && !inlayi_parse_count(argv[4], 0, side * side - 1, &rank))) {
        fprintf(stderr,
                "usage: %s [P N [GB/S [RANK]]], with P from 2 to 64, and N a multiple of %d P up "
                "to 65536 P\n",
                argv[0], BLOCK);
        return 2;
    }
    tally total = {0, 0, 1};
    inlay_status status =
        side ? run_job((job){(int)side, size, 1e9 * (double)rate, .rank = (int)rank}, &total)
             : run_defaults(1e9 * (double)rate, &total);
    if (status.code != INLAY_OK) {
        fprintf(stderr, "%s: %s\n", argv[0], status.message);
        return 1;
    }
    printf("%d of %d targets are met, and the least share is %.2f.\n", total.met, total.cases,
           total.least);
    return 0;
}
