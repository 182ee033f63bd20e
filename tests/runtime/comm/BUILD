load("//tests:defs.bzl", "c_test", "run_tests", "runtime_test", "setting")
load("//tools/bazel:cc.bzl", "c_binary")

c_test(
    name = "communicator_test",
    settings = [setting(
        level,
        args = [level],
        ranks = 3,
    ) for level in [
        "single",
        "funneled",
        "serialized",
        "multiple",
    ]],
    deps = [
        "//tests/support:fixture",
        "//tests/support:world_mpi",
        "@inlay_mpi//:headers",
    ],
)

runtime_test(
    name = "disagreement_test",
    ranks = [
        2,
        3,
    ],
    tcp = [2],
    deps = ["//tests/support:steady_clock"],
)

runtime_test(
    name = "message_test",
    cuda = [2],
    ranks = [
        2,
        3,
    ],
    tcp = [2],
    threads = [2],
    deps = ["//tests/support:steady_clock"],
)

runtime_test(
    name = "progress_thread_test",
    ranks = [2],
    threads = [2],
    deps = [
        "//tests/support:steady_clock",
        "@inlay_mpi//:headers",
    ],
)

UCX_STAND_INS = [
    "libucp.so.0",
    "libuct_cuda.so.0",
]

[c_binary(
    name = library,
    testonly = True,
    linkopts = ["-Wl,-soname," + library],
    linkshared = True,
) for library in UCX_STAND_INS]

DIRECT_TESTS = {
    "direct_test": [],
    "direct_test_as_mpich": ["AS_MPICH"],
}

[c_binary(
    name = name + "_program",
    testonly = True,
    srcs = ["direct_test.c"],
    linkopts = ["-rdynamic"],  # so that dlsym finds the shim's queries
    local_defines = defines,
    deps = [
        "//tests/support",
        "//tests/support:fixture",
        "//tests/support:gpu_aware_mpi",
        "//tests/support:world_mpi",
        "@inlay_mpi//:headers",
    ],
) for name, defines in DIRECT_TESTS.items()]

[run_tests(
    name = name,
    data = UCX_STAND_INS,
    program = name + "_program",
    settings = [setting(
        args = ["--gpus=" + vendor],
        ranks = 2,
        simulate = vendor,
        tags = [] if vendor == "cuda" and not defines else ["no_sanitizer"],
    ) for vendor in [
        "cuda",
        "hip",
        "ze",
    ]],
) for name, defines in DIRECT_TESTS.items()]

c_test(
    name = "confined_test",
    srcs = ["//tests/backends/cuda_hip:mock_system.c"],
    linkopts = [
        "-rdynamic",
        "-Wl,--wrap=access,--wrap=dlopen",
    ],
    settings = [setting(
        ranks = 2,
        simulate = "cuda --devices 2",
        tags = ["no_sanitizer"],
    )],
    deps = ["//runtime:library_mpi"],
)

c_test(
    name = "channel_test",
    settings = [setting(ranks = 2)],
    deps = ["//runtime/comm:mpi"],
)

runtime_test(
    name = "barrier_test",
    ranks = [
        2,
        3,
    ],
    threads = [2],
    deps = ["//tests/support:heap"],
)
