load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "matrix",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/gemm:__pkg__",
    ],
    deps = [
        "//runtime/comm:transport",
        "//runtime/task",
        "//runtime/type",
    ],
)
