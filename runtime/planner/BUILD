load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "planner",
    hdrs = glob(["*.h"]),
    visibility = [
        "//runtime/blas:__pkg__",
        "//runtime/small:__pkg__",
    ],
    deps = ["//runtime/dist"],
)
