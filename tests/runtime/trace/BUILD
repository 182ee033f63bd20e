load("//tests:defs.bzl", "runtime_test")

runtime_test(
    name = "trace_test",
    ranks = [
        0,
        3,
    ],
    threads = [0],
)
