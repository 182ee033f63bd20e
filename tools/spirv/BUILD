filegroup(
    name = "spirv",
    srcs = [
        "source.c",
        "update",
    ],
    visibility = ["//tests:__subpackages__"],
)
