load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "cpu",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/discovery:__pkg__"],
    deps = ["//backends/cpu_kernels"],
)
