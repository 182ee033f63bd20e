load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "csr",
    hdrs = glob(["*.h"]),
    visibility = ["//runtime/sparse:__pkg__"],
    deps = ["//runtime/exchange:spec"],
)
