load("//tools/bazel:cc.bzl", "layer")

# The table that the layers above call through. It knows nothing of MPI.
layer(
    name = "transport",
    hdrs = ["transport.h"],
    visibility = [
        "//runtime/discovery:__pkg__",
        "//runtime/io:__pkg__",
        "//runtime/remote:__pkg__",
        "//runtime/trace:__pkg__",
    ],
    deps = ["//runtime/node"],
)

layer(
    name = "mpi",
    hdrs = glob(["mpi*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/engine:__pkg__",
        "//runtime/exchange:__pkg__",
        "//runtime/global:__pkg__",
    ],
    deps = [
        ":transport",
        "//runtime/type",
        "@inlay_mpi//:headers",
    ],
)
