load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "copy",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime:__subpackages__"],
    deps = [
        "//backends/common",
        "//runtime/type",
    ],
)
