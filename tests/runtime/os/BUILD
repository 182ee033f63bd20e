load("//tests:defs.bzl", "c_test")
load("//tools/bazel:cc.bzl", "c_library")

c_library(
    name = "environment",
    testonly = True,
    hdrs = ["environment.h"],
    visibility = ["//tests:__subpackages__"],
)

c_test(
    name = "limits_test",
    deps = [
        ":environment",
        "//runtime/node",
    ],
)

c_test(
    name = "base_test",
    deps = ["//runtime/os"],
)

c_test(
    name = "traps_test",
    deps = ["//runtime/os"],
)
