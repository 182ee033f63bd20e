load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "matrix",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/gemm:__pkg__"],
    deps = [
        "//runtime/comm:transport",
        "//runtime/type",
    ],
)
