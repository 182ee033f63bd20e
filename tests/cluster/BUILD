load("//tests:defs.bzl", "script_test")
load("//tools/bazel:cc.bzl", "c_binary")

JOBS = [
    "hosts",
    "jobs.sh",
    "//tests/drivers:simulated_cuda",
    "//tools/cli:inlay",
    "@inlay_mpi//:environment",
]

script_test(
    name = "hosts_test",
    data = JOBS + [
        "delay.c",
        "//examples:global",
        "//tests/runtime/exchange:exchange_test_on_world_mpi",
        "//tests/runtime/file:file_test_program",
        "//tests/runtime/global:global_test_program",
    ],
)

c_binary(
    name = "groups",
    testonly = True,
    srcs = ["groups.c"],
    deps = ["//runtime:library_mpi"],
)

script_test(
    name = "slurm_test",
    data = JOBS + [
        "slurm",
        ":groups",
    ],
    # Slurm needs the real root, which the sandbox's user namespace hides.
    tags = [
        "no-sandbox",
        "no_sanitizer",
    ],
)
