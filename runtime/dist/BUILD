load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "dist",
    hdrs = glob(
        ["*.h"],
        exclude = ["direct_engine.h"],
    ),
    visibility = [
        "//runtime/blas:__pkg__",
        "//runtime/planner:__pkg__",
        "//runtime/tile:__pkg__",
    ],
    deps = [
        "//runtime/context",
        "//runtime/matrix",
        "//runtime/memory",
        "//runtime/recovery",
    ],
)

layer(
    name = "direct",
    hdrs = ["direct_engine.h"],
    visibility = [
        "//runtime/blas:__pkg__",
        "//runtime/small:__pkg__",
    ],
    deps = [
        ":dist",
        "//runtime/comm:mpi",
    ],
)
