load("//tests:defs.bzl", "runtime_test")

SHARED = [
    "model.h",
    "places.h",
]

runtime_test(
    name = "datatype_test",
    srcs = SHARED + [
        "copy_cases.h",
        "cost_cases.h",
        "large_cases.h",
        "loss_cases.h",
        "query_cases.h",
    ],
    cuda = [0],
    devices = 2,
    gpus = {
        "cuda,hip --compilers real": [0],
        "ze": [0],
        "cuda --hide compiler": [0],
    },
    ranks = [0],
    threads = [0],
    deps = ["//tests/drivers:probe"],
)

runtime_test(
    name = "ranks_test",
    srcs = SHARED + [
        "data_cases.h",
        "mpi_cases.h",
    ],
    cuda = [3],
    ranks = [
        1,
        3,
        8,
    ],
    tcp = [3],
    deps = ["@inlay_mpi//:headers"],
)
