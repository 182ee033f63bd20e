package(default_visibility = ["//tests:__subpackages__"])

filegroup(
    name = "scripts",
    srcs = glob(["*.awk"]) + ["common.sh"],
)

filegroup(
    name = "installer",
    srcs = glob(["package/*"]) + [
        "install",
        "//include/inlay:inlay.f90",
        "//tools/cli:sources",
        "//tools/pblas:sources",
    ],
)

exports_files(["gpu-check"])
