load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "copy",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime:__subpackages__",
    ],
    deps = [
        "//backends/common",
        "//runtime/type",
    ],
)
