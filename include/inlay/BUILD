load("//tools/bazel:cc.bzl", "layer")

exports_files(["inlay.f90"])

ENTRIES = [
    "inlay.h",
    "inlay_mpi.h",
]

# Declarations and the device interface. They depend on nothing, and everything depends on them.
layer(
    name = "api",
    hdrs = glob(
        ["*.h"],
        exclude = ENTRIES,
    ),
    visibility = [
        "//backends:__subpackages__",
        "//runtime:__subpackages__",
    ],
)

# What users include. Only these reach down to the definitions.
layer(
    name = "inlay",
    hdrs = ["inlay.h"],
    visibility = [
        "//:__pkg__",
        "//examples:__pkg__",
        "//runtime:__pkg__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        "//runtime/blas",
        "//runtime/context",
        "//runtime/copy",
        "//runtime/file",
        "//runtime/kernel",
        "//runtime/level3",
        "//runtime/matrix",
        "//runtime/task",
    ],
)

layer(
    name = "inlay_mpi",
    hdrs = ["inlay_mpi.h"],
    visibility = [
        "//:__pkg__",
        "//examples:__pkg__",
        "//runtime:__pkg__",
        "//tools/bench:__pkg__",
    ],
    deps = [
        ":inlay",
        "//runtime/comm:mpi",
        "//runtime/exchange",
        "//runtime/global",
        "//runtime/sparse",
    ],
)
