load("//tools/bazel:cc.bzl", "c_binary")

package(default_visibility = [
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

filegroup(
    name = "sources",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
)

config_setting(
    name = "asan",
    values = {"platform_suffix": "asan"},
)

c_binary(
    name = "libinlay_pblas.so",
    srcs = [":sources"],
    extra_copts = ["-fvisibility=hidden"] + select({
        ":asan": ["-O0"],  # optimising the runtime would take longer than its tests
        "//conditions:default": [],
    }),
    linkopts = [
        "-Wl,-soname,libinlay_pblas.so",
        "-Wl,-z,nodelete",  # MPI keeps pointers to its functions
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = ["//include/inlay:inlay_mpi"],
)
