load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "dist",
    hdrs = glob(["*.h"]),
    visibility = [
        "//runtime/blas:__pkg__",
        "//runtime/engine:__pkg__",
        "//runtime/planner:__pkg__",
    ],
    deps = [
        "//runtime/context",
        "//runtime/matrix",
        "//runtime/memory",
        "//runtime/recovery",
    ],
)
