load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "context",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/task:__pkg__"],
    deps = [
        "//runtime/copy",
        "//runtime/matrix",
        "//runtime/recovery",
        "//runtime/remote",
        "//runtime/sched",
        "//runtime/trace",
    ],
)
