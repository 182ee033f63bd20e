load("//tools/bazel:cc.bzl", "c_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

exports_files(["test.h"])

filegroup(
    name = "sources",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
)

c_library(
    name = "support",
    hdrs = ["test.h"],
    linkopts = ["-lcmocka"],
    deps = ["//include/inlay:api"],
)

c_library(
    name = "world",
    hdrs = ["world.h"],
    defines = ["INLAY_LINKED"],
    deps = ["//include/inlay"],
)

c_library(
    name = "fixture",
    srcs = [
        "clock.c",
        "fake_gpu.c",
        "fixture.c",
    ],
    hdrs = [
        "clock.h",
        "fake_gpu.h",
        "fixture.h",
    ],
    deps = [
        ":support",
        ":world",
    ],
)

c_library(
    name = "world_mpi",
    srcs = ["world_mpi.c"],
    deps = [
        ":mpi_leaks",
        ":world",
        "//runtime:library_mpi",
    ],
    alwayslink = True,
)

c_library(
    name = "world_no_mpi",
    srcs = ["world_no_mpi.c"],
    deps = [
        ":world",
        "//runtime:library",
    ],
    alwayslink = True,
)

c_library(
    name = "mpi_leaks",
    srcs = ["mpi_leaks.c"],
    deps = ["@inlay_mpi//:headers"],
    alwayslink = True,
)

c_library(
    name = "late_mpi",
    srcs = ["late_mpi.c"],
    hdrs = ["late_mpi.h"],
    deps = [
        ":support",
        "@inlay_mpi//:headers",
    ],
    alwayslink = True,
)

c_library(
    name = "modelled_peers",
    hdrs = ["modelled_peers.h"],
    visibility = ["//tools/bench:__pkg__"],
    deps = [
        "//include/inlay",
        "//tests/drivers:probe",
    ],
)

c_library(
    name = "heap",
    srcs = ["heap.c"],
    hdrs = ["heap.h"],
    linkopts = ["-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=free,--wrap=mmap,--wrap=munmap"],
    alwayslink = True,
)

c_library(
    name = "steady_clock",
    srcs = ["steady_clock.c"],
    hdrs = ["steady_clock.h"],
    linkopts = ["-Wl,--wrap=clock_gettime,--wrap=pthread_cond_timedwait"],
    deps = [":fixture"],
    alwayslink = True,
)

c_library(
    name = "gpu_aware_mpi",
    srcs = ["gpu_aware_mpi.c"],
    hdrs = ["gpu_aware_mpi.h"],
    deps = [
        "//tests/drivers:probe",
        "@inlay_mpi//:headers",
    ],
    alwayslink = True,
)

c_library(
    name = "guarded_square",
    hdrs = ["guarded_square.h"],
    deps = [
        ":support",
        "//include/inlay",
        "//tests/drivers:probe",
    ],
)
