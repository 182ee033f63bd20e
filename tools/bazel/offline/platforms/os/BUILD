package(default_visibility = ["//visibility:public"])

constraint_setting(name = "os")

[constraint_value(
    name = name,
    constraint_setting = ":os",
) for name in "android freebsd linux macos openbsd osx windows".split(" ")]
