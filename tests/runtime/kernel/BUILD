load("//tests:defs.bzl", "c_test", "runtime_test", "script_test", "setting")

c_test(
    name = "kernel_test",
    srcs = glob(["*.h"]) + ["//tests/conformance:fixture.h"],
    settings = [
        setting(
            args = ["cpu"],
            tags = ["threads"],
        ),
    ],
    deps = [
        "//runtime/discovery",
        "//runtime/kernel",
    ],
)

runtime_test(
    name = "task_test",
    srcs = ["kernels.h"],
    ranks = [
        0,
        2,
    ],
    threads = [0],
    deps = ["//runtime/kernel"],
)

script_test(
    name = "compile_test",
    data = [
        "vectorised.c",
        "//tests/headers:all_headers",
    ],
    settings = [setting(
        compiler,
        args = [compiler],
    ) for compiler in [
        "gcc",
        "clang",
    ]],
)

filegroup(
    name = "sources",
    srcs = glob(["*.h"]) + ["kernel_test.c"],
    visibility = ["//tests:__subpackages__"],
)
