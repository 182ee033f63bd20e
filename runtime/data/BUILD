load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "data",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/task:__pkg__"],
    deps = ["//runtime/type"],
)
