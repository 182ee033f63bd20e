load("//tests:defs.bzl", "script_test", "setting")
load("//tools/bazel:cc.bzl", "c_binary")

c_binary(
    name = "misuse",
    testonly = True,
    srcs = ["misuse.c"],
    deps = ["//tests/backends/ze:application"],
)

script_test(
    name = "misuse_test",
    data = [":misuse"],
    settings = [setting(simulate = "ze")],
)
