# For a Bazel without modules. One that has them reads MODULE.bazel instead.
workspace(name = "inlay")

load("//tools/bazel:offline.bzl", "offline_rule_sets")
load("//tools/bazel:system.bzl", "mpi_repository", "test_repositories")

mpi_repository(name = "inlay_mpi")

test_repositories()

offline_rule_sets()
