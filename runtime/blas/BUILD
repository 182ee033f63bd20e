load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "blas",
    hdrs = glob(
        ["*.h"],
        exclude = ["*_direct.h"],
    ),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/level3:__pkg__",
    ],
    deps = [
        "//runtime/context",
        "//runtime/dist",
        "//runtime/engine",
        "//runtime/matrix",
        "//runtime/planner",
        "//runtime/tile",
    ],
)

# The drop-in's small calls, which need MPI.
layer(
    name = "direct",
    hdrs = glob(["*_direct.h"]),
    visibility = ["//runtime/level3:__pkg__"],
    deps = [
        ":blas",
        "//runtime/engine:direct",
        "//runtime/small",
    ],
)
