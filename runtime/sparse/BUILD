load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "sparse",
    hdrs = glob(["*.h"]),
    visibility = ["//include/inlay:__pkg__"],
    deps = [
        "//runtime/csr",
        "//runtime/file",
    ],
)
