load("@inlay_mpi//:found.bzl", MPI = "FOUND")
load("//tools/bazel:cc.bzl", "c_binary", "c_library")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

CHECK = [
    "check.c",
    "matvec.c",
    "random.c",
]

# These three are apart from the rest, so that their tests need not compile the runtime.
c_library(
    name = "check",
    srcs = CHECK,
    hdrs = [source[:-1] + "h" for source in CHECK],
    deps = [
        "//include/inlay",
        "//runtime/matrix",
    ],
)

c_library(
    name = "probe",
    srcs = ["probe.c"],
    hdrs = ["probe.h"],
    deps = ["//include/inlay"],
)

LAYOUT = [
    "collisions.c",
    "layout.c",
    "text.c",
]

c_library(
    name = "layout",
    srcs = LAYOUT,
    hdrs = [source[:-1] + "h" for source in LAYOUT],
    deps = [":probe"],
)

c_library(
    name = "commands",
    srcs = glob(
        ["*.c"],
        exclude = CHECK + LAYOUT + [
            "main.c",
            "probe.c",
        ],
    ),
    hdrs = glob(["*.h"]),
    local_defines = ["INLAY_CLI_MPI"] if MPI else [],
    deps = [
        ":check",
        ":layout",
        "//include/inlay:inlay_mpi" if MPI else "//include/inlay",
        "//runtime/gemm",
        "//runtime/matrix",
    ],
)

c_binary(
    name = "inlay",
    srcs = ["main.c"],
    visibility = ["//visibility:public"],
    deps = [":commands"],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
)

# What a machine with no MPI gets, for the tests. It is not optimised, to save them time.
c_binary(
    name = "inlay_without_mpi",
    testonly = True,
    srcs = [":sources"],
    extra_copts = ["-O0"],
    deps = [
        "//include/inlay",
        "//runtime/gemm",
        "//runtime/matrix",
    ],
)
