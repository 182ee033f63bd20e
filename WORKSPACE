workspace(name = "inlay")

load("//tools/bazel:offline.bzl", "offline_rule_sets")
load("//tools/bazel:system.bzl", "cuda_repository", "hip_repository", "mpi_repository", "package_repository", "scalapack_repository", "vendor_headers_repository")

mpi_repository(name = "inlay_mpi")

scalapack_repository(name = "inlay_scalapack")

cuda_repository(name = "inlay_cuda")

hip_repository(name = "inlay_hip")

[vendor_headers_repository(
    name = "inlay_" + folder,
    defines = ["__HIP_PLATFORM_AMD__"],
    folder = folder,
) for folder in [
    "hip6",
    "hip7",
    "rocblas",
]]

package_repository(
    name = "inlay_ze",
    headers = ["level_zero"],
    libraries = ["libze_loader.so.1"],
    packages = "libze-dev",
)

vendor_headers_repository(
    name = "inlay_ze_newer",
    folder = "ze",
)

package_repository(
    name = "inlay_ocloc",
    libraries = ["libocloc.so"],
    packages = "intel-opencl-icd",
    programs = ["ocloc"],
)

package_repository(
    name = "inlay_opencl",
    headers = ["CL"],
    libraries = [
        "libOpenCL.so",
        "libpocl.so.2",
    ],
    linkopts = ["-lOpenCL"],
    packages = "ocl-icd-opencl-dev and pocl-opencl-icd",
)

package_repository(
    name = "inlay_spirv",
    packages = "clang-14, llvm-spirv-14 and spirv-tools",
    programs = [
        "clang-14",
        "llvm-spirv-14",
        "spirv-val",
    ],
)

offline_rule_sets()
