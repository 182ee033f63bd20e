workspace(name = "inlay")

load("//tools/bazel:system.bzl", "cuda_repository", "mpi_repository")

mpi_repository(name = "inlay_mpi")

cuda_repository(name = "inlay_cuda")

# Even an empty workspace makes Bazel download these rule sets. The stand-ins hold just enough for
# Bazel 4 and 7 to load their own packages.
[local_repository(
    name = name,
    path = "tools/bazel/offline/" + name,
) for name in [
    "bazel_skylib",
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
]]
