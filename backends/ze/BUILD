load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "ze",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/discovery:__pkg__"],
    deps = ["//backends/jit"],
)
