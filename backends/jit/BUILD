load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "jit",
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends:__subpackages__",
        "//runtime:__subpackages__",
    ],
    deps = ["//backends/common"],
)
