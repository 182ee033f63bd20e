load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "engine",
    hdrs = glob(
        ["*.h"],
        exclude = ["direct_engine.h"],
    ),
    visibility = [
        "//runtime/blas:__pkg__",
        "//runtime/tile:__pkg__",
    ],
    deps = [
        "//runtime/dist",
        "//runtime/task",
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
        "//runtime/comm:mpi",
        "//runtime/dist",
    ],
)
