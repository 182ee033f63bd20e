load("//tests:defs.bzl", "run_tests", "script_test", "setting")
load("//tests/tools:simulated.bzl", "SIMULATED")
load("//tools/bazel:cc.bzl", "c_binary")

exports_files(["gemm.c"])

c_binary(
    name = "gemm",
    srcs = ["gemm.c"],
    deps = ["//include/inlay:inlay_mpi"],
)

run_tests(
    name = "gemm_test",
    program = ":gemm",
    settings = [
        setting(ranks = 1),
        setting(ranks = 4),
        setting(
            ranks = 2,
            simulate = "cuda",
        ),
    ],
    tags = ["no_sanitizer"],
)

EXCHANGES = [
    "heat3d",
    "spmv",
]

[c_binary(
    name = name,
    srcs = [name + ".c"],
    extra_copts = ["-O0"],
    deps = ["//include/inlay:inlay_mpi"],
) for name in EXCHANGES]

[run_tests(
    name = name + "_test",
    program = name,
    settings = [
        setting(ranks = 1),
        setting(ranks = 3),
        setting(
            ranks = 8,
            tcp = True,
        ),
    ] + [setting(
        ranks = 2,
        simulate = vendor + " --compilers real",
    ) for vendor in vendors],
    tags = ["no_sanitizer"],
) for name, vendors in zip(
    EXCHANGES,
    [
        ["cuda"],
        [
            "cuda",
            "hip",
            "ze",
        ],
    ],
)]

ONE_RANK = [
    "backend",
    "custom_gemm",
    "interop",
    "saxpy",
    "vendor_library",
]

# Their speed does not matter, and optimising each would triple its time to build.
[c_binary(
    name = name,
    srcs = [name + ".c"],
    extra_copts = ["-O0"],
    deps = ["//include/inlay"],
) for name in ONE_RANK]

script_test(
    name = "examples_test",
    data = ONE_RANK + SIMULATED,
)
