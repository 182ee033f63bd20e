# The targets for other workspaces. One that uses :inlay_mpi says in its WORKSPACE:
#
#   load("@inlay//tools/bazel:system.bzl", "mpi_repository")
#   mpi_repository(name = "inlay_mpi")
#
# Code in this repository depends on //include/inlay instead: `includes` would hide its warnings.
package(default_visibility = ["//visibility:public"])

cc_library(
    name = "inlay",
    includes = ["include"],
    deps = ["//include/inlay"],
)

cc_library(
    name = "inlay_mpi",
    deps = [
        ":inlay",
        "//include/inlay:inlay_mpi",
    ],
)
