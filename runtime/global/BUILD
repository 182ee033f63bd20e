load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "global",
    hdrs = glob(["*.h"]),
    visibility = ["//include/inlay:__pkg__"],
    deps = [
        "//runtime/comm:mpi",
        "//runtime/context",
        "//runtime/copy",
    ],
)
