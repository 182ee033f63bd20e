load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "cpu_kernels",
    hdrs = glob(["*.h"]),
    visibility = ["//backends/cpu:__pkg__"],
    deps = ["//backends/common"],
)
