load("//tests:defs.bzl", "c_test", "run_tests", "setting")
load("//tools/bazel:cc.bzl", "c_binary", "c_library")

c_library(
    name = "reference",
    testonly = True,
    hdrs = ["reference.h"],
    visibility = ["//tests/backends:__subpackages__"],
    deps = [
        "//backends/cpu",
        "//tests/support",
    ],
)

c_test(
    name = "backend_test",
    deps = [":reference"],
)

TILE_CASES = [
    "//tests/conformance:fixture.h",
    "//tests/conformance:tile_cases.h",
]

c_test(
    name = "kernel_test",
    srcs = TILE_CASES,
    deps = [":reference"],
)

c_binary(
    name = "kernel_with_fast_math",
    testonly = True,
    srcs = ["kernel_test.c"] + TILE_CASES,
    extra_copts = ["-ffast-math"],
    deps = [":reference"],
)

run_tests(
    name = "kernel_test_fast_math",
    program = ":kernel_with_fast_math",
    tags = ["no_sanitizer"],
)

FAKES = {
    "libfake_openblas.so": ["FAKE_OPENBLAS"],
    "libfake_mkl.so": ["FAKE_MKL"],
    "libfake_reference.so": [],
}

[c_binary(
    name = name,
    testonly = True,
    srcs = [
        "fake_blas.c",
        "fake_blas.h",
    ],
    linkshared = True,
    local_defines = defines,
) for name, defines in FAKES.items()]

c_test(
    name = "blas_test",
    srcs = ["fake_blas.h"],
    data = FAKES.keys(),
    settings = [setting(
        args = ["$(rootpath %s)" % name for name in FAKES],
        loads = [
            "libblis.so.4",
            "libopenblas.so.0",
        ],
    )],
    tags = ["threads"],
    deps = [":reference"],
)
