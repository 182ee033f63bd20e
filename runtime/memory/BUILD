load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "memory",
    hdrs = glob(["*.h"]),
    visibility = [
        "//runtime/copy:__pkg__",
        "//runtime/dist:__pkg__",
        "//runtime/graph:__pkg__",
    ],
    deps = [
        "//backends/common",
        "//runtime/trace",
        "//runtime/type",
    ],
)
