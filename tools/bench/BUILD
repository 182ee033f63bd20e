load("//tools/bazel:cc.bzl", "c_binary")

c_binary(
    name = "gpu",
    testonly = True,
    srcs = [
        "gpu.c",
        "gpu_bound.h",
        "gpu_cublas.h",
        "gpu_expected.h",
    ],
    deps = [
        "//include/inlay",
        "//tests/drivers:probe",
    ],
)

c_binary(
    name = "gpu_profile",
    testonly = True,
    srcs = ["gpu_profile.c"],
    deps = [
        "//include/inlay",
        "//tests/drivers:probe",
    ],
)

c_binary(
    name = "gpu_model",
    testonly = True,
    srcs = [
        "gpu_bound.h",
        "gpu_model.c",
        "modelled_rank.h",
    ],
    visibility = ["//tests/tools:__pkg__"],
    deps = [
        "//runtime:library",
        "//tests/drivers:probe",
    ],
)

c_binary(
    name = "gpu_routines",
    testonly = True,
    srcs = [
        "gpu_cublas.h",
        "gpu_routines.c",
        "gpu_routines.h",
        "gpu_routines_nvidia.h",
    ],
    deps = ["//runtime:library"],
)

c_binary(
    name = "gpu_routines_model",
    testonly = True,
    srcs = [
        "gpu_bound.h",
        "gpu_routines.h",
        "gpu_routines_model.c",
        "modelled_rank.h",
    ],
    visibility = ["//tests/tools:__pkg__"],
    deps = [
        "//runtime:library",
        "//tests/drivers:probe",
    ],
)

# Not linked to the library, since its transport looks inside the context.
c_binary(
    name = "gpu_job_model",
    testonly = True,
    srcs = [
        "gpu_bound.h",
        "gpu_job_model.c",
        "modelled_rank.h",
        "//runtime:tools.h",
    ],
    visibility = ["//tests/tools:__pkg__"],
    deps = [
        "//include/inlay",
        "//tests/support:modelled_peers",
    ],
)

c_binary(
    name = "gpu_calls",
    srcs = ["gpu_calls.c"],
    deps = ["//include/inlay"],
)

c_binary(
    name = "growth",
    srcs = ["growth.c"],
    deps = ["//runtime:library"],
)

c_binary(
    name = "recovery",
    srcs = ["recovery.c"],
    deps = ["//include/inlay"],
)

filegroup(
    name = "gpu_check_sources",
    srcs = glob(["gpu*"]) + [
        "modelled_rank.h",
        "recovery.c",
        "sparse_problem.h",
    ],
    visibility = ["//tests/tools:__pkg__"],
)

c_binary(
    name = "gemm",
    srcs = [
        "gemm.c",
        "gemm_problem.h",
        "scalapack_peer.h",
    ],
    linkopts = ["-rdynamic"],  # so that ScaLAPACK finds its pilaenv_
    visibility = ["//tests/tools:__subpackages__"],
    deps = ["//include/inlay:inlay_mpi"],
)

c_binary(
    name = "routines",
    srcs = [
        "routines.c",
        "scalapack_peer.h",
    ],
    linkopts = ["-rdynamic"],  # so that ScaLAPACK finds its pilaenv_ and its PBLAS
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

# Without PETSc. The head of sparse.c has the line that builds it with.
c_binary(
    name = "sparse",
    srcs = [
        "sparse.c",
        "sparse.h",
        "sparse_petsc.h",
        "sparse_problem.h",
    ],
    deps = ["//include/inlay:inlay_mpi"],
)

c_binary(
    name = "gpu_sparse",
    srcs = [
        "gpu_sparse.c",
        "sparse_problem.h",
    ],
    deps = ["//runtime:library_mpi"],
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
