"""Bazel's own C toolchain asks for no more than is listed here, so the CPU need not be named."""

HOST_CONSTRAINTS = ["@platforms//os:linux"]
