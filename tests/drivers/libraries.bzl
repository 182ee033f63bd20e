"""The libraries of simulated CUDA and ROCm. tests/drivers/simulate builds the same without Bazel."""

load("@inlay_rocblas//:found.bzl", ROCBLAS = "FOUND")
load("//tools/bazel:cc.bzl", "c_binary")

def _library(folder, soname, srcs, deps, linkopts = []):
    c_binary(
        name = folder + "/" + soname,
        srcs = srcs,
        linkopts = ["-Wl,-Bsymbolic,-soname," + soname] + linkopts,
        linkshared = True,
        deps = deps + [":face_headers"],
    )
    return folder + "/" + soname

def simulated_stack(name, srcs, headers, driver, blas, compiler, blas_headers = [], compiler_headers = None):
    """A vendor's libraries in the folder NAME, and the filegroup simulated_NAME.

    Args:
      name: what `simulate` calls the vendor.
      srcs: the driver's sources, besides cuda_hip/calls.c.
      headers: the vendor's.
      driver: the soname of the library that holds the core.
      blas: that of the BLAS.
      compiler: that of the compiler, or None.
      blas_headers: further headers for the BLAS.
      compiler_headers: in place of `headers`, for the compiler.
    """
    versions = name.rstrip("67") + "/core.lds"
    main = _library(
        name,
        driver,
        srcs + ["cuda_hip/calls.c"],
        [":common", headers, versions],
        ["-Wl,--version-script=$(location %s)" % versions],
    )
    others = [_library(name, blas, ["cuda_hip/blas.c", main], [headers] + blas_headers)]
    if name == "cuda":
        others.append(_library(name, "libcusparse.so.12", ["cuda_hip/sparse.c", main], [headers]))
    if compiler:
        others.append(_library(name, compiler, ["cuda_hip/rtc.c", main], [compiler_headers or headers]))
    native.filegroup(
        name = "simulated_" + name,
        srcs = ["simulate", main] + others,
        visibility = ["//visibility:public"],
    )

def simulated_rocm(name, major):
    """A simulated_stack on the headers of @inlay_NAME, which are those of that version of ROCm."""
    simulated_stack(
        name = name,
        # hiprtc is inside the runtime in 5, in both in 6, and only in its own library in 7.
        srcs = ["hip/runtime.c"] + (["cuda_hip/rtc.c"] if major < 7 else []),
        headers = "@inlay_%s//:headers" % name,
        driver = "libamdhip64.so.%d" % major,
        blas = "librocblas.so.%d" % (major - 2 if major > 5 else 0),
        compiler = "libhiprtc.so.%d" % major if major > 5 else None,
        blas_headers = ["@inlay_rocblas//:headers"] if ROCBLAS else [],
        # The headers of 7 that CI has lack hiprtc.h.
        compiler_headers = "@inlay_hip6//:headers" if name == "hip7" else None,
    )
