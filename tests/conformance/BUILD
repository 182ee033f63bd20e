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
        setting(
            args = ["ze"],
            simulate = "ze --devices 2",
        ),
        setting(
            name = "in_order_without_fp64",
            args = ["ze"],
            env = {
                "INLAY_SIM_FP64": "0",
                "INLAY_SIM_MANAGED": "0",
                "INLAY_SIM_ZE_API": "7",
                "ZE_ENABLE_VALIDATION_LAYER": "0",
            },
            simulate = "ze",
            tags = ["no_sanitizer"],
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
