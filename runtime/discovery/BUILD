load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "discovery",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/task:__pkg__"],
    deps = [
        "//backends/common",
        "//backends/cpu",
        "//backends/cuda",
        "//backends/hip",
        "//backends/ze",
        "//runtime/comm:transport",
        "//runtime/copy",
        "//runtime/type",
    ],
)
