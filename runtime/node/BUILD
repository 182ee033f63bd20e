load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "node",
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends:__subpackages__",
        "//runtime:__subpackages__",
    ],
    deps = ["//runtime/os"],
)
