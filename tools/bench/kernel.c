// Times the built-in GEMM kernel against OpenBLAS on one core, in all four types. The two take
// turns within one run, and their results are compared.
//
//     kernel [M N K [LD [TRANSPOSES]]]      for example: kernel 2048 1024 512 4096 TN
//
// Needs libopenblas.so.0 at run time. Exits with 1 if the results differ, 2 on bad usage.
#include "backends/cpu/backend.h"
#include "runtime/os/library.h"

enum { MIN_ROUNDS = 5, MAX_ROUNDS = 101 };

typedef void blas_gemm(const char *, const char *, const int *, const int *, const int *,
                       const void *, const void *, const int *, const void *, const int *,
                       const void *, void *, const int *, size_t, size_t);

typedef struct openblas {
    blas_gemm *gemm[4];
    void (*set_num_threads)(int);
    const char *(*get_config)(void);
} openblas;

typedef struct shape {
    int m, n, k, ld;
    const char *transposes;
} shape;

static inlay_status load_openblas(openblas *peer) {
    static const char *const name = "libopenblas.so.0";
    static const inlayi_symbol symbols[] = {
        {"sgemm_", offsetof(openblas, gemm[0]), true},
        {"dgemm_", offsetof(openblas, gemm[1]), true},
        {"cgemm_", offsetof(openblas, gemm[2]), true},
        {"zgemm_", offsetof(openblas, gemm[3]), true},
        {"openblas_set_num_threads", offsetof(openblas, set_num_threads), true},
        {"openblas_get_config", offsetof(openblas, get_config), true},
    };
    void *handle = NULL;
    INLAY_TRY(inlayi_library_open(&name, 1, &handle));
    INLAY_TRY(inlayi_library_bind(handle, name, symbols, INLAYI_LENGTH(symbols), peer));
    peer->set_num_threads(1); // NOLINT(clang-analyzer-core.CallAndMessage): it was required
    return inlay_ok();
}

// Small odd integers keep every sum exact, so that the two results must be equal bit for bit.
static void fill(inlay_type type, void *array, int64_t bytes, uint64_t seed) {
    bool fp64 = inlayi_type_is_fp64(type);
    for (int64_t i = 0; i < bytes / (fp64 ? 8 : 4); i++) {
        int value = (int)(inlayi_hash(seed, (uint64_t)i) % 4) * 2 - 3;
        if (fp64)
            ((double *)array)[i] = value;
        else
            ((float *)array)[i] = (float)value;
    }
}

static int compare(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare);
    return values[count / 2];
}

static inlay_transpose transpose_of(char letter) {
    if (letter == 'N')
        return INLAY_NO_TRANSPOSE;
    return letter == 'T' ? INLAY_TRANSPOSE : INLAY_CONJUGATE_TRANSPOSE;
}

// `arrays` are A, B, our C and the peer's C. Each round adds A B to both.
static inlay_status race(inlay_stream stream, const openblas *peer, inlay_type type, shape s,
                         void *const arrays[4]) {
    static const float float_one[2] = {1, 0};
    static const double double_one[2] = {1, 0};
    const void *one = inlayi_type_is_fp64(type) ? (const void *)double_one : float_one;
    inlay_product product = {.type = type,
                             .transpose_a = transpose_of(s.transposes[0]),
                             .transpose_b = transpose_of(s.transposes[1]),
                             .m = s.m,
                             .n = s.n,
                             .k = s.k,
                             .alpha = {1, 0},
                             .beta = {1, 0},
                             .a = arrays[0],
                             .b = arrays[1],
                             .c = arrays[2],
                             .lda = s.ld,
                             .ldb = s.ld,
                             .ldc = s.ld};
    double gigaflops = (inlayi_type_is_complex(type) ? 8e-9 : 2e-9) * s.m * s.n * s.k;
    double ours[MAX_ROUNDS], theirs[MAX_ROUNDS], ratios[MAX_ROUNDS];
    double deadline = inlayi_now() + 1;
    int rounds = 0;
    for (; rounds < MIN_ROUNDS || (rounds < MAX_ROUNDS && inlayi_now() < deadline); rounds++) {
        double start = inlayi_now();
        INLAY_TRY(inlay_device_gemm(stream, &product));
        double middle = inlayi_now();
        peer->gemm[type - INLAY_FLOAT](&s.transposes[0], &s.transposes[1], &s.m, &s.n, &s.k, one,
                                       arrays[0], &s.ld, arrays[1], &s.ld, one, arrays[3], &s.ld, 1,
                                       1);
        theirs[rounds] = gigaflops / (inlayi_now() - middle);
        ours[rounds] = gigaflops / (middle - start);
        ratios[rounds] = ours[rounds] / theirs[rounds];
    }
    if (memcmp(arrays[2], arrays[3], (size_t)(inlay_type_size(type) * s.ld * s.n)) != 0)
        return inlay_error(INLAY_FAILED, "the results differ in %s", inlay_type_name(type));
    printf("%4c %5s %5d %5d %5d %5d %9.1f %9.1f %6.2f\n", inlayi_type_letter(type), s.transposes,
           s.m, s.n, s.k, s.ld, median(ours, rounds), median(theirs, rounds),
           median(ratios, rounds));
    return inlay_ok();
}

static inlay_status measure(inlay_stream stream, const openblas *peer, inlay_type type, shape s) {
    const int columns[4] = {s.transposes[0] == 'N' ? s.k : s.m, s.transposes[1] == 'N' ? s.n : s.k,
                            s.n, s.n};
    void *arrays[4] = {0};
    inlay_status status = inlay_ok();
    for (int i = 0; i < 4 && status.code == INLAY_OK; i++) {
        int64_t bytes = inlay_type_size(type) * s.ld * columns[i];
        status = inlay_allocate(stream.device, INLAY_MEMORY_DEVICE, bytes, &arrays[i]);
        if (status.code == INLAY_OK)
            fill(type, arrays[i], bytes, inlayi_hash(0, (uint64_t)inlayi_min(i, 2)));
    }
    if (status.code == INLAY_OK)
        status = race(stream, peer, type, s, arrays);
    for (int i = 0; i < 4; i++)
        (void)inlay_free(stream.device, INLAY_MEMORY_DEVICE, arrays[i]);
    return status;
}

static inlay_status measure_all(inlay_device *cpu, const shape *shapes, int count) {
    openblas peer = {0};
    inlay_stream stream = {0};
    INLAY_TRY(load_openblas(&peer));
    INLAY_TRY(inlay_stream_create(cpu, &stream));
    printf("%s, one core; %s\nMedians of GFLOP/s, and of the ratio in each round\n", cpu->info.name,
           peer.get_config());
    printf("type trans     m     n     k    ld  built-in  OpenBLAS  ratio\n");
    inlay_status status = inlay_ok();
    for (int i = 0; i < 4 * count && status.code == INLAY_OK; i++)
        status = measure(stream, &peer, (inlay_type)(INLAY_FLOAT + i % 4), shapes[i / 4]);
    (void)inlay_stream_destroy(stream);
    return status;
}

static bool parse_size(const char *text, int *size) {
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *size = (int)value;
    return !*end && value > 0 && value <= 65536;
}

static bool parse_shape(int argc, char **argv, shape *s) {
    if (argc < 4 || argc > 6 || !parse_size(argv[1], &s->m) || !parse_size(argv[2], &s->n) ||
        !parse_size(argv[3], &s->k))
        return false;
    s->ld = (int)inlayi_max(s->m, inlayi_max(s->n, s->k));
    s->transposes = argc > 5 ? argv[5] : "NN";
    return (argc < 5 || parse_size(argv[4], &s->ld)) && strlen(s->transposes) == 2 &&
           strspn(s->transposes, "NTC") == 2;
}

int main(int argc, char **argv) {
    shape shapes[] = {
        {512, 512, 256, 4096, "NN"}, {1000, 1000, 1000, 1000, "TT"}, {2048, 1024, 512, 4096, "NN"}};
    if (argc > 1 && !parse_shape(argc, argv, &shapes[0])) {
        fprintf(stderr, "usage: %s [M N K [LD [NN|NT|TN|...]]]\n", argv[0]);
        return 2;
    }
    inlay_backend backend = inlayi_cpu_backend();
    inlay_discovery found = {0};
    inlay_status status = backend.open(NULL, &(inlay_options){.blas = "builtin"}, &found);
    if (found.devices) {
        status = measure_all(found.devices, shapes, argc > 1 ? 1 : INLAYI_LENGTH(shapes));
        backend.close(&found);
    }
    if (status.code != INLAY_OK)
        fprintf(stderr, "%s\n", status.message);
    return status.code != INLAY_OK;
}
