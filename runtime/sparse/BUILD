load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/bazel:cc.bzl", "layer")

layer(
    name = "sparse",
    hdrs = glob(["*.h"]),
    visibility = ["//include/inlay:__pkg__"],
    deps = [
        "//runtime/csr",
        "//runtime/exchange",
        "//runtime/file",
    ],
)

# For an `inlay` program without MPI; see ghosts.h.
cc_library(
    name = "one_rank",
    hdrs = glob(
        ["*.h"],
        exclude = ["redistribute.h"],
    ),
    visibility = ["//runtime:__pkg__"],
    deps = [
        "//runtime/csr",
        "//runtime/file",
    ],
)
