load("//tests:defs.bzl", "runtime_test")

runtime_test(
    name = "exchange_test",
    srcs = glob(["*.h"]),
    cuda = [
        1,
        8,
    ],
    gpus = {"cuda,hip,ze": [3]},
    ranks = [
        1,
        3,
        8,
    ],
    tcp = [
        1,
        3,
        8,
    ],
    deps = ["//tests/drivers:probe"],
)
