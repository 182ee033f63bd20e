"""Repositories for what the machine may have: MPI and the CUDA toolkit.

Where one is absent, its targets are incompatible with the machine, so `bazel test //...` skips
whatever depends on them. The repository's file `absent` then holds the reason.
"""

_ABSENT = """\
package(default_visibility = ["//visibility:public"])

constraint_setting(name = "installation")

constraint_value(name = "is_installed", constraint_setting = ":installation")

cc_library(name = "headers", target_compatible_with = [":is_installed"])

sh_library(name = "environment", target_compatible_with = [":is_installed"])
"""

_FOUND = """\
package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob(["include*/**"]),
    defines = {defines},
    includes = {includes},
    linkopts = {linkopts},
)

# Shell assignments that tell a test where the tools are.
filegroup(name = "environment", srcs = ["environment.sh"])
"""

def _absent(ctx, reason):
    ctx.file("absent", reason + "\n")
    ctx.file("found.bzl", "FOUND = False\n")
    ctx.file("BUILD", _ABSENT)

def _found(ctx, headers, environment, defines = [], linkopts = []):
    """Writes the repository. `headers` lists, for each include folder, the entries to show."""
    includes = ["include%d" % i for i in range(len(headers))]
    for folder, entries in zip(includes, headers):
        for entry in entries:
            ctx.symlink(entry, folder + "/" + entry.basename)
    ctx.file("environment.sh", "".join(["export %s='%s'\n" % pair for pair in environment.items()]))
    ctx.file("found.bzl", "FOUND = True\n")
    ctx.file("BUILD", _FOUND.format(defines = defines, includes = includes, linkopts = linkopts))

def _program(ctx, name):
    if "/" not in name:
        return ctx.which(name)
    return ctx.path(name) if ctx.path(name).exists else None

def _mpi_launcher(ctx, wrapper):
    """The launcher of the same MPI: mpicc.mpich goes with mpirun.mpich beside it."""
    if ctx.os.environ.get("MPIRUN"):
        return ctx.os.environ["MPIRUN"]
    beside = wrapper.dirname.get_child(wrapper.basename.replace("mpicc", "mpirun"))
    return beside if "mpicc" in wrapper.basename and beside.exists else "mpirun"

def _mpi_repository(ctx):
    name = ctx.os.environ.get("MPICC") or "mpicc"
    wrapper = _program(ctx, name)
    if not wrapper:
        return _absent(ctx, "MPI: there is no %s; install an MPI, or name its wrapper in MPICC" % name)

    # Open MPI and the MPICH family both answer -show with the command that they would run.
    shown = ctx.execute([wrapper, "-show"])
    if shown.return_code != 0:
        return _absent(ctx, "MPI: `%s -show` failed: %s" % (wrapper, shown.stderr.strip()))
    flags = [flag for flag in shown.stdout.strip().replace('"', "").split(" ") if flag][1:]
    folders = [ctx.path(flag[2:]) for flag in flags if flag.startswith("-I")]
    return _found(
        ctx,
        headers = [folder.readdir() for folder in folders if folder.exists],
        environment = {"MPICC": wrapper, "MPIRUN": _mpi_launcher(ctx, wrapper)},
        defines = [flag[2:] for flag in flags if flag.startswith("-D")],
        linkopts = [flag for flag in flags if not flag.startswith(("-I", "-D", "-f"))],
    )

mpi_repository = repository_rule(
    doc = "MPI's headers and link flags, as its compiler wrapper (MPICC, or mpicc) gives them.",
    implementation = _mpi_repository,
    environ = ["MPICC", "MPIRUN", "PATH"],
    local = True,
)

def _cuda_repository(ctx):
    home = ctx.os.environ.get("CUDA_HOME")
    if not home:
        nvcc = ctx.which("nvcc")
        if not nvcc:
            return _absent(ctx, "CUDA toolkit: CUDA_HOME is not set, and nvcc is not on PATH")
        home = str(nvcc.realpath.dirname.dirname)
    for header in ["cuda.h", "cublas_v2.h"]:
        if not ctx.path(home + "/include/" + header).exists:
            return _absent(ctx, "CUDA toolkit: %s/include has no %s" % (home, header))

    # The other folders hold thousands of C++ files, and each would be linked into every sandbox.
    entries = [
        entry
        for entry in ctx.path(home + "/include").readdir()
        if entry.basename in ["crt", "nv"] or entry.basename.endswith((".h", ".hpp"))
    ]
    return _found(ctx, headers = [entries], environment = {"CUDA_HOME": home})

cuda_repository = repository_rule(
    doc = "The headers of the CUDA toolkit at CUDA_HOME, or around nvcc. Only tests use them.",
    implementation = _cuda_repository,
    environ = ["CUDA_HOME", "PATH"],
    local = True,
)
