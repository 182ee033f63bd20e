// The flags of `inlay gemm`, which `inlay plan` takes too, and `inlay spmm` in part.
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>

#include "tools/cli/product/gemm.h"
#include "tools/common.h"

static bool parse_count(const char *text, void *field) {
    optional_count *count = field;
    count->given = true;
    return inlayi_parse_count(text, 0, INT64_MAX, &count->value);
}

static bool parse_positive(const char *text, void *field) {
    int64_t value = 0;
    bool valid = inlayi_parse_count(text, 1, INT_MAX, &value);
    *(int *)field = (int)value;
    return valid;
}

static bool parse_depth(const char *text, void *field) {
    return parse_positive(text, field) && *(int *)field >= 8 && *(int *)field <= 1024;
}

static bool parse_gpu_limit(const char *text, void *field) {
    int64_t value = 0;
    bool valid = inlayi_parse_count(text, 0, INT_MAX, &value);
    *(int *)field = value ? (int)value : INLAY_NO_GPUS;
    return valid;
}

static bool parse_bytes(const char *text, void *field) {
    return inlayi_parse_size(text, field) && *(int64_t *)field > 0;
}

static bool parse_workspace(const char *text, void *field) {
    return parse_bytes(text, field) && *(int64_t *)field >= INLAY_MIN_WORKSPACE;
}

static bool parse_path(const char *text, void *field) {
    *(const char **)field = text;
    return *text;
}

static bool parse_type(const char *text, void *field) {
    for (inlay_type type = INLAY_FLOAT; type <= INLAY_COMPLEX_DOUBLE; type++)
        if (tolower((unsigned char)text[0]) == inlay_type_letter(type) && !text[1]) {
            *(inlay_type *)field = type;
            return true;
        }
    return false;
}

static bool parse_transposes(const char *text, void *field) {
    static const char letters[] = "NTC"; // in the order of inlay_transpose
    if (strlen(text) != 2)
        return false;
    for (int i = 0; i < 2; i++) {
        const char *letter = strchr(letters, toupper((unsigned char)text[i]));
        if (!letter)
            return false;
        ((inlay_transpose *)field)[i] = (inlay_transpose)(letter - letters);
    }
    return true;
}

static bool parse_placement(const char *text, void *field) {
    bool gpu = strcmp(text, "gpu") == 0;
    *(inlay_placement *)field = gpu ? INLAY_PLACE_GPU : INLAY_PLACE_AUTO;
    return gpu || strcmp(text, "auto") == 0;
}

const char *algorithm_name(inlay_algorithm algorithm) {
    static const char *const names[] = {[INLAY_CHOOSE_ALGORITHM] = "auto",
                                        [INLAY_KEEP_C] = "keep-c",
                                        [INLAY_KEEP_A] = "keep-a",
                                        [INLAY_KEEP_B] = "keep-b",
                                        [INLAY_SPLIT_K] = "split-k"};
    return names[algorithm];
}

static bool parse_algorithm(const char *text, void *field) {
    for (inlay_algorithm each = INLAY_CHOOSE_ALGORITHM; each <= INLAY_SPLIT_K; each++)
        if (strcmp(text, algorithm_name(each)) == 0) {
            *(inlay_algorithm *)field = each;
            return true;
        }
    return false;
}

// Moves past a finite number, which must not underflow to 0.
static bool scan_real(const char **text, double *value) {
    char *end = NULL;
    errno = 0;
    *value = strtod(*text, &end);
    bool found = end != *text && isfinite(*value) && !(errno == ERANGE && *value == 0);
    *text = end;
    return found;
}

static bool is_imaginary_unit(const char *text) {
    return (*text == 'i' || *text == 'j') && !text[1];
}

// "1,5" is not read as 1+5i, because to many people it means one and a half.
static bool parse_scalar(const char *text, void *field) {
    optional_scalar *scalar = field;
    double first = 0;
    *scalar = (optional_scalar){.given = true, .real = strtold(text, NULL)};
    if (!scan_real(&text, &first))
        return false;
    if (is_imaginary_unit(text)) {
        scalar->value.imaginary = first;
        return true;
    }
    scalar->value.real = first;
    return !*text || ((*text == '+' || *text == '-') &&
                      scan_real(&text, &scalar->value.imaginary) && is_imaginary_unit(text));
}

static const value_kind count = {"a whole number, 0 or more", parse_count};
static const value_kind positive = {"a whole number from 1 to 2147483647", parse_positive};
static const value_kind depth = {"a whole number from 8 to 1024", parse_depth};
static const value_kind gpu_limit = {"a whole number, 0 or more", parse_gpu_limit};
static const value_kind bytes = {"a positive whole number of bytes, or one with K, M or G",
                                 parse_bytes};
static const value_kind workspace = {"at least 64K: a whole number of bytes, or one with K, M or G",
                                     parse_workspace};
static const value_kind algorithm = {"auto, keep-c, keep-a, keep-b or split-k", parse_algorithm};
static const value_kind path = {"the name of a file", parse_path};
static const value_kind type = {"s, d, c or z", parse_type};
static const value_kind transposes = {"two of the letters N, T and C, such as TN",
                                      parse_transposes};
static const value_kind placement = {"auto or gpu", parse_placement};
static const value_kind scalar = {"a finite number in the range of a double, such as -0.5 or 1+2i",
                                  parse_scalar};

#define FIELD(name) .offset = offsetof(gemm_request, name)

// The first PLAN_FLAGS are only for `inlay plan`, and `inlay spmm` also omits the next DENSE_FLAGS.
enum { PLAN_FLAGS = 3, DENSE_FLAGS = 11 };

static const flag flags[] = {
    {NULL, "--ranks", "RANKS", &positive, FIELD(ranks),
     "of the job (default: P times Q if both are given, else those started)"},
    {NULL, "--kernel-depth", "DEPTH", &depth, FIELD(kernel_depth),
     "of the CPU's GEMM: 384 with AVX-512, else 256 (default: this CPU's)"},
    {NULL, "--gpu-gflops", "RATE", &positive, FIELD(gpu_gflops),
     "a GPU's peak in the matrices' type (default: 40000 in double, 80000 in float)"},
    {"-N", NULL, "N", &count, FIELD(n), "columns of C, for random matrices"},
    {"-M", NULL, "M", &count, FIELD(m), "rows of C (default: N)"},
    {"-K", NULL, "K", &count, FIELD(k), "columns of op(A) and rows of op(B) (default: N)"},
    {NULL, "--seed", "SEED", &count, FIELD(seed), "of the random matrices (default: 0)"},
    {"-t", "--block", "SIZE", &positive, FIELD(block),
     "block size of the distribution (default: 256)"},
    {"-P", NULL, "ROWS", &positive, FIELD(grid_rows),
     "rows of the grid of ranks (default: nearly square)"},
    {"-Q", NULL, "COLUMNS", &positive, FIELD(grid_columns),
     "columns of the grid; either of -P and -Q implies the other"},
    {NULL, "--algorithm", "NAME", &algorithm, FIELD(algorithm),
     "auto, keep-c, keep-a, keep-b or split-k (default: auto)"},
    {NULL, "--workspace", "SIZE", &workspace, FIELD(workspace),
     "extra host memory a rank (default: 64M, or a quarter of its matrices)"},
    {NULL, "--device-memory", "SIZE", &bytes, FIELD(options.device_memory),
     "the most memory to use on each GPU: bytes, or with K, M or G", .may_differ = true},
    {NULL, "--stats", NULL, NULL, FIELD(stats),
     "report each device of each rank, and every dropped incarnation"},
    {"-o", "--output", "OUT", &path, FIELD(output),
     "write the result: Matrix Market if OUT ends in .mtx or .mm, else .npy"},
    {NULL, "--type", "s|d|c|z", &type, FIELD(type),
     "float, double, or their complex forms (default: the files', else d)"},
    {NULL, "--trans", "XY", &transposes, FIELD(transposes),
     "op for A and B: N as is, T transposed, C conjugated too (default: NN)"},
    {NULL, "--alpha", "ALPHA", &scalar, FIELD(alpha), "such as -0.5 or 1+2i (default: 1)"},
    {NULL, "--beta", "BETA", &scalar, FIELD(beta), "(default: 1 with a file for C, else 0)"},
    {"-c", "--cores", "CORES", &positive, FIELD(options.max_threads),
     "use at most so many cores on each rank", .may_differ = true},
    {"-g", "--gpus", "GPUS", &gpu_limit, FIELD(options.max_gpus),
     "use at most so many GPUs on each rank", .may_differ = true},
    {NULL, "--placement", "auto|gpu", &placement, FIELD(options.placement),
     "with gpu, the CPU runs only what no GPU can (default: auto)", .may_differ = true},
    {NULL, "--runs", "RUNS", &positive, FIELD(runs),
     "multiply so many times, and report the median time (default: 1)"},
    {"-x", "--check", NULL, NULL, FIELD(check),
     "verify the result; unless it passes, write nothing and exit with status 1"},
    {NULL, "--progress", NULL, NULL, FIELD(progress),
     "show progress on stderr (default: if that is a terminal)"},
    {NULL, "--json", NULL, NULL, FIELD(json), "print one JSON object"},
};

const command gemm_command = {
    .name = "gemm",
    .synopsis = "[A B [C]] [OPTIONS]",
    .summary = "Compute alpha op(A) op(B) + beta C, from files or from random matrices.",
    .notes =
        "Files are NumPy's .npy or Matrix Market. Mixed types are promoted as NumPy does.\n"
        "Integers give the exact product as doubles, or are refused if a sum could pass 2^53;\n"
        "--type d lets them round. A vector is a row as A, and a column as B.\n"
        "\n"
        "Examples:\n"
        "  inlay gemm -N 4096 --check\n"
        "  mpirun -n 4 inlay gemm A.mtx B.npy -o C.npy\n",
    .flags = flags + PLAN_FLAGS,
    .flag_count = LENGTH(flags) - PLAN_FLAGS,
    .max_operands = 3,
    .request_size = sizeof(gemm_request),
    .run = gemm_run,
};

const command plan_command = {
    .name = "plan",
    .synopsis = "[A B [C]] [--ranks RANKS] [OPTIONS]",
    .summary = "Show what a GEMM would send and hold on any number of ranks, without running it.",
    .notes =
        "It reads only the files' headers, opens no GPU and needs no launcher. -c, -g and\n"
        "--device-memory describe each rank: by default one core and no GPU, and a GPU has 16G.\n"
        "--device-memory alone implies one GPU. -o, --seed, --placement, --runs and -x do "
        "nothing.\n"
        "\n"
        "Examples:\n"
        "  inlay plan -N 100000 --ranks 1024 -c 16 -g 1\n"
        "  inlay plan A.npy B.npy --ranks 64 --workspace 1G --json\n",
    .flags = flags,
    .flag_count = LENGTH(flags),
    .max_operands = 3,
    .request_size = sizeof(gemm_request),
    .run = plan_run,
};

const command spmm_command = {
    .name = "spmm",
    .synopsis = "A B [C] [OPTIONS]",
    .summary = "Compute alpha op(A) op(B) + beta C from files, where A is sparse.",
    .notes =
        "A is a Matrix Market coordinate file. If B is one too, the result is sparse, and there\n"
        "is no C. Otherwise B and C are dense matrices or vectors, as .npy or Matrix Market.\n"
        "Types and integers are as for inlay gemm. A GPU is used only with --placement gpu.\n"
        "\n"
        "Examples:\n"
        "  inlay spmm A.mtx x.npy -o y.npy --check\n"
        "  mpirun -n 4 inlay spmm A.mtx A.mtx --trans TN -o C.mtx\n",
    .flags = flags + PLAN_FLAGS + DENSE_FLAGS,
    .flag_count = LENGTH(flags) - PLAN_FLAGS - DENSE_FLAGS,
    .max_operands = 3,
    .request_size = sizeof(gemm_request),
    .run = spmm_run,
};
