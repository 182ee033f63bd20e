load("@inlay_cuda//:found.bzl", CUDA = "FOUND")
load("@inlay_hip//:found.bzl", HIP = "FOUND", HIP_MAJOR = "MAJOR")
load("//tests:defs.bzl", "c_test", "script_test", "setting")

HIP_RUNTIME = "libamdhip64.so.%d" % HIP_MAJOR

c_test(
    name = "program_test",
    srcs = ["mock.h"],
    tags = ["threads"],
    deps = ["//backends/jit"],
)

c_test(
    name = "disk_cache_test",
    srcs = [
        "mock.h",
        "scratch.h",
    ],
    deps = ["//runtime/discovery"],
)

c_test(
    name = "compiler_test",
    srcs = [
        "sample.h",
        "scratch.h",
    ],
    settings = [
        setting(
            "nvrtc",
            args = ["nvrtc"],
            loads = ["libnvrtc.so.13"],
        ),
        setting(
            "hiprtc",
            args = [
                "hiprtc",
                HIP_RUNTIME,
            ],
            loads = [HIP_RUNTIME],
        ),
        setting(
            "ocloc",
            args = ["ocloc"],
            loads = ["libocloc.so"],
        ),
    ],
    tags = ["no_sanitizer"],
    deps = ["//runtime/discovery"],
)

c_test(
    name = "device_test",
    srcs = [
        "sample.h",
        "scratch.h",
        "//tests/conformance:fixture.h",
    ],
    settings = [setting(
        args = [vendor],
        simulate = vendor,
    ) for vendor in [
        "cuda",
        "hip",
        "ze",
    ]],
    tags = ["no_sanitizer"],
    deps = [
        "//runtime/discovery",
        "//tests/backends/cpu:reference",
    ],
)

script_test(
    name = "compiler_abi_test",
    data = [
        "compiler_abi.cc",
        "//tests/headers:all_headers",
    ] + (["@inlay_cuda//:environment"] if CUDA else []) + (["@inlay_hip//:environment"] if HIP else []),
)

script_test(
    name = "spirv_test",
    data = [
        "//tests/headers:all_headers",
        "//tools/spirv",
    ],
)
