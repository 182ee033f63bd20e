#!/usr/bin/env python3
"""Times the reading of Matrix Market files beside SciPy's mmread, with the growth of memory.

Run it with a Python that has SciPy 1.12 or later. COMMAND starts sparse.c's program.
"""

import argparse
import math
import statistics
import subprocess
import sys
import tempfile

# SciPy writes the files: a Laplacian's pattern by column, as collections do, and a graph's edges in
# no order. The values have all their digits.
WRITE = """
import sys, numpy as np, scipy.io, scipy.sparse as sp
side, random = int(sys.argv[2]), np.random.default_rng(0)
line = sp.diags([1.0] * 3, [-1, 0, 1], (side, side))
grid = sp.kronsum(sp.kronsum(line, line), line).tocsc().tocoo()
n = side**3
edges = random.permutation(n)[(n * random.random((2, 5 * n)) ** 2).astype(int)]
graph = sp.coo_matrix((np.ones(5 * n), tuple(edges)), (n, n))
for name, matrix in [("laplacian", grid), ("graph", graph)]:
    matrix.data = random.random(matrix.nnz)
    scipy.io.mmwrite(f"{sys.argv[1]}/{name}.mtx", matrix, symmetry="general")
"""

# It prints what the C program does. Importing is not counted.
READ = """
import sys, time, scipy.io, scipy.sparse, scipy.io._fast_matrix_market._fmm_core
def peak():
    return next(1024 * int(x.split()[1]) for x in open("/proc/self/status") if "VmHWM" in x)
before, start = peak(), time.perf_counter()
matrix = scipy.io.mmread(sys.argv[2])
matrix = matrix.tocsr() if sys.argv[1] == "csr" else matrix
print(time.perf_counter() - start, peak() - before, matrix.data.sum())
"""


def run(command: list[str]) -> list[float]:
    return [float(word) for word in subprocess.check_output(command).split()]


def compare(readers: dict[str, list[str]], path: str, rounds: int) -> None:
    runs = [[run([*command, path]) for command in readers.values()] for _ in range(rounds)]
    if not all(math.isclose(sum_, runs[0][0][2]) for each in runs for _, _, sum_ in each):
        sys.exit("the readers' values differ")
    medians = [[statistics.median(x) for x in zip(*of_one)] for of_one in zip(*runs)]
    for name, (seconds, memory, _) in zip(readers, medians):
        print(
            f"  {name:15}{1e3 * seconds:7.0f} ms {seconds / medians[0][0]:5.2f}"
            f"{1e-6 * memory:8.0f} MB {memory / medians[0][1]:5.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=100, help="the cube root of the rows")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give the command")
    readers = {
        "Inlay": arguments.command,
        "mmread": [sys.executable, "-c", READ, "coo"],
        "mmread, tocsr": [sys.executable, "-c", READ, "csr"],
    }
    with tempfile.TemporaryDirectory() as folder:
        run([sys.executable, "-c", WRITE, folder, str(arguments.side)])
        for name in ["laplacian", "graph"]:
            print(f"{name}: medians, and their ratios to Inlay's")
            compare(readers, f"{folder}/{name}.mtx", arguments.rounds)


if __name__ == "__main__":
    main()
