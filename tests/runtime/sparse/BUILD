load("//tests:defs.bzl", "runtime_test")

runtime_test(
    name = "sparse_test",
    srcs = glob(["*.h"]),
    cuda = [1],
    gpus = {
        "cuda,hip --compilers real": [3],
        "ze --compilers real": [2],
    },
    ranks = [
        1,
        3,
        8,
    ],
    sanitize_ranks = False,
    tcp = [
        3,
        8,
    ],
    threads = [1],
    deps = ["//tests/runtime/exchange:place"],
)
