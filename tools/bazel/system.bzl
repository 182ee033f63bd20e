"""Repositories for what the machine may have: MPI, and the GPU vendors' headers and tools.

Where one is absent, its targets are incompatible with the machine, so `bazel test //...` skips
whatever depends on them. The repository's file `absent` then holds the reason.

Each has the targets `headers` and `environment`, and FOUND in found.bzl.
"""

_ABSENT = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

constraint_setting(name = "installation")

constraint_value(name = "is_installed", constraint_setting = ":installation")

cc_library(name = "headers", target_compatible_with = [":is_installed"])

cc_library(name = "environment", target_compatible_with = [":is_installed"])
"""

_FOUND = """\
load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob(["include*/**"], allow_empty = True),
    defines = {defines},
    includes = {includes},
    linkopts = {linkopts},
)

# Shell assignments that tell a test where the tools are.
filegroup(name = "environment", srcs = ["environment.sh"])
"""

def _absent(ctx, reason, facts = ""):
    ctx.file("absent", reason + "\n")
    ctx.file("found.bzl", "FOUND = False\n" + facts)
    ctx.file("BUILD", _ABSENT)

def _found(ctx, headers, environment, defines = [], linkopts = [], facts = ""):
    """Writes the repository. `headers` lists, for each include folder, the entries to show."""
    includes = ["include%d" % i for i in range(len(headers))]
    for folder, entries in zip(includes, headers):
        for entry in entries:
            ctx.symlink(entry, folder + "/" + entry.basename)
    ctx.file("environment.sh", "".join(["export %s='%s'\n" % pair for pair in environment.items()]))
    ctx.file("found.bzl", "FOUND = True\n" + facts)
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
        # The C wrapper does not link the C++ bindings, which mpi.h would otherwise call for.
        defines = [flag[2:] for flag in flags if flag.startswith("-D")] + ["MPICH_SKIP_MPICXX", "OMPI_SKIP_MPICXX"],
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

def _first(ctx, paths):
    found = [ctx.path(path) for path in paths if ctx.path(path).exists]
    return found[0] if found else None

def _hip_repository(ctx):
    roots = [root for root in [ctx.os.environ.get("ROCM_PATH"), "/opt/rocm", "/usr"] if root]
    version = _first(ctx, [root + "/include/hip/hip_version.h" for root in roots])
    if not version:
        reason = "HIP: there is no include/hip under %s; install libamdhip64-dev, or set ROCM_PATH"
        return _absent(ctx, reason % " or ".join(roots), facts = "MAJOR = 5\n")
    major = ctx.read(version).split("#define HIP_VERSION_MAJOR ")[1].split("\n")[0]
    return _found(
        ctx,
        headers = [[version.dirname]],
        environment = {"HIP_INCLUDE": version.dirname.dirname},
        defines = ["__HIP_PLATFORM_AMD__"],
        facts = "MAJOR = %d\n" % int(major),
    )

hip_repository = repository_rule(
    doc = "The headers of the installed HIP, whose major version is MAJOR in found.bzl.",
    implementation = _hip_repository,
    environ = ["ROCM_PATH"],
    local = True,
)

def _vendor_headers_repository(ctx):
    root = ctx.os.environ.get("INLAY_VENDOR_HEADERS")
    folder = _first(ctx, [root + "/" + ctx.attr.folder] if root else [])
    if not folder:
        reason = "the headers in %s: run .ci/vendor-headers FOLDER, and set INLAY_VENDOR_HEADERS=FOLDER"
        return _absent(ctx, reason % ctx.attr.folder)
    return _found(ctx, headers = [folder.readdir()], environment = {}, defines = ctx.attr.defines)

vendor_headers_repository = repository_rule(
    doc = "One of the folders that .ci/vendor-headers unpacks into INLAY_VENDOR_HEADERS.",
    implementation = _vendor_headers_repository,
    attrs = {"defines": attr.string_list(), "folder": attr.string(mandatory = True)},
    environ = ["INLAY_VENDOR_HEADERS"],
    local = True,
)

def _loads(ctx, library):
    return not ctx.execute(["env", "true"], environment = {"LD_PRELOAD": library}).stderr

def _scalapack_repository(ctx):
    wrapper = _program(ctx, ctx.os.environ.get("MPICC") or "mpicc")
    if not wrapper:
        return _absent(ctx, "ScaLAPACK: there is no MPI")
    mpi = "mpich" if "mpich" in ctx.execute([wrapper, "-show"]).stdout else "openmpi"
    library = "libscalapack-%s.so" % mpi
    if not _loads(ctx, library):
        return _absent(ctx, "%s: install libscalapack-%s-dev" % (library, mpi))
    environment = {"SCALAPACK": library, "SCALAPACK_MPI": mpi}
    return _found(ctx, headers = [], environment = environment, linkopts = ["-l:" + library])

scalapack_repository = repository_rule(
    doc = "Debian's ScaLAPACK for the MPI in use. Only tests use it.",
    implementation = _scalapack_repository,
    environ = ["LD_LIBRARY_PATH", "MPICC", "PATH"],
    local = True,
)

def _package_repository(ctx):
    wanted = ctx.attr
    headers = {
        name: _first(ctx, ["/usr/local/include/" + name, "/usr/include/" + name])
        for name in wanted.headers
    }
    missing = (
        ["include/" + name for name, path in headers.items() if not path] +
        [name for name in wanted.libraries if not _loads(ctx, name)] +
        [name for name in wanted.programs if not ctx.which(name)]
    )
    if missing:
        return _absent(ctx, "%s: install %s" % (", ".join(missing), wanted.packages))
    return _found(ctx, headers = [headers.values()], environment = {}, linkopts = wanted.linkopts)

package_repository = repository_rule(
    doc = "Folders of headers, shared libraries and programs that the system's packages provide.",
    implementation = _package_repository,
    attrs = {
        "headers": attr.string_list(),
        "libraries": attr.string_list(),
        "linkopts": attr.string_list(),
        "packages": attr.string(mandatory = True, doc = "Debian's names, for the remedy."),
        "programs": attr.string_list(),
    },
    environ = ["LD_LIBRARY_PATH", "PATH"],
    local = True,
)

# buildifier: disable=unnamed-macro
def test_repositories():
    """All that Inlay's own tests look for, besides MPI. MODULE.bazel lists their names too."""
    scalapack_repository(name = "inlay_scalapack")
    cuda_repository(name = "inlay_cuda")
    hip_repository(name = "inlay_hip")
    for folder in ["hip6", "hip7", "rocblas"]:
        vendor_headers_repository(name = "inlay_" + folder, defines = ["__HIP_PLATFORM_AMD__"], folder = folder)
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
