"""Macros for tests. A program is compiled once, and run by tests/launch in several settings.

Tags: `threads` marks a run for ThreadSanitizer, and `no_sanitizer` keeps one out of the
sanitizers' passes.
"""

load("//tools/bazel:cc.bzl", "c_binary", "c_library", "shell_test")

def simulated(vendor):
    """What a test needs in its `data` to run `tests/drivers/simulate VENDOR`."""
    return "//tests/drivers/ze:simulated" if vendor == "ze" else "//tests/drivers:simulated_" + vendor

def setting(name = "", ranks = 0, tcp = False, simulate = "", loads = [], env = {}, args = [], tags = []):
    """One way to run a test.

    Args:
      name: tells it from another with the same ranks and driver.
      ranks: start so many ranks under mpirun. Default: no launcher.
      tcp: connect the ranks by TCP on the loopback, not by shared memory.
      simulate: the arguments of tests/drivers/simulate, such as "cuda,hip --devices 2".
      loads: the machine's shared libraries that it opens. Without one, it is skipped.
      env: variables to set.
      args: the program's arguments.
      tags: those of this run only.

    Returns:
      An element for a list of `settings`.
    """
    words, launch, needs = [name] if name else [], [], []
    if ranks:
        words.append("np%d" % ranks)
        launch += ["--ranks", str(ranks)]
        needs.append("@inlay_mpi//:environment")
    if tcp:
        words.append("tcp")
        launch.append("--tcp")
    if simulate:
        vendors = simulate.split(" ")[0].split(",")
        words += ["simulated"] + vendors
        launch += ["--simulate", "'%s'" % simulate]
        needs += [simulated(vendor) for vendor in vendors]
    for library in loads:
        launch += ["--loads", library]
    launch += ["%s=%s" % pair for pair in env.items()]
    return struct(words = words, ranks = ranks, launch = launch, needs = needs, args = args, tags = tags)

def run_tests(name, program, settings = [setting()], data = [], tags = []):
    """Runs a program or a script once in each setting, as tests such as NAME_np2_tcp.

    Args:
      name: the first part of the tests' names.
      program: what to run. It passes by exiting 0.
      settings: a list of setting().
      data: the files that it reads.
      tags: those of every run.
    """
    for run in settings:
        shell_test(
            name = "_".join([name] + run.words),
            script = "//tests:launch",
            args = run.launch + ["--", "$(rootpath %s)" % program] + run.args,
            data = depset([program, "//tests:leaks.supp"] + data + run.needs).to_list(),
            tags = tags + run.tags,
        )

def c_test(name, deps, srcs = [], settings = [setting()], data = [], tags = [], **attributes):
    """A cmocka test in NAME.c.

    Args:
      name: the source file without `.c`.
      deps: the libraries that it uses, besides cmocka and tests/support/test.h.
      srcs: further sources.
      settings: as for run_tests.
      data: as for run_tests.
      tags: as for run_tests.
      **attributes: passed to c_binary.
    """
    c_binary(
        name = name + "_program",
        testonly = True,
        srcs = [name + ".c"] + srcs,
        deps = deps + ["//tests/support"],
        **attributes
    )
    run_tests(name, name + "_program", settings, data, tags)

def runtime_test(name, ranks = [], tcp = [], cuda = [], threads = [], devices = 1, gpus = {}, srcs = [], deps = [], sanitize = True, sanitize_ranks = True, sanitize_gpus = True):
    """A test in NAME.c on tests/support/fixture.h. In each list of rank counts, 0 means no MPI.

    Args:
      name: the source file without `.c`.
      ranks: run it on these.
      tcp: and on these over TCP.
      cuda: and on these with simulated CUDA devices.
      threads: ThreadSanitizer sees the runs on these.
      devices: how many devices of each vendor are simulated.
      gpus: further runs, as {"hip": [0], "cuda,hip,ze --hide blas": [0, 2]}. The program is given
        the backends, as `--gpus=cuda,hip,ze`.
      srcs: further sources.
      deps: further libraries.
      sanitize: False keeps all its runs out of the sanitizers' passes.
      sanitize_ranks: False keeps out those on several ranks.
      sanitize_gpus: False keeps out those of `gpus`.
    """

    counts = ranks + cuda + [n for some in gpus.values() for n in some]

    # Each rank is slow to start under AddressSanitizer, which learns nothing new from more of them.
    fewest = min([n for n in counts if n > 1 and sanitize_ranks] or [1])
    tags = {
        n: (["threads"] if n in threads else []) + (["no_sanitizer"] if n > fewest or not sanitize else [])
        for n in counts
    }
    settings = (
        [setting(ranks = n, tags = tags[n]) for n in ranks] +
        [setting(ranks = n, tcp = True, tags = ["no_sanitizer"]) for n in tcp]
    )
    for simulate, some in [("cuda", cuda)] + gpus.items():
        words = simulate.split(" ")
        backends = [vendor.rstrip("67") for vendor in words[0].split(",")]
        settings += [setting(
            name = "_".join([word.strip("-") for word in words[1:]]),
            ranks = n,
            simulate = "%s --devices %d" % (simulate, devices),
            args = ["--gpus=" + ",".join(backends)],
            tags = ["no_sanitizer"] if "--compilers real" in simulate or (simulate in gpus and not sanitize_gpus) else tags[n],
        ) for n in some]
    c_library(
        name = name + "_code",
        testonly = True,
        srcs = [name + ".c"] + srcs,
        deps = deps + ["//tests/support:fixture"],
    )
    for world, runs in [
        ("world_mpi", [run for run in settings if run.ranks]),
        ("world_no_mpi", [run for run in settings if not run.ranks]),
    ]:
        if runs:
            program = name + "_on_" + world
            c_binary(name = program, testonly = True, deps = [name + "_code", "//tests/support:" + world])
            run_tests(name, program, runs)

def script_test(name, data, settings = [setting()], tags = ["no_sanitizer"]):
    """A test in NAME.sh, which runs in the root of a tree that holds its `data`."""
    run_tests(name, name + ".sh", settings, data + ["//tests:cases.sh"], tags)
