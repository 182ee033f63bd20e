load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "exchange",
    hdrs = glob(["*.h"]),
    visibility = [
        "//include/inlay:__pkg__",
        "//runtime/csr:__pkg__",
    ],
    deps = [
        "//runtime/comm:mpi",
        "//runtime/copy",
        "//runtime/task",
    ],
)
