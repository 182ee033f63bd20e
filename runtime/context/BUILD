load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "context",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/blas:__pkg__",
        "//runtime/dist:__pkg__",
        "//runtime/exchange:__pkg__",
        "//runtime/file:__pkg__",
        "//runtime/global:__pkg__",
        "//runtime/task:__pkg__",
    ],
    deps = [
        "//runtime/copy",
        "//runtime/matrix",
        "//runtime/recovery",
        "//runtime/remote",
        "//runtime/sched",
        "//runtime/trace",
    ],
)
