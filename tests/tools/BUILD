load("@inlay_mpi//:found.bzl", MPI = "FOUND")
load("//tests:defs.bzl", "c_test", "run_tests", "script_test", "setting")
load(":simulated.bzl", "SIMULATED")

script_test(
    name = "install_test",
    data = [
        "//:MODULE.bazel",
        "//examples:gemm.c",
        "//tests/headers:all_headers",
        "//tests/headers:program.c",
        "//tests/tools/pblas:caller.c",
        "//tests/tools/pblas:module.f90",
        "//tests/tools/pblas:wide_blacs.c",
        "//tools:installer",
    ] + (["@inlay_mpi//:environment"] if MPI else []),
)

script_test(
    name = "bench_gemm_test",
    data = [
        "//tools/bench:gemm",
        "//tools/bench:routines",
        "//tools/bench:scripts",
        "//tools/pblas:libinlay_pblas.so",
        "@inlay_scalapack//:environment",
    ],
)

script_test(
    name = "bench_tasks_test",
    data = [
        "//tests/headers:all_headers",
        "//tools/bench:tasks_sources",
    ],
)

script_test(
    name = "scripts_test",
    data = ["//tools:scripts"],
)

c_test(
    name = "cli_check_test",
    settings = [
        setting(ranks = 1),
        setting(
            ranks = 4,
            tags = ["no_sanitizer"],
        ),
    ],
    deps = [
        "//tests/runtime/matrix:ranks",
        "//tools/cli:commands",
    ],
)

c_test(
    name = "cli_layout_test",
    deps = ["//tools/cli:commands"],
)

c_test(
    name = "cli_sparse_check_test",
    deps = ["//tools/cli:commands"],
)

c_test(
    name = "cli_probe_test",
    deps = ["//tools/cli:commands"],
)

SERIAL = "//tools/cli:inlay_without_mpi" if MPI else "//tools/cli:inlay"

[run_tests(
    name = name,
    data = [
        "cli_harness.py",
        "//:docs/plans.md",
        "//tools/cli:inlay",
        SERIAL,
    ] + SIMULATED + (["@inlay_mpi//:environment"] if MPI else []),
    program = name + ".py",
    settings = [setting(args = [
        "$(rootpath //tools/cli:inlay)",
        "--without-mpi",
        "$(rootpath %s)" % SERIAL,
    ])],
    tags = ["no_sanitizer"],
) for name in [
    "cli_test",
    "cli_devices_test",
    "cli_integers_test",
    "cli_market_test",
    "cli_plan_test",
    "cli_spmm_test",
    "cli_streams_test",
    "cli_vendors_test",
    "cli_watch_test",
]]

script_test(
    name = "gpu_model_test",
    data = [
        "//tools/bench:gpu_model",
        "//tools/bench:gpu_routines_model",
        "//tools/cli:inlay",
    ] + SIMULATED,
)

script_test(
    name = "gpu_check_test",
    data = [
        "own_gemm.c",
        "//tests/conformance:sources",
        "//tests/drivers:bench_headers",
        "//tests/headers:all_headers",
        "//tests/runtime/blas:gpu_check_sources",
        "//tests/runtime/kernel:sources",
        "//tests/runtime/memory:copies_test.c",
        "//tests/runtime/task:graph_test.c",
        "//tests/support:sources",
        "//tools:gpu-check",
        "//tools/bench:gpu_check_sources",
        "//tools/cli:sources",
        "//tools/pblas:sources",
        "@inlay_mpi//:environment",
    ] + SIMULATED,
)

script_test(
    name = "internal_names_test",
    data = [
        "//tools/cli:sources",
        "//tools/pblas:sources",
    ],
)

script_test(
    name = "gpu_job_model_test",
    data = ["//tools/bench:gpu_job_model"] + SIMULATED,
)
