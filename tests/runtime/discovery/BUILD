load("//tests:defs.bzl", "c_test")

c_test(
    name = "choice_test",
    deps = ["//runtime/discovery"],
)

c_test(
    name = "machine_test",
    tags = ["threads"],
    deps = [
        "//runtime/discovery",
        "//tests/runtime/os:environment",
    ],
)

c_test(
    name = "openmp_test",
    extra_copts = ["-fopenmp"],
    linkopts = ["-fopenmp"],
    deps = [
        "//include/inlay",
        "//tests/runtime/os:environment",
    ],
)
