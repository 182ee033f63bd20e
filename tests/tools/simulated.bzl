"""For a script that starts simulated drivers itself, and skips the cases whose driver is absent."""

load("@inlay_cuda//:found.bzl", CUDA = "FOUND")
load("@inlay_hip//:found.bzl", HIP = "FOUND")
load("@inlay_opencl//:found.bzl", OPENCL = "FOUND")
load("@inlay_ze//:found.bzl", ZE = "FOUND")
load("//tests:defs.bzl", "simulated")

SIMULATED = ["//tests/drivers:simulate"] + [
    simulated(vendor)
    for vendor, found in [("cuda", CUDA), ("hip", HIP), ("ze", ZE and OPENCL)]
    if found
]
