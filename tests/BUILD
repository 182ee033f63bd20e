load("//tests:defs.bzl", "run_tests")

exports_files([
    "cases.sh",
    "launch",
    "leaks.supp",
])

run_tests(
    name = "manual_test",
    data = [
        "//:manual",
        "//examples:sources",
    ],
    program = "manual_test.py",
    tags = ["no_sanitizer"],
)
