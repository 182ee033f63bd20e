load("//tests:defs.bzl", "runtime_test")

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
