"""Macros for Inlay's C code.

Other workspaces load this file with whatever rule sets they have. So it asks only for the two
rules that every release of rules_cc has, and has its own small ones in place of sh_test and CcInfo.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]

def copts():
    """The flags of every file in the project."""

    # Not `includes`, which becomes -isystem and would silence the warnings in our own headers.
    root = Label("//:BUILD").workspace_root

    # A newer compiler's warning must not stop the build of a workspace that depends on Inlay.
    return ["-std=c11"] + (["-I%s/include" % root] if root else ["-Iinclude"] + WARNINGS)

def c_library(name, **attributes):
    """A cc_library with the project's flags, for tools and tests."""
    cc_library(name = name, copts = copts(), linkstatic = True, **attributes)

def c_binary(name, extra_copts = [], **attributes):
    """A cc_binary with the project's flags."""
    cc_binary(name = name, copts = copts() + extra_copts, **attributes)

_HeadersInfo = provider("The headers of a library and of all below it.", fields = ["files"])

def _collect_headers(_target, ctx):
    below = [dep[_HeadersInfo].files for dep in getattr(ctx.rule.attr, "deps", [])]
    return [_HeadersInfo(files = depset(getattr(ctx.rule.files, "hdrs", []), transitive = below))]

_headers = aspect(implementation = _collect_headers, attr_aspects = ["deps"])

def _header_tree(ctx):
    headers = ctx.attr.library[_HeadersInfo].files
    return [DefaultInfo(files = headers, runfiles = ctx.runfiles(transitive_files = headers))]

header_tree = rule(
    doc = "Every header that a library may include, as files for a script to compile against.",
    implementation = _header_tree,
    attrs = {"library": attr.label(aspects = [_headers])},
)

def _shell_test(ctx):
    executable = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = executable, target_file = ctx.file.script, is_executable = True)
    runfiles = ctx.runfiles(files = [ctx.file.script] + ctx.files.data)
    for target in ctx.attr.data:
        runfiles = runfiles.merge(target[DefaultInfo].default_runfiles)
    return [DefaultInfo(executable = executable, runfiles = runfiles)]

shell_test = rule(
    doc = "Runs a script in the root of a tree that holds its `data`.",
    implementation = _shell_test,
    attrs = {
        "data": attr.label_list(allow_files = True),
        "script": attr.label(allow_single_file = True, mandatory = True),
    },
    test = True,
)

def layer(name, hdrs, visibility, deps = [], linkopts = []):
    """A layer of the library, and a test that it includes nothing beyond its `deps`.

    Args:
      name: the cc_library.
      hdrs: its headers. Each is compiled alone.
      visibility: the layers that may depend on it. Tests always may.
      deps: the layers below it.
      linkopts: the system libraries that it calls.
    """
    cc_library(
        name = name,
        hdrs = hdrs,
        linkopts = linkopts,
        visibility = visibility + ["//tests:__subpackages__"],
        deps = deps,
    )
    header_tree(name = name + "_headers", library = name, testonly = True)
    shell_test(
        name = name + "_headers_test",
        size = "small",
        script = "//tests/headers:alone.sh",
        args = [native.package_name() + "/" + header for header in hdrs],
        data = [name + "_headers"],
        tags = ["no_sanitizer"],
    )
