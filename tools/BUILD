package(default_visibility = ["//tests:__subpackages__"])

filegroup(
    name = "scripts",
    srcs = glob(["*.awk"]) + ["common.sh"],
)

filegroup(
    name = "installer",
    srcs = glob(["package/*"]) + [
        "install",
        "//tools/cli:sources",
    ],
)

exports_files(["gpu-check"])
