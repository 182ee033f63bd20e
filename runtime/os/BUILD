load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "os",
    hdrs = glob(["*.h"]),
    linkopts = [
        "-pthread",
        "-ldl",
        "-lm",
    ],
    visibility = [
        "//backends:__subpackages__",
        "//runtime:__subpackages__",
    ],
    deps = ["//include/inlay:api"],
)
