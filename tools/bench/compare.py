"""Times Inlay, through the drop-in, in turn with its peers. Every result is checked.

Inlay has its defaults, but for being kept to the peers' cores and off any GPU; the group `kernel`
also asks for the built-in kernel. A ratio above 1 means that Inlay is faster; it is the median of
the rounds' own ratios. A spread is the range of Inlay's times over their median. The status is 1 if
a program fails or a result is wrong, and 2 on bad usage. A missed target is only reported.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from cases import GROUPS, LINK, ROUTINE_GROUPS, Case, RoutineCase, parse, parse_routine

Json = dict[str, Any]
OTHER_GROUPS = ["lu", "tasks"]
# glibc moves these limits when any library in the process frees a large block. Where they stay low,
# ScaLAPACK maps its panels anew in each call, and takes up to 1.5 times as long.
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(64 << 20)}
LU_SIZE, LU_BLOCK, LU_REPEATS = 800, 64, 9  # the tester's fixed memory holds little more


def run(command: list[str], folder: str | None = None, **variables: str) -> str:
    settings = {name: value for name, value in os.environ.items() if not name.startswith("INLAY_")}
    settings |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    settings |= {"OPENBLAS_NUM_THREADS": "1", "INLAY_BACKENDS": "cpu"} | variables
    done = subprocess.run(command, cwd=folder, env=settings, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"compare: status {done.returncode} from: {' '.join(command)}")
    return done.stdout


def launcher(ranks: int, threads: int = 1, tcp: bool = False) -> list[str]:
    binding = "core:overload-allowed" if threads == 1 else "none"
    command = f"mpirun -n {ranks} --oversubscribe --bind-to {binding} --mca pml ob1"
    command += f" --mca btl {'tcp' if tcp else 'vader'},self"
    return f"{command} --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo".split()


def on_hosts(count: int) -> list[str]:
    """A launcher for one rank on each test host. The hosts share this machine's cores."""
    script = Path(__file__).resolve().parents[2] / "tests/cluster/hosts"
    names = ",".join(f"host{i + 1}" for i in range(count))
    mpirun = ["mpirun", "--host", names, "--bind-to", "none"]
    return [str(script), str(count), "--link", *map(str, LINK), "--", *mpirun]


def ratio(theirs: list[float], ours: list[float]) -> float:
    return round(median(a / b for a, b in zip(theirs, ours, strict=True)), 4)


def figure(seconds: list[float], ours: list[float]) -> Json:
    spread = round((max(seconds) - min(seconds)) / median(seconds), 3)
    return {
        "seconds": seconds,
        "median": median(seconds),
        "spread": spread,
        "ratio": ratio(seconds, ours),
    }


def judge(case: Case, grid: Json, ceiling: list[float], better: bool) -> None:
    """Adds the share of the ceiling, with the allowances that the target makes, and the misses."""
    ours = grid["sides"]["inlay"]
    allowed = [
        alone * grid["imbalance"] + (0 if better else moving)
        for alone, moving in zip(ceiling, grid["transfer"], strict=True)
    ]
    grid["of_allowed_ceiling"] = ratio(allowed, ours["seconds"])
    grid["missed"] = ["ceiling"] * (grid["of_allowed_ceiling"] < case.of_ceiling) + [
        peer
        for peer in case.peers
        if grid["sides"][peer]["ratio"] < case.over_peers
        and not 0 < ours["median"] - grid["sides"][peer]["median"] <= case.slack
    ]
    grid["missed"] += ["aim"] * (better and grid["sides"]["ceiling"]["ratio"] < case.aim)


def processor_fact(name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def blas_suits(blas: str | None, processor_flags: str) -> bool:
    """Whether it is known to use the widest vectors that the processor has, as Inlay does."""
    kernels = "SkylakeX|Cooperlake|Sapphire"
    if "avx512f" not in processor_flags.split():
        kernels += "|Haswell|Zen"
    return bool(re.search(kernels, blas or "", re.IGNORECASE))


@cache
def check_blas(blas: str | None) -> bool:
    """A poor BLAS would slow only the peers and the ceiling."""
    print(f"The peers' BLAS is {blas or 'not OpenBLAS'}.")
    suits = blas_suits(blas, processor_fact("flags"))
    if not suits:
        print("WARNING: that may not be the best for this processor, which would flatter Inlay.")
        if "OPENBLAS_CORETYPE" in os.environ:
            print("OPENBLAS_CORETYPE is set; without it OpenBLAS chooses its own kernels.")
    return suits


def time_gemm(case: Case, options: argparse.Namespace) -> Json:
    # Short products are the noisiest, and have time for more rounds.
    rounds = options.rounds * (1 if case.hosts else min(max(round(5e10 / case.flops), 1), 15))
    others = [*case.peers, *options.library]
    numbers = (case.m, case.n, case.k, case.block, case.shift, rounds)
    command = [f"{options.built}/gemm", options.scalapack, case.type, case.transposes]
    command += [*map(str, numbers), f"{options.built}/libinlay_pblas.so", *others]
    threads = str(case.threads)
    variables = {"OPENBLAS_NUM_THREADS": threads, "INLAY_THREADS": threads} | STEADY_MALLOC
    if case.ranks == case.threads == 1:
        variables["INLAY_BLAS"] = "builtin"
    start = on_hosts(case.ranks) if case.hosts else launcher(case.ranks, case.threads, case.tcp)
    found: Json = json.loads(run(start + command, **variables))
    blas = {"blas": found["blas"], "blas_suits": check_blas(found["blas"])}
    if found.get("blas_threads", case.threads) != case.threads:
        sys.exit(f"compare: OpenBLAS has {found['blas_threads']} threads, not {case.threads}")
    fastest = min(median(grid["sides"][0]) for grid in found["grids"])
    for grid in found["grids"]:
        times = dict(zip(["inlay", *others], grid["sides"], strict=True))
        times["ceiling"] = found["ceiling"]
        grid["sides"] = {name: figure(each, times["inlay"]) for name, each in times.items()}
        judge(case, grid, found["ceiling"], median(times["inlay"]) == fastest)
    return {"name": case.name, "flops": case.flops, **blas, "grids": found["grids"]}


def time_routine(case: RoutineCase, options: argparse.Namespace) -> Json:
    rounds = options.rounds * (1 if case.n >= 1000 and not case.width else 5)
    others = ["stock", "tuned"] + ["gemm"] * (case.cubes > 0)
    command = [
        f"{options.built}/routines",
        options.scalapack,
        case.type,
        case.routine,
        case.options,
    ]
    command += map(str, (case.n, case.width or case.n, case.block, rounds))
    command += [f"{options.built}/libinlay_pblas.so"]
    variables = {"INLAY_THREADS": "1"} | STEADY_MALLOC
    found: Json = json.loads(run(launcher(2) + command + others, **variables))
    blas = {"blas": found["blas"], "blas_suits": check_blas(found["blas"])}
    for grid in found["grids"]:
        times = dict(zip(["inlay", *others], grid["sides"], strict=True))
        if "gemm" in times:  # the time at the rate of Inlay's own GEMM
            times["gemm"] = [case.cubes * seconds for seconds in times["gemm"]]
        sides = grid["sides"] = {name: figure(each, times["inlay"]) for name, each in times.items()}
        grid["missed"] = [
            peer
            for peer in ("stock", "tuned")
            if sides[peer]["ratio"] < case.over_peers
            and not 0 < sides["inlay"]["median"] - sides[peer]["median"] <= 1e-6
        ] + ["aim"] * ("gemm" in sides and sides["gemm"]["ratio"] < 0.9)
    flops = round((8 if case.type in "cz" else 2) * case.cubes * case.n**3)
    return {"name": case.name, "flops": flops, **blas, "grids": found["grids"]}


def factorise(tester: Path, preload: str, logs: bool = False) -> list[float]:
    """The seconds of Netlib's LU on each grid. The tester checks its own residuals."""
    sizes = ",".join([str(LU_SIZE)] * LU_REPEATS)
    lines = f"'' '' '' 6 {LU_REPEATS} {sizes} {sizes} 1 {LU_BLOCK} 1 1 1 1 2 1,2 2,1 1.0 F"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "LU.dat").write_text("\n".join(lines.split()) + "\n")
        script = 'LD_PRELOAD=$0 exec "$1"' + " 2>&1" * logs
        command = [*launcher(2), "sh", "-c", script, preload, str(tester)]
        output = run(command, folder, INLAY_LOG=str(int(logs)))
    if logs and "pdgemm" not in output:
        sys.exit(f"compare: Netlib's LU did not call Inlay:\n{output}")
    rates = re.findall(r"^WALL .* ([0-9.]+) PASSED", output, re.MULTILINE)
    if len(rates) != 2 * LU_REPEATS:
        sys.exit(f"compare: Netlib's LU did not pass:\n{output}")
    seconds = [2 / 3 * LU_SIZE**3 / float(rate) / 1e6 for rate in rates]
    return [median(seconds[:LU_REPEATS]), median(seconds[LU_REPEATS:])]


def time_lu(options: argparse.Namespace) -> Json:
    testers = sorted(Path("/usr/lib").glob("*/scalapack/openmpi-tests/xdlu"))
    if not testers:
        sys.exit("compare: there is no xdlu; install scalapack-mpi-test")
    preloads = {"inlay": f"{options.built}/libinlay_pblas.so", "stock": ""}
    factorise(testers[0], preloads["inlay"], logs=True)
    rounds = [
        {name: factorise(testers[0], preload) for name, preload in preloads.items()}
        for _ in range(options.rounds)
    ]
    grids = []
    for index, grid in enumerate(["1x2", "2x1"]):
        times = {name: [each[name][index] for each in rounds] for name in preloads}
        sides = {name: figure(each, times["inlay"]) for name, each in times.items()}
        missed = ["stock"] * (sides["stock"]["ratio"] < 1 / 1.05)
        grids.append({"grid": grid, "sides": sides, "missed": missed})
    return {
        "name": f"LU N={LU_SIZE}, block {LU_BLOCK}",
        "flops": 2 * LU_SIZE**3 // 3,
        "grids": grids,
    }


def time_case(case: Case | RoutineCase, options: argparse.Namespace) -> Json:
    return time_gemm(case, options) if isinstance(case, Case) else time_routine(case, options)


def print_case(found: Json) -> None:
    for grid in found["grids"]:
        ours = grid["sides"]["inlay"]
        line = f"{found['name']:36} {grid['grid']} {1e3 * ours['median']:10.4g} ms"
        if found["flops"]:
            line += f" {found['flops'] / ours['median'] / 1e9:6.1f} GFLOP/s"
        line += f"  spread {ours['spread']:4.0%}"
        for name, side in list(grid["sides"].items())[1:]:
            line += f"  {Path(name).name} {side['ratio']:.2f}"
        if "of_allowed_ceiling" in grid:
            line += f" (allowed {grid['of_allowed_ceiling']:.2f})"
        print(line + "".join(f"  MISSED {name}" for name in grid["missed"]), flush=True)


def time_tasks(options: argparse.Namespace) -> Json:
    found: Json = json.loads(
        run([f"{options.built}/tasks", "--json", "--runs", str(options.rounds)])
    )
    for case in found["cases"]:
        if case["pattern"] == "stencil":
            slow = case["kernel_microseconds"] >= 2 and case["inlay"]["share_of_peak"] < 0.5
            case["missed"] = ["peak"] * slow
        else:
            case["missed"] = ["starpu"] * ("starpu" in case and case["starpu"]["times_inlay"] < 20)
    found["open_and_close"]["missed"] = found["open_and_close"]["microseconds"] >= 5000
    return found


def print_tasks(found: Json) -> None:
    for peer, why in found["left_out"].items():
        print(f"{peer} was left out: {why}")
    for case in found["cases"]:
        ours, stencil = case["inlay"], case["pattern"] == "stencil"
        name = case["pattern"] + f" of {case['kernel_microseconds']} us" * stencil
        line = f"{name:20} {case['workers']} workers {ours['microseconds']:8.3f} us a task"
        line += f"  spread {ours['spread']:4.0%}"
        for peer in sorted({"starpu", "openmp"} & case.keys(), reverse=True):
            line += f"  {peer} {case[peer]['times_inlay']:.2f}"
        if stencil:
            line += f"  of peak {ours['share_of_peak']:.2f}"
        print(line + "".join(f"  MISSED {name}" for name in case["missed"]))
    opening = found["open_and_close"]
    line = f"opening and closing a context: {opening['microseconds'] / 1e3:.2f} ms"
    print(line + "  MISSED" * opening["missed"])


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/compare", description=__doc__)
    add = parser.add_argument
    names = [*GROUPS, *ROUTINE_GROUPS, *OTHER_GROUPS]
    add("--only", nargs="+", choices=names, metavar="GROUP", help="of " + ", ".join(names))
    add("--case", action="append", type=parse, default=[], help="such as d,TN,M,N,K,BLOCK")
    add(
        "--routine",
        action="append",
        dest="case",
        type=parse_routine,
        help="such as d,trsm,LLNN,N,BLOCK; - stands for no options",
    )
    add("--library", action="append", default=[], help="the path of another p?gemm to time")
    add("--scalapack", default="libscalapack-openmpi.so", help="default: %(default)s")
    add("--rounds", type=int, choices=range(1, 51), default=5, metavar="N", help="default: 5")
    add("--json", type=argparse.FileType("w"), metavar="FILE", help="write every figure there")
    add("--built", required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.only = options.only or ([] if options.case else names)
    options.library = [os.path.abspath(path) for path in options.library]
    for path in options.library:
        if not os.path.isfile(path):
            parser.error(f"there is no library {path}")
    return options


def measure(options: argparse.Namespace, report: Json) -> None:
    print("Ratios above 1 mean that Inlay is faster.")
    groups = GROUPS | ROUTINE_GROUPS | {"given": options.case}
    for group in options.only + ["given"] * bool(options.case):
        print(f"\n{group}", flush=True)
        if group == "tasks":
            report["tasks"] = time_tasks(options)
            print_tasks(report["tasks"])
            continue
        if group == "hosts" and subprocess.run([*on_hosts(1), "true"]).returncode == 77:
            print("skipped, for the reason above")
            continue
        timed = (time_case(case, options) for case in groups.get(group, []))
        for found in [time_lu(options)] if group == "lu" else timed:
            print_case(found)
            report["groups"].setdefault(group, []).append(found)


def main() -> None:
    options = read_options()
    report: Json = {"processor": processor_fact("model name"), "groups": {}}
    try:
        measure(options, report)
    finally:  # a late failure keeps the figures so far
        if options.json:
            json.dump(report, options.json)
            options.json.write("\n")


if __name__ == "__main__":
    main()
