load("//tests:defs.bzl", "c_test", "run_tests", "script_test", "setting")

exports_files([
    "fixture.h",
    "tile_cases.h",
])

c_test(
    name = "conformance_test",
    srcs = glob(["*.h"]),
    settings = [
        setting(
            args = ["cpu"],
            tags = ["threads"],
        ),
        setting(
            args = ["cuda"],
            simulate = "cuda --devices 2",
            tags = ["threads"],
        ),
        setting(
            args = ["hip"],
            simulate = "hip --devices 2",
            tags = ["threads"],
        ),
        setting(
            name = "own_gemm_real_compilers",
            args = [
                "cuda",
                "hip",
            ],
            env = {"INLAY_SIM_MANAGED": "0"},
            simulate = "cuda,hip --hide blas --compilers real",
            tags = ["no_sanitizer"],
        ),
        setting(
            args = ["hip"],
            simulate = "hip6",
            tags = ["no_sanitizer"],
        ),
        setting(
            args = ["hip"],
            simulate = "hip7",
            tags = ["no_sanitizer"],
        ),
        setting(
            args = ["ze"],
            simulate = "ze --devices 2",
            tags = ["threads"],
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
    ] + [setting(
        name = name,
        args = ["--tiles"] + simulate.split(" ")[0].split(","),
        simulate = simulate,
        tags = ["no_sanitizer"],
    ) for name, simulate in [
        ("tiles", "cuda,hip"),
        ("tiles", "ze"),
        ("own_tiles_real_compiler", "cuda --hide blas --compilers real"),
    ]],
    deps = [
        "//backends/jit",
        "//runtime/discovery",
        "//tests/drivers:probe",
    ],
)

run_tests(
    name = "on_real",
    data = [
        ":conformance_test_program",
        "//tests/runtime/kernel:kernel_test_program",
    ],
    program = "on_real.sh",
    settings = [setting(
        name = maker,
        args = [backend],
        tags = ["gpu_" + maker],
    ) for maker, backend in [
        ("nvidia", "cuda"),
        ("amd", "hip"),
        ("intel", "ze"),
    ]],
    tags = ["no_sanitizer"],
)

script_test(
    name = "hardware_test",
    data = [":conformance_test_program"],
    settings = [setting(simulate = "cuda")],
)

filegroup(
    name = "sources",
    srcs = glob([
        "**/*.c",
        "**/*.h",
    ]) + ["//tests/drivers:probe.h"],
    visibility = ["//tests:__subpackages__"],
)
