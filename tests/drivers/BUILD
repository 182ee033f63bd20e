load("//tests:defs.bzl", "c_test", "script_test", "setting")
load("//tools/bazel:cc.bzl", "c_library")
load(":libraries.bzl", "vendor_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

c_library(
    name = "probe",
    hdrs = ["probe.h"],
)

c_library(
    name = "core_headers",
    hdrs = ["core/core.h"],
    deps = [
        ":probe",
        "//runtime/type",
    ],
)

# Each driver links a copy of its own, with -Bsymbolic.
c_library(
    name = "core",
    srcs = glob(["core/*.c"]),
    deps = [
        ":core_headers",
        "//backends/cpu",
    ],
    alwayslink = True,
)

c_library(
    name = "common_headers",
    hdrs = glob(["common/*.h"]),
    deps = [":core_headers"],
)

# What the faces of CUDA and HIP share.
c_library(
    name = "common",
    srcs = glob(["common/*.c"]),
    deps = [
        ":common_headers",
        ":core",
    ],
    alwayslink = True,
)

c_library(
    name = "cuda_face",
    hdrs = ["cuda/face.h"],
    deps = [
        ":common_headers",
        "@inlay_cuda//:headers",
    ],
)

vendor_library(
    name = "cuda/libcuda.so.1",
    srcs = [
        "cuda/driver.c",
        "cuda/module.c",
    ],
    deps = [
        ":common",
        ":cuda_face",
    ],
)

vendor_library(
    name = "cuda/libcublas.so.13",
    srcs = [
        "cuda/cublas.c",
        ":cuda/libcuda.so.1",
    ],
    deps = [":cuda_face"],
)

# tests/launch points `simulate` at these libraries, so it builds none of its own.
filegroup(
    name = "simulated_cuda",
    srcs = [
        "simulate",
        ":cuda/libcublas.so.13",
        ":cuda/libcuda.so.1",
    ],
    visibility = ["//visibility:public"],
)

alias(
    name = "simulated",
    actual = ":simulated_cuda",
    visibility = ["//visibility:public"],
)

c_test(
    name = "misuse_test",
    settings = [setting(simulate = "cuda --devices 2")],
    tags = ["no_sanitizer"],
    deps = [
        ":probe",
        "//backends/cuda",
    ],
)

script_test(
    name = "simulate_test",
    data = glob([
        "common/*",
        "core/*",
        "cuda/*",
    ]) + [
        "probe.h",
        "simulate",
        "//tests/headers:all_headers",
        "@inlay_cuda//:environment",
    ],
)

script_test(
    name = "gpu_check_test",
    data = [
        ":simulated",
        "//tests/conformance:sources",
        "//tests/headers:all_headers",
        "//tests/support:test.h",
        "//tools:gpu-check",
        "//tools/bench:gpu.c",
        "//tools/cli:sources",
    ],
)

exports_files(["simulate"])
