load("//tests:defs.bzl", "runtime_test")
load("//tools/bazel:cc.bzl", "c_library")

package(default_visibility = ["//tests/cluster:__pkg__"])

c_library(
    name = "shim",
    testonly = True,
    srcs = ["shim.c"],
    hdrs = ["shim.h"],
    linkopts = ["-rdynamic"],  # so that dlsym finds its query
    deps = [
        "//tests/drivers:probe",
        "@inlay_mpi//:headers",
    ],
)

c_library(
    name = "place",
    testonly = True,
    hdrs = ["place.h"],
    visibility = ["//tests/runtime/sparse:__pkg__"],
    deps = ["//tests/support:fixture"],
)

runtime_test(
    name = "exchange_test",
    srcs = glob(["*_cases.h"]),
    cuda = [1],
    gpus = {
        "cuda,hip --compilers real": [3],
        "ze --compilers real": [3],
    },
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
    deps = [
        ":place",
        ":shim",
    ],
)
