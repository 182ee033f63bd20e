# The targets for other workspaces; docs/cluster.md has the lines for their WORKSPACE.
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

# A test holds its tables to what their commands print.
exports_files(
    ["docs/plans.md"],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)
