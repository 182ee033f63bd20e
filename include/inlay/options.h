// The settings of a context, for inlay_open. A field that is zero takes its default. If its comment
// starts with an environment variable, that variable is tried before the default. A bad value is an
// error that names the setting.
#ifndef INLAY_OPTIONS_H
#define INLAY_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum inlay_placement {
    INLAY_PLACE_AUTO = 0, // where the task is estimated to finish first
    INLAY_PLACE_GPU       // the CPU runs only what no GPU can
} inlay_placement;

typedef enum inlay_host_registration {
    INLAY_REGISTER_AUTO = 0, // where that is measured to beat staging
    INLAY_REGISTER_NEVER,
    INLAY_REGISTER_ALWAYS // wherever that is safe
} inlay_host_registration;

enum { INLAY_NO_GPUS = -1, INLAY_MAX_GPUS = 16, INLAY_MAX_THREADS = 1024 };

// Cores are numbered below this, which is the most that Linux can be built for.
enum { INLAY_MAX_CORES = 8192 };

typedef struct inlay_options {
    // INLAY_BACKENDS. The backends to use, such as "cpu,cuda"; each must be available. The CPU is
    // always used. Default: all that are found.
    const char *backends;

    // INLAY_THREADS. The number of worker threads, counting the calling thread. It is used even if
    // there are fewer cores. Default: this rank's share of the cores.
    int threads;

    // An upper limit on the number of worker threads.
    int max_threads;

    // INLAY_GPUS. The GPUs that run this rank's tasks, such as "0,2", counted from 0 over all that
    // were found. Default: the application's current device, else this rank's share of the node's.
    const char *gpus;

    // An upper limit on the number of this rank's GPUs, or INLAY_NO_GPUS to use none.
    int max_gpus;

    // INLAY_DEVICE_MEMORY (bytes, or with K, M or G). The most memory that tasks use on each GPU.
    // Default: 90% of what is free, divided among the ranks that share the GPU.
    int64_t device_memory;

    // INLAY_BLAS. The CPU's GEMM: "builtin" for Inlay's kernel, "system" for a BLAS library that
    // Inlay finds, or the path of a library. The default, "auto", is "builtin" where that is known
    // to be faster, and otherwise "system". Inlay checks OpenBLAS, MKL and BLIS itself. Any other
    // library must be thread-safe and unthreaded.
    const char *blas;

    // INLAY_KERNEL_CACHE. The absolute path of the folder that keeps compiled GPU kernels, or
    // "off". One that others can write to is not used. Default: $XDG_CACHE_HOME/inlay/kernels, else
    // ~/.cache/inlay/kernels.
    const char *kernel_cache;

    // INLAY_LOG (0 or 1). Print a summary of what ran where on stderr when the context closes.
    bool log;

    // INLAY_PLACEMENT ("auto" or "gpu").
    inlay_placement placement;

    // The most tasks and messages that may be submitted and unfinished on this rank. Default: 4096.
    int window;

    // For Level Zero, which has no process-wide context: the application's own ze_context_handle_t,
    // so that Inlay can use its memory and streams. See docs/devices.md.
    void *native_context;

    // The application's own backends, tried after the built-in ones. See backend.h.
    const struct inlay_backend *extra_backends;
    int extra_backend_count;

    // INLAY_GPU_AWARE_MPI=0. Copy every message through host memory, even if the MPI library
    // reports that it is GPU-aware. docs/tasks.md says what is sent directly otherwise.
    bool no_gpu_aware_mpi;

    // INLAY_GPU_AWARE_MPI=1. Assume that MPI can use every GPU's memory, without asking it. If it
    // cannot, it may crash. `no_gpu_aware_mpi` takes precedence.
    bool force_gpu_aware_mpi;

    // INLAY_STALL_TIMEOUT (seconds, such as 600 or 0.5). When no rank has made progress for this
    // long, each prints what it is waiting for on stderr. On several ranks the wait then fails with
    // that report, and the context can only be closed. Choose more than twice the longest task, and
    // more than the longest time that a rank stays outside Inlay while another waits. All ranks use
    // the longest timeout that any of them sets. Default: none.
    double stall_timeout;

    // INLAY_RECOVERY=0. Do not keep the log from which a lost GPU's tasks are run again. Losing a
    // GPU then fails the wait, if it held results or was running tasks. See docs/recovery.md.
    bool no_recovery;

    // INLAY_RECOVERY_MEMORY (bytes, or with K, M or G). When that log holds this much host memory,
    // Inlay empties it by copying the GPU's results to the host. Default: an eighth of this rank's
    // share of the node's memory.
    int64_t recovery_memory;

    // INLAY_TRACE and INLAY_GRAPH. Files for a trace that Perfetto shows, and for the task graph in
    // DOT. Each is replaced at open, and all ranks add to it at each wait. Rank 0's settings count
    // for all. See docs/tracing.md.
    const char *trace, *graph;

    // INLAY_HOST_REGISTRATION ("auto", 0 or 1). Whether inlay_gemm pins operands in ordinary host
    // memory for the length of a call. See docs/gemm.md, "Arrays in host memory".
    inlay_host_registration host_registration;

    // What inlay_start_drivers returned. Inlay judges whether a GPU is worth starting by how long
    // its driver takes to load, and cannot time one that is loaded already.
    double driver_seconds;
} inlay_options;

#endif
