load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "task",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/engine:__pkg__",
    ],
    deps = ["//runtime/context"],
)
