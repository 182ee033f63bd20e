"""The shared libraries of the simulated drivers."""

load("//tools/bazel:cc.bzl", "c_binary")

def vendor_library(name, **attributes):
    """A shared library called FOLDER/SONAME."""
    soname = name.split("/")[-1]
    c_binary(name = name, linkopts = ["-Wl,-Bsymbolic,-soname," + soname], linkshared = True, **attributes)
