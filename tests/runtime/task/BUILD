load("//tests:defs.bzl", "c_test", "runtime_test", "setting")

runtime_test(
    name = "failure_test",
    cuda = [2],
    ranks = [
        0,
        2,
        4,
    ],
    threads = [0],
)

runtime_test(
    name = "graph_test",
    cuda = [
        0,
        2,
        4,
    ],
    devices = 2,
    ranks = [
        0,
        1,
        2,
        3,
        4,
    ],
    threads = [
        0,
        2,
    ],
)

runtime_test(
    name = "incarnation_test",
    cuda = [0],
    ranks = [
        0,
        2,
    ],
    threads = [0],
    deps = ["//tests/support:steady_clock"],
)

runtime_test(
    name = "refusal_test",
    ranks = [
        0,
        2,
    ],
)

runtime_test(
    name = "schedule_test",
    ranks = [0],
    threads = [0],
)

runtime_test(
    name = "workers_test",
    ranks = [0],
    threads = [0],
)

runtime_test(
    name = "lifetime_test",
    ranks = [
        0,
        2,
    ],
    threads = [
        0,
        2,
    ],
    deps = [
        "//runtime/memory",
        "//tests/support:heap",
        "//tests/support:steady_clock",
    ],
)

c_test(
    name = "exhaustion_test",
    settings = [
        setting(
            args = ["--gpus=" + vendor],
            ranks = ranks,
            simulate = vendor,
            tags = [] if (vendor, ranks) == ("cuda", 1) else ["no_sanitizer"],
        )
        for vendor in [
            "cuda",
            "hip",
            "ze",
        ]
        for ranks in [
            1,
            2,
        ]
    ],
    deps = [
        "//tests/drivers:probe",
        "//tests/support:fixture",
        "//tests/support:heap",
        "//tests/support:world_mpi",
    ],
)

runtime_test(
    name = "growth_test",
    ranks = [0],
    threads = [0],
    deps = [
        "//runtime/memory",
        "//tests/support:heap",
    ],
)

runtime_test(
    name = "fp_mode_test",
    ranks = [0],
)

runtime_test(
    name = "fork_test",
    cuda = [0],
    ranks = [0],
)

exports_files(["graph_test.c"])
