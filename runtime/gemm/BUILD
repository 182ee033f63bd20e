load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "gemm",
    hdrs = glob(["*.h"]),
    visibility = ["//include/inlay:__pkg__"],
    deps = [
        "//runtime/comm:transport",
        "//runtime/data",
        "//runtime/matrix",
        "//runtime/task",
    ],
)
