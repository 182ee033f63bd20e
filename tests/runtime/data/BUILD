load("//tests:defs.bzl", "c_test", "runtime_test")

runtime_test(
    name = "copies_test",
    cuda = [0],
    ranks = [0],
    threads = [0],
)

runtime_test(
    name = "handles_test",
    cuda = [3],
    ranks = [
        0,
        3,
    ],
    threads = [0],
)

runtime_test(
    name = "cuda_test",
    cuda = [0],
    devices = 8,
    threads = [0],
    deps = ["//tests/drivers:probe"],
)

runtime_test(
    name = "resident_test",
    cuda = [
        0,
        2,
    ],
    devices = 2,
    ranks = [0],
    threads = [0],
)

c_test(
    name = "pool_test",
    deps = [
        "//backends/cpu",
        "//runtime/data",
    ],
)
