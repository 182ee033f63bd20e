load("//tools/bazel:cc.bzl", "c_library")

c_library(
    name = "abi",
    testonly = True,
    textual_hdrs = ["abi.h"],
    visibility = ["//tests/backends:__subpackages__"],
    deps = ["//tests/support"],
)
