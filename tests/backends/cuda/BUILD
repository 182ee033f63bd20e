load("//tests:defs.bzl", "c_test", "script_test", "setting")

c_test(
    name = "abi_test",
    tags = ["no_sanitizer"],
    deps = [
        "//backends/cuda",
        "@inlay_cuda//:headers",
    ],
)

c_test(
    name = "backend_test",
    settings = [setting(simulate = "cuda --devices 2")],
    tags = ["threads"],
    deps = [
        "//backends/cuda",
        "//tests/drivers:probe",
    ],
)

script_test(
    name = "reasons_test",
    data = [
        "report.c",
        "//tests/drivers:simulated",
        "//tests/headers:all_headers",
        "@inlay_cuda//:environment",
    ],
)
