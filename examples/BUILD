load("@inlay_mpi//:found.bzl", MPI = "FOUND")
load("@inlay_scalapack//:found.bzl", SCALAPACK = "FOUND")
load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")
load("//tests:defs.bzl", "run_tests", "script_test", "setting")
load("//tests/tools:simulated.bzl", "SIMULATED")
load("//tools/bazel:cc.bzl", "WARNINGS", "c_binary")

package(default_visibility = ["//tests/cluster:__pkg__"])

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

c_binary(
    name = "heat3d",
    srcs = ["heat3d.c"],
    extra_copts = ["-O0"],
    deps = ["//include/inlay:inlay_mpi"],
)

run_tests(
    name = "heat3d_test",
    program = "heat3d",
    settings = [
        setting(ranks = 1),
        setting(ranks = 3),
        setting(
            ranks = 8,
            tcp = True,
        ),
        setting(
            ranks = 2,
            simulate = "cuda --compilers real",
        ),
    ],
    tags = ["no_sanitizer"],
)

ONE_RANK = [
    "backend",
    "custom_gemm",
    "datatypes",
    "first_task",
    "interop",
    "jacobi",
    "module",
    "saxpy",
    "vendor_library",
]

MANY_RANKS = [
    "assemble",
    "cg",
    "cholesky",
    "files",
    "ghosts",
    "global",
]

# Their speed does not matter, and optimising each would triple its time to build.
[c_binary(
    name = name,
    srcs = [name + ".c"],
    extra_copts = ["-O0"],
    deps = ["//include/inlay" if name in ONE_RANK else "//include/inlay:inlay_mpi"],
) for name in ONE_RANK + MANY_RANKS]

cc_library(
    name = "orthogonalise_source",
    textual_hdrs = ["orthogonalise.c"],
)

c_binary(
    name = "orthogonalise",
    srcs = ["orthogonalise_test.c"],
    extra_copts = ["-O0"],
    deps = [
        ":orthogonalise_source",
        "//include/inlay",
    ],
)

cc_binary(
    name = "gram",
    srcs = ["gram.cc"],
    copts = [
        "-std=c++17",
        "-Iinclude",
        "-O0",
    ] + WARNINGS,
    deps = ["//include/inlay:inlay_mpi"],
)

script_test(
    name = "examples_test",
    data = ONE_RANK + SIMULATED + [
        "orthogonalise",
        ":sources",
    ] + (MANY_RANKS + [
        "gram",
        "@inlay_mpi//:environment",
    ] if MPI else []) + ([
        "//tools/pblas:libinlay_pblas.so",
        "@inlay_scalapack//:environment",
    ] if SCALAPACK else []),
)

filegroup(
    name = "sources",
    srcs = glob(
        ["*"],
        exclude = [
            "BUILD",
            "examples_test.sh",
            "orthogonalise_test.c",
        ],
    ),
    visibility = ["//tests:__subpackages__"],
)
