load("@inlay_cuda//:found.bzl", CUDA = "FOUND")
load("@inlay_mpi//:found.bzl", MPI = "FOUND")
load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tests:defs.bzl", "c_test", "script_test", "setting")
load("//tools/bazel:cc.bzl", "WARNINGS", "header_tree")

exports_files([
    "alone.sh",
    "program.c",
])

header_tree(
    name = "all_headers",
    testonly = True,
    library = "//runtime:library_mpi" if MPI else "//runtime:library",
    visibility = ["//tests:__subpackages__"],
)

script_test(
    name = "matrix_test",
    data = [
        "outputs.c",
        "program.c",
        ":all_headers",
    ] + (["@inlay_cuda//:environment"] if CUDA else []),
    settings = [setting(
        compiler,
        args = [compiler],
    ) for compiler in [
        "gcc",
        "clang",
        "nvcc",
    ]],
)

script_test(
    name = "linked_test",
    data = [
        "program.c",
        ":all_headers",
    ],
)

script_test(
    name = "names_test",
    data = [":all_headers"],
)

cc_library(
    name = "other_unit",
    testonly = True,
    srcs = ["other_unit.cc"],
    hdrs = ["other_unit.h"],
    copts = [
        "-std=c++17",
        "-Iinclude",
    ] + WARNINGS,
    linkstatic = True,
    deps = ["//include/inlay"],
)

# Every other program is optimised, and some warnings come only when it is not.
c_test(
    name = "two_units_test",
    extra_copts = ["-O0"],
    tags = ["no_sanitizer"],
    deps = [":other_unit"],
)
