load("//tests:defs.bzl", "c_test", "runtime_test", "setting")

package(default_visibility = ["//tests/cluster:__pkg__"])

runtime_test(
    name = "api_test",
    cuda = [3],
    gpus = {"ze": [0]},
    ranks = [0],
)

c_test(
    name = "fuzz_test",
    srcs = [
        "fuzz.c",
        "fuzz.h",
    ],
    deps = ["//runtime:library"],
)

c_test(
    name = "npy_header_test",
    deps = ["//runtime:library"],
)

c_test(
    name = "file_test",
    settings = [
        setting(ranks = 1),
        setting(ranks = 4),
    ],
    # One case makes a device node, which a user namespace does not allow.
    tags = ["no-sandbox"],
    deps = ["//tests/runtime/matrix:ranks"],
)
