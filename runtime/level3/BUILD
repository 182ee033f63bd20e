load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "level3",
    hdrs = glob(
        ["*.h"],
        exclude = ["direct.h"],
    ),
    visibility = ["//include/inlay:__pkg__"],
    deps = ["//runtime/blas"],
)

# The drop-in's small calls, which need MPI.
layer(
    name = "direct",
    hdrs = ["direct.h"],
    visibility = ["//runtime:__pkg__"],
    deps = [
        ":level3",
        "//runtime/blas:direct",
    ],
)
