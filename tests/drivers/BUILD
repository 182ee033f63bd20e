load("//tests:defs.bzl", "c_test", "script_test", "setting")
load("//tools/bazel:cc.bzl", "c_binary", "c_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

c_library(
    name = "probe",
    hdrs = ["probe.h"],
)

c_library(
    name = "headers",
    hdrs = [
        "core/core.h",
        "cuda/face.h",
    ],
    deps = [
        ":probe",
        "//runtime/type",
        "@inlay_cuda//:headers",
    ],
)

c_binary(
    name = "libcuda.so.1",
    srcs = glob(["core/*.c"]) + ["cuda/driver.c"],
    linkopts = ["-Wl,-Bsymbolic,-soname,libcuda.so.1"],
    linkshared = True,
    deps = [
        ":headers",
        "//backends/cpu",
    ],
)

c_binary(
    name = "libcublas.so.13",
    srcs = [
        "cuda/cublas.c",
        ":libcuda.so.1",
    ],
    linkopts = ["-Wl,-soname,libcublas.so.13"],
    linkshared = True,
    deps = [":headers"],
)

# tests/launch points `simulate` at these libraries, so it builds none of its own.
filegroup(
    name = "simulated",
    srcs = [
        "simulate",
        ":libcublas.so.13",
        ":libcuda.so.1",
    ],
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
