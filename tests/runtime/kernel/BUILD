load("//tests:defs.bzl", "c_test", "runtime_test", "script_test", "setting")

c_test(
    name = "kernel_test",
    srcs = glob(["*.h"]) + ["//tests/conformance:fixture.h"],
    settings = [
        setting(
            args = ["cpu"],
            tags = ["threads"],
        ),
        setting(
            name = "real_compilers",
            args = [
                "cuda",
                "hip",
            ],
            simulate = "cuda,hip --compilers real",
            tags = ["no_sanitizer"],
        ),
        setting(
            args = ["ze"],
            simulate = "ze",
            tags = ["no_sanitizer"],
        ),
        setting(
            name = "without_fp64",
            args = ["ze"],
            env = {"INLAY_SIM_FP64": "0"},
            simulate = "ze",
            tags = ["no_sanitizer"],
        ),
    ],
    visibility = ["//tests/conformance:__pkg__"],
    deps = [
        "//runtime/discovery",
        "//runtime/kernel",
    ],
)

runtime_test(
    name = "task_test",
    srcs = [
        "kernels.h",
        "solver_cases.h",
    ],
    cuda = [2],
    gpus = {
        "cuda,hip --compilers real": [0],
        "ze --compilers real": [0],
    },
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
