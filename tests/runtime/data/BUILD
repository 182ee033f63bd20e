load("//tests:defs.bzl", "runtime_test")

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
