load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "trace",
    hdrs = glob(["*.h"]),
    visibility = [
        "//runtime/data:__pkg__",
        "//runtime/task:__pkg__",
    ],
    deps = [
        "//runtime/comm:transport",
        "//runtime/os",
    ],
)
