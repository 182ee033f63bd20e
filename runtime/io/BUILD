load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "io",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/file:__pkg__"],
    deps = [
        "//runtime/comm:transport",
        "//runtime/node",
        "//runtime/type",
    ],
)
