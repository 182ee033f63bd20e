load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "common",
    hdrs = glob(["*.h"]),
    visibility = [
        "//backends:__subpackages__",
        "//runtime:__subpackages__",
    ],
    deps = [
        "//runtime/node",
        "//runtime/type",
    ],
)
