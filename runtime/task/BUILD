load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "task",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/exchange:__pkg__",
        "//runtime/gemm:__pkg__",
        "//runtime/global:__pkg__",
        "//runtime/matrix:__pkg__",
    ],
    deps = [
        "//runtime/comm:transport",
        "//runtime/copy",
        "//runtime/data",
        "//runtime/discovery",
        "//runtime/kernel",
        "//runtime/trace",
    ],
)
