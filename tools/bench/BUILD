load("//tools/bazel:cc.bzl", "c_binary")

c_binary(
    name = "gpu",
    srcs = ["gpu.c"],
    deps = ["//include/inlay"],
)

c_binary(
    name = "recovery",
    srcs = ["recovery.c"],
    deps = ["//include/inlay"],
)

exports_files([
    "gpu.c",
    "recovery.c",
])

c_binary(
    name = "gemm",
    srcs = [
        "gemm.c",
        "gemm_problem.h",
    ],
    linkopts = ["-rdynamic"],  # so that ScaLAPACK finds its pilaenv_
    visibility = ["//tests/tools:__subpackages__"],
    deps = ["//include/inlay:inlay_mpi"],
)

c_binary(
    name = "global",
    srcs = ["global.c"],
    deps = ["//include/inlay:inlay_mpi"],
)

c_binary(
    name = "pack",
    srcs = ["pack.c"],
    deps = ["//include/inlay:inlay_mpi"],
)

c_binary(
    name = "halo",
    srcs = ["halo.c"],
    deps = ["//include/inlay:inlay_mpi"],
)

# The head of tasks.c has the line that builds it.
filegroup(
    name = "tasks_sources",
    srcs = glob(["tasks*"]),
    visibility = ["//tests/tools:__pkg__"],
)

filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = ["//tests/tools:__pkg__"],
)
