load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/bazel:cc.bzl", "copts")

package(default_visibility = [
    "//:__pkg__",
    "//tests:__subpackages__",
    "//tools:__subpackages__",
])

exports_files([
    "library.c",
    "tools.h",
])

# The library compiled once, with no MPI and with it. What depends on one gets INLAY_LINKED.
[cc_library(
    name = name,
    srcs = ["library.c"],
    hdrs = ["tools.h"],
    # The flag lets one exported function be inlined in another.
    copts = copts() + ["-fno-semantic-interposition"],
    defines = ["INLAY_LINKED"] + defines,
    linkstatic = True,
    deps = deps,
) for name, deps, defines in [
    (
        "library",
        [
            "//include/inlay",
            "//runtime/sparse:one_rank",
        ],
        [],
    ),
    (
        "library_mpi",
        [
            "//include/inlay:inlay_mpi",
            "//runtime/level3:direct",
        ],
        ["INLAYI_WITH_MPI"],
    ),
]]
