load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "cuda_hip",
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends/cuda:__pkg__",
        "//backends/hip:__pkg__",
    ],
    deps = ["//backends/jit"],
)
