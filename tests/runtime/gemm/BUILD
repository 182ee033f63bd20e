load("//tests:defs.bzl", "c_test", "runtime_test")

runtime_test(
    name = "contract_test",
    srcs = ["problem.h"],
    cuda = [
        0,
        3,
    ],
    ranks = [
        0,
        3,
    ],
)

runtime_test(
    name = "gemm_test",
    srcs = ["problem.h"],
    cuda = [
        0,
        2,
    ],
    devices = 2,
    ranks = [
        0,
        2,
        3,
        4,
    ],
    threads = [0],
)

c_test(
    name = "plan_test",
    deps = ["//runtime/gemm"],
)
