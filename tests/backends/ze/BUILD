load("//tests:defs.bzl", "c_test", "run_tests", "script_test", "setting")
load("//tools/bazel:cc.bzl", "c_binary", "c_library")

package(default_testonly = True)

HEADERS = {
    "ze": [],
    "ze_newer": ["RECENT"],
}

[c_binary(
    name = "abi_test_program_" + headers,
    srcs = ["abi_test.c"],
    local_defines = defines,
    deps = [
        "//backends/ze",
        "//tests/backends:abi",
        "@inlay_%s//:headers" % headers,
    ],
) for headers, defines in HEADERS.items()]

[run_tests(
    name = "abi_test_" + headers,
    program = "abi_test_program_" + headers,
    tags = ["no_sanitizer"],
) for headers in HEADERS]

c_library(
    name = "application",
    hdrs = ["application.h"],
    linkopts = ["-l:libze_loader.so.1"],
    visibility = ["//tests:__subpackages__"],
    deps = ["@inlay_ze//:headers"],
)

[genrule(
    name = real + "_spirv",
    srcs = ["kernels.cl"],
    outs = [real + ".spv"],
    cmd = "clang-14 -c -O2 -cl-std=CL1.2 -target spir64 -emit-llvm -DREAL=%s $< -o - | " % real +
          "llvm-spirv-14 -o $@",
    tools = ["@inlay_spirv//:environment"],
) for real in [
    "float",
    "double",
]]

genrule(
    name = "float_binary",
    srcs = ["float.spv"],
    outs = ["float.bin"],
    cmd = "ocloc -q -spirv_input -file $< -device dg2-g10 -output float.bin -output_no_suffix " +
          "-out_dir $(@D)/ocloc && mv $(@D)/ocloc/float.bin $@",
    tools = ["@inlay_ocloc//:environment"],
)

IMAGES = [
    "float.spv",
    "double.spv",
    "float.bin",
]

SIZES = {
    "INLAY_SIM_MAX_ALLOCATION": "3M",
    "INLAY_SIM_TAKEN": "4M",
}

c_test(
    name = "backend_test",
    srcs = [
        "module_cases.h",
        "//tests/conformance:fixture.h",
    ],
    data = IMAGES,
    settings = [setting(
        name,
        args = ["$(rootpath %s)" % image for image in IMAGES],
        env = dict(SIZES.items() + env.items()),
        simulate = "ze --memory 16M",
        tags = tags,
    ) for name, env, tags in [
        (
            "",
            {},
            ["threads"],
        ),
        (
            "in_order",
            {
                "INLAY_SIM_ZE_API": "7",
                "ZE_ENABLE_VALIDATION_LAYER": "0",
            },
            ["no_sanitizer"],
        ),
        (
            "validated_without_fp64",
            {
                "INLAY_SIM_FP64": "0",
                "INLAY_SIM_MANAGED": "0",
                "INLAY_SIM_ZE_API": "7",
            },
            ["no_sanitizer"],
        ),
    ]],
    deps = [
        ":application",
        "//backends/ze",
        "//runtime/copy",
        "//tests/drivers:probe",
    ],
)

c_binary(
    name = "report",
    srcs = [
        "//tests/backends/cuda_hip:mock_system.c",
        "//tests/backends/cuda_hip:report.c",
    ],
    linkopts = ["-Wl,--wrap=access,--wrap=dlopen"],
    local_defines = ["SECOND_BACKEND=inlayi_ze_backend"],
    deps = ["//runtime/discovery"],
)

script_test(
    name = "reasons_test",
    data = [
        ":report",
    ],
    settings = [setting(simulate = "cuda,ze")],
)
