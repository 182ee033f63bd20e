# The targets for other workspaces; docs/install.md has the lines for those.
# Code in this repository depends on //include/inlay instead: `includes` would hide its warnings.

load("@rules_cc//cc:defs.bzl", "cc_library")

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

# The same two compiled once. What depends on one is compiled with INLAY_LINKED.
[cc_library(
    name = name + "_linked",
    deps = [
        name,
        library,
    ],
) for name, library in [
    ("inlay", "//runtime:library"),
    ("inlay_mpi", "//runtime:library_mpi"),
]]

# Tests hold the module's version to the headers', and the page's tables to what their commands print.
exports_files(
    [
        "MODULE.bazel",
        "docs/plans.md",
    ],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)
