load("@inlay_cuda//:found.bzl", CUDA = "FOUND")
load("//tests:defs.bzl", "c_test", "script_test", "setting", "simulated")

LIBRARY = "//tools/pblas:libinlay_pblas.so"

c_test(
    name = "pblas_test",
    srcs = [
        "argument_cases.h",
        "fixture.h",
        "gpu_cases.h",
        "problem.c",
        "problem.h",
        "process_cases.h",
        "routine_cases.h",
        LIBRARY,
    ],
    data = ["@inlay_scalapack//:environment"],
    extra_copts = ["-fopenmp"],
    linkopts = ["-fopenmp"],
    settings = [
        setting(
            ranks = 2,
            tags = ["no_sanitizer"],
        ),
        setting(
            "huge",
            env = {"INLAY_TEST_HUGE": "1"},
            ranks = 2,
            tags = ["manual"],
        ),
        setting(
            args = [
                "--gpus=cuda",
                "--threads",
            ],
            ranks = 4,
            simulate = "cuda --devices 4",
            tags = ["no_sanitizer"],
        ),
        setting(
            args = ["--gpus=hip"],
            ranks = 2,
            simulate = "hip --devices 2",
        ),
        setting(
            args = ["--gpus=ze"],
            ranks = 2,
            simulate = "ze --devices 2",
            tags = ["no_sanitizer"],
        ),
    ],
    deps = [
        "//tests/drivers:probe",
        "//tests/support:guarded_square",
        "//tests/support:world_mpi",
        "@inlay_scalapack//:headers",
    ],
)

SCRIPT_DATA = [
    LIBRARY,
    "//tests/headers:all_headers",
    "@inlay_mpi//:environment",
    "@inlay_scalapack//:environment",
]

GIVEN_THE_LIBRARY = [setting(args = ["$(rootpath %s)" % LIBRARY])]

script_test(
    name = "netlib_test",
    data = SCRIPT_DATA + ["//tools/pblas:sources"],
    settings = GIVEN_THE_LIBRARY,
)

script_test(
    name = "routes_test",
    data = SCRIPT_DATA + [
        "caller.c",
        "caller.f90",
        "wide_blacs.c",
        "//include/inlay:inlay.f90",
    ] + ([simulated("cuda")] if CUDA else []),
    settings = GIVEN_THE_LIBRARY,
)

script_test(
    name = "module_test",
    data = [
        "//include/inlay:inlay.f90",
        "//tests/headers:all_headers",
    ],
)

exports_files([
    "caller.c",
    "module.f90",
    "wide_blacs.c",
])
