load("//tests:defs.bzl", "c_test", "setting")

exports_files(["fixture.h"])

c_test(
    name = "conformance_test",
    srcs = glob(["*.h"]),
    settings = [
        setting(args = ["cpu"]),
        setting(
            args = ["cuda"],
            simulate = "cuda --devices 2",
        ),
    ],
    tags = ["threads"],
    deps = ["//runtime/discovery"],
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.c",
        "**/*.h",
    ]),
    visibility = ["//tests:__subpackages__"],
)
