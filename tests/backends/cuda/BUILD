load("//tests:defs.bzl", "c_test", "script_test", "setting")

c_test(
    name = "abi_test",
    tags = ["no_sanitizer"],
    deps = [
        "//backends/cuda",
        "//tests/backends/twin:abi",
        "@inlay_cuda//:headers",
    ],
)

script_test(
    name = "reasons_test",
    data = [
        "//tests/backends/twin:reasons",
        "@inlay_cuda//:environment",
    ],
    settings = [setting(simulate = "cuda,hip")],
)
