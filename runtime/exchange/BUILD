load("//tools/bazel:cc.bzl", "layer")

SPEC = [
    "directory.h",
    "index_range.h",
    "spec.h",
]

# Matching indices to their owners, which needs no MPI.
layer(
    name = "spec",
    hdrs = SPEC,
    visibility = ["//runtime/csr:__pkg__"],
    deps = ["//runtime/context"],
)

layer(
    name = "exchange",
    hdrs = glob(
        ["*.h"],
        exclude = SPEC,
    ),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/sparse:__pkg__",
    ],
    deps = [
        ":spec",
        "//runtime/comm:mpi",
        "//runtime/context",
        "//runtime/copy",
    ],
)
