load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "gemm",
    hdrs = glob(["*.h"]),
    visibility = ["//include/inlay:__pkg__"],
    deps = [
        "//runtime/matrix",
        "//runtime/task",
    ],
)
