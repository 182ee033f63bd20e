load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "tile",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/blas:__pkg__"],
    deps = ["//runtime/engine"],
)
