load("//tests:defs.bzl", "c_test", "runtime_test", "setting")

runtime_test(
    name = "contract_test",
    srcs = ["problem.h"],
    cuda = [
        0,
        3,
    ],
    ranks = [
        0,
        3,
    ],
    sanitize_ranks = False,
    deps = ["//tests/support:heap"],
)

runtime_test(
    name = "gemm_test",
    srcs = [
        "layouts.h",
        "problem.h",
    ],
    cuda = [
        0,
        2,
    ],
    devices = 2,
    ranks = [
        0,
        2,
        3,
        6,
    ],
    threads = [0],
)

LEVEL3_SOURCES = [
    "layouts.h",
    "level3_problem.h",
    "level3_stability.h",
    "problem.h",
]

runtime_test(
    name = "level3_test",
    srcs = LEVEL3_SOURCES,
    ranks = [
        0,
        2,
        3,
        5,
        6,
    ],
    sanitize_ranks = False,
    threads = [0],
)

runtime_test(
    name = "level3_gpu_test",
    srcs = LEVEL3_SOURCES,
    cuda = [
        0,
        3,
    ],
    devices = 2,
    gpus = {
        "hip": [0],
        "ze": [0],
    },
    sanitize_ranks = False,
    deps = [
        "//tests/runtime/memory:losable_gpus",
        "//tests/support:guarded_square",
    ],
)

runtime_test(
    name = "level3_direct_test",
    srcs = LEVEL3_SOURCES,
    ranks = [
        3,
        4,
    ],
    deps = ["//runtime:library_mpi"],
)

# A sanitizer's own memory would be measured too.
c_test(
    name = "memory_test",
    settings = [setting(ranks = 2)],
    tags = ["no_sanitizer"],
    deps = [
        "//tests/support:fixture",
        "//tests/support:world_mpi",
    ],
)

c_test(
    name = "plan_test",
    srcs = [
        "dry_run.h",
        "products.h",
    ],
    deps = ["//runtime:library"],
)

c_test(
    name = "plan_gpu_test",
    srcs = [
        "dry_run.h",
        "products.h",
    ],
    deps = ["//runtime:library"],
)

c_test(
    name = "call_history_test",
    deps = ["//runtime:library"],
)

runtime_test(
    name = "placement_test",
    ranks = [
        0,
        4,
    ],
    sanitize_ranks = False,
    threads = [0],
    deps = ["//tests/support:steady_clock"],
)

c_test(
    name = "resident_test",
    srcs = [
        "losses.h",
        "problem.h",
    ],
    settings = [setting(
        args = ["--gpus=" + vendor],
        ranks = ranks,
        simulate = vendor + " --devices 2",
        tags = [] if vendor == "cuda" else ["no_sanitizer"],
    ) for vendor, ranks in [
        ("cuda", 2),
        ("hip", 3),
        ("ze", 2),
    ]],
    deps = [
        "//tests/runtime/memory:losable_gpus",
        "//tests/support:gpu_aware_mpi",
        "//tests/support:world_mpi",
    ],
)

c_test(
    name = "random_losses_test",
    srcs = [
        "layouts.h",
        "problem.h",
    ],
    settings = [setting(
        args = ["--gpus=" + vendor],
        ranks = ranks,
        simulate = vendor + " --devices 2",
        tags = [] if ranks == 2 else ["no_sanitizer"],
    ) for vendor, ranks in [
        ("cuda", 2),
        ("hip", 4),
    ]],
    deps = [
        "//tests/runtime/memory:losable_gpus",
        "//tests/support:gpu_aware_mpi",
        "//tests/support:world_mpi",
    ],
)

runtime_test(
    name = "restart_test",
    srcs = [
        "layouts.h",
        "losses.h",
        "problem.h",
    ],
    cuda = [
        0,
        3,
    ],
    devices = 2,
    gpus = {
        "hip": [0],
        "ze": [0],
    },
    sanitize_gpus = False,
    sanitize_ranks = False,
    deps = ["//tests/runtime/memory:losable_gpus"],
)

runtime_test(
    name = "special_values_test",
    cuda = [
        0,
        2,
    ],
    gpus = {
        "cuda --hide blas": [0],
        "ze": [0],
    },
    ranks = [
        0,
        3,
    ],
    sanitize = False,
)

runtime_test(
    name = "streaming_test",
    srcs = ["problem.h"],
    gpus = {
        "cuda": [2],
        "hip": [2],
        "ze": [2],
    },
    sanitize = False,
)

runtime_test(
    name = "registration_test",
    srcs = ["problem.h"],
    cuda = [0],
    devices = 2,
    gpus = {
        "hip": [0],
        "ze": [0],
    },
    sanitize_gpus = False,
    threads = [0],
    deps = ["//tests/runtime/memory:losable_gpus"],
)

runtime_test(
    name = "registration_mpi_test",
    srcs = ["problem.h"],
    cuda = [2],
    sanitize = False,
    deps = [
        "//tests/runtime/memory:losable_gpus",
        "@inlay_mpi//:headers",
    ],
)

runtime_test(
    name = "tuning_test",
    srcs = [
        "problem.h",
        "timings.c",
        "timings.h",
    ],
    cuda = [0],
    gpus = {
        "hip": [0],
        "ze": [0],
    },
    sanitize_gpus = False,
    deps = ["//tests/runtime/memory:losable_gpus"],
)

c_test(
    name = "backups_test",
    deps = ["//runtime:library"],
)

runtime_test(
    name = "deferral_test",
    srcs = [
        "problem.h",
        "timings.c",
        "timings.h",
    ],
    cuda = [2],
    devices = 2,
    deps = ["//tests/runtime/memory:losable_gpus"],
)

filegroup(
    name = "gpu_check_sources",
    srcs = [
        "gemm_test.c",
        "layouts.h",
        "problem.h",
    ],
    visibility = ["//tests/tools:__pkg__"],
)
