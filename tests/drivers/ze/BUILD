load("//tools/bazel:cc.bzl", "c_binary")

package(default_testonly = True)

c_binary(
    name = "libze_simulated.so.1",
    srcs = [":sources"],
    linkopts = ["-Wl,-Bsymbolic,-soname,libze_simulated.so.1"],
    linkshared = True,
    deps = [
        "//tests/drivers:core",
        "@inlay_opencl//:headers",
        "@inlay_spirv//:headers",
        "@inlay_ze//:headers",
    ],
)

filegroup(
    name = "sources",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "simulated",
    srcs = [
        ":libze_simulated.so.1",
        "//tests/drivers:simulate",
    ],
    visibility = ["//visibility:public"],
)
