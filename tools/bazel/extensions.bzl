"""The repositories of system.bzl, for MODULE.bazel. Each is made only when a target needs it."""

load(":system.bzl", "mpi_repository", "test_repositories")

mpi = module_extension(
    doc = "@inlay_mpi, the MPI of the compiler wrapper in MPICC, or of mpicc.",
    implementation = lambda _: mpi_repository(name = "inlay_mpi"),
)

for_tests = module_extension(
    doc = "The vendors' headers and the other libraries that Inlay's own tests look for.",
    implementation = lambda _: test_repositories(),
)
