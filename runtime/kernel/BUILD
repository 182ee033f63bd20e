load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "kernel",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/sched:__pkg__",
    ],
    deps = [
        "//backends/jit",
        "//runtime/type",
    ],
)
