load("@inlay_cuda//:found.bzl", CUDA = "FOUND")
load("@inlay_mpi//:found.bzl", MPI = "FOUND")
load("//tests:defs.bzl", "c_test", "run_tests", "script_test", "setting")

script_test(
    name = "install_test",
    data = [
        "//examples:gemm.c",
        "//tests/headers:all_headers",
        "//tests/headers:program.c",
        "//tests/support:api.h",
        "//tools:installer",
    ] + (["@inlay_mpi//:environment"] if MPI else []),
)

script_test(
    name = "scripts_test",
    data = ["//tools:scripts"],
)

c_test(
    name = "cli_check_test",
    settings = [
        setting(ranks = 1),
        setting(ranks = 4),
    ],
    deps = [
        "//tests/runtime/matrix:ranks",
        "//tools/cli:check",
    ],
)

SERIAL = "//tools/cli:inlay_without_mpi" if MPI else "//tools/cli:inlay"

run_tests(
    name = "cli_test",
    data = [
        "//tools/cli:inlay",
        SERIAL,
        "//tests/drivers:simulated" if CUDA else "//tests/drivers:simulate",
    ] + (["@inlay_mpi//:environment"] if MPI else []),
    program = "cli_test.py",
    settings = [setting(args = [
        "$(rootpath //tools/cli:inlay)",
        "--without-mpi",
        "$(rootpath %s)" % SERIAL,
    ])],
    tags = ["no_sanitizer"],
)
