load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "small",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/blas:__pkg__"],
    deps = [
        "//runtime/engine:direct",
        "//runtime/planner",
    ],
)
