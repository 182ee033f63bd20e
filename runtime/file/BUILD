load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "file",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/sparse:__pkg__",
    ],
    deps = [
        "//runtime/context",
        "//runtime/copy",
        "//runtime/io",
        "//runtime/matrix",
    ],
)
