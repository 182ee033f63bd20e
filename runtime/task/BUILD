load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "task",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/blas:__pkg__",
        "//runtime/dist:__pkg__",
        "//runtime/exchange:__pkg__",
        "//runtime/file:__pkg__",
        "//runtime/global:__pkg__",
    ],
    deps = ["//runtime/context"],
)
