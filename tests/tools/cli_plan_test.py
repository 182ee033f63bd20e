#!/usr/bin/python3 -B
"""`inlay plan`, against real runs, the lower bound's definition and the tables in the docs.

Takes the arguments of cli_test.py.
"""

import itertools
import math
import re
import resource
import sys
from pathlib import Path

import cli_harness
import numpy as np
from cli_harness import inlay, on_ranks, with_gpu

ALGORITHMS = ["keep-c", "keep-a", "keep-b", "split-k"]
MIB = 1 << 20


class Case(cli_harness.Case):
    def plan(self, arguments, **options):
        return self.report(inlay(f"plan {arguments} --json"), **options)

    def assert_between(self, value, low, high, name):
        self.assertTrue(low <= value <= high, f"{name} is {value}, not {low} to {high}")


class RealRuns(Case):
    def compare(self, ranks, arguments, algorithm, least_on_gpu=0.25):
        arguments += " -c 1 --placement gpu"
        plan = self.plan(f"{arguments} --ranks {ranks}")
        command = on_ranks(ranks, f"gemm {arguments} --json")
        # At 1 GHz the simulated GPU has 1024 Gflop/s. This gives each rank the plan's 40,000.
        clock = {"INLAY_SIM_KILOHERTZ": str(39_062_500 * ranks)}
        run = self.report(with_gpu(command) if plan["gpus"] else command, env=clock)
        self.assertEqual((plan["algorithm"], run["algorithm"]), (algorithm, algorithm))
        sent, messages = ranks * plan["bytes_per_rank"], ranks * plan["messages_per_rank"]
        self.assertGreaterEqual(run["bytes"]["network"], ranks * plan["lower_bound"] - 1)
        self.assert_between(run["bytes"]["network"], 0.98 * sent, 1.02 * sent, "bytes")
        self.assert_between(run["messages"], 0.9 * messages, 1.1 * messages, "messages")
        for pool, most in plan["peak_memory"].items():
            least = 0.4 if pool == "host" else least_on_gpu  # a GPU's allows for a GPU-aware MPI
            self.assert_between(run["peak_memory"][pool], least * most, most, pool)
        self.assertLessEqual(plan["peak_memory"]["host"], plan["workspace_limit"])
        self.assertEqual(run["peak_memory"]["device"] > 0, plan["gpus"] > 0)

    def test_square_on_16_ranks(self):
        self.compare(16, "-N 1280 -t 64 --workspace 1M", "keep-c")

    def test_tall(self):
        self.compare(4, "-N 256 -K 40000 --trans TN -t 64", "keep-a")
        self.compare(4, "-N 256 -K 40000 --trans TN -t 64 --algorithm split-k", "split-k")

    def test_rank_k(self):
        self.compare(4, "-N 4000 -K 100 -t 50 --type c", "keep-c")

    def test_transposed(self):
        self.compare(4, "-N 1600 -t 100 --trans TT", "keep-c")

    def test_ragged(self):
        self.compare(
            6, "-M 1501 -N 707 -K 1303 -t 37 --trans NT --workspace 2M --algorithm keep-b", "keep-b"
        )

    def test_on_a_gpu_with_room_to_spare(self):
        self.compare(2, "-N 1000 -K 12000 --device-memory 256M --algorithm keep-c", "keep-c")

    def test_recovery_takes_no_memory_and_no_checkpoint(self):
        arguments = (
            "-N 200 -K 20000 -t 100 -g 1 -c 1 --placement gpu --algorithm keep-c --workspace 4M"
        )
        command = with_gpu(on_ranks(2, f"gemm {arguments} --json"))
        run = self.report(command)
        self.assertLessEqual(run["peak_memory"]["host"], 4 * MIB)
        self.assertEqual(run["checkpoints"], 0)

    def test_on_gpus_that_leave_a_rank_idle(self):
        arguments = "-N 1300 -t 50 --device-memory 64M --algorithm split-k"
        self.assertEqual(math.prod(self.plan(f"{arguments} --ranks 13")["work_grid"]), 12)
        # The order of the messages decides the peak. The least is a rank's blocks of A, B and C.
        self.compare(13, arguments, "split-k", least_on_gpu=1 / 6)

    def test_on_a_gpu_that_tunes_its_plan(self):
        self.compare(1, "-M 131 -N 2 -K 33001 --device-memory 256M", "keep-c")

    def test_on_a_small_gpu(self):
        self.compare(4, "-N 1500 -t 100 --device-memory 8M --algorithm keep-a", "keep-a")

    def test_gemm_says_the_same_as_text(self):
        text = self.execute(on_ranks(2, "gemm -N 512 --algorithm keep-b -x")).stdout
        self.assertRegex(text, r"\nplan +keep-b\n")
        self.assertRegex(text, r"\nmoved +2.0 MiB between ranks in 2 messages")
        self.assertRegex(text, r"\nmemory +[1-9][.\d]+ MiB on the host and 0 B on a GPU")


def least_touched(sizes, ranks):
    """The least sum of the faces of a box that fits the sizes and has 1/ranks of their volume."""
    m, n, k = sizes
    volume = m * n * k / ranks
    x = np.geomspace(m / ranks, m, 500)[:, None]
    y = np.geomspace(n / ranks, n, 500)[None, :]
    y = np.maximum(y, volume / (x * k))
    z = volume / (x * y)
    return (x * y + y * z + x * z).min()


class Model(Case):
    def test_the_bound_is_the_least_that_any_box_of_work_needs(self):
        sizes = (9600, 2400, 600)  # the regimes meet at 4 and 64 ranks
        orders = itertools.cycle(itertools.permutations(sizes))
        for ranks, (m, n, k) in zip([2, 3, 4, 5, 36, 63, 64, 65, 512, 5000], orders):
            owned = (m * n + m * k + n * k) / ranks
            bound = 4 * (least_touched(sizes, ranks) - owned)
            plan = self.plan(f"-M {m} -N {n} -K {k} --type s -t 8 --ranks {ranks}")
            self.assert_between(plan["lower_bound"], 0.999 * bound, 1.000001 * bound, ranks)
            for each in plan["algorithms"]:
                ratio = each["bytes_per_rank"] / plan["lower_bound"]
                self.assertAlmostEqual(each["bytes_over_bound"] / ratio, 1)

    def test_nothing_to_send(self):
        for arguments, algorithm in {
            "-N 1000": "keep-c",
            "-N 1000 --alpha 0 --ranks 6 -g 1": "keep-c",
            "-N 1000 -K 0 --ranks 6": "keep-c",
            "-N 1000 --alpha 0 --beta 1 --ranks 6": None,
            "-N 1000 -M 0 --ranks 6": None,
            "-N 0 --ranks 6": None,
        }.items():
            with self.subTest(arguments):
                plan = self.plan(arguments)
                self.assertEqual((plan["algorithm"], plan["bytes_over_bound"]), (algorithm, None))
                self.assertEqual((plan["lower_bound"], plan["bytes_per_rank"]), (0, 0))
                text = self.execute(inlay(f"plan {arguments}")).stdout
                self.assertIn("no ratio" if algorithm else "C does not change", text)
                self.assertNotRegex(text, r"\b(nan|inf)\b")
        self.assertIsNone(self.report(inlay("gemm -N 0 --json"))["algorithm"])

    def test_uneven_work_explains_a_ratio_below_one(self):
        text = self.execute(inlay("plan -N 256 --ranks 4 --algorithm keep-c")).stdout
        self.assertRegex(text, r"0.00 times that\n.*one rank has 4 times its share")

    def test_gpu_ranks_stay_near_the_bound_or_say_why(self):
        def text(arguments):
            return self.execute(inlay(f"plan -N 131072 -c 16 {arguments}")).stdout

        plan = self.plan("-N 131072 --ranks 4096 -c 16 -g 1 --device-memory 70G")
        self.assertLess(plan["bytes_over_bound"], 1.1)
        self.assertGreater(plan["peak_memory"]["device"], 512 * MIB)
        self.assertRegex(
            text("--ranks 64 --device-memory 70G"),
            r"1.56 times that\n +4 x 8 x 2 ranks could .*\n +but would take 1.\d\d times as long",
        )
        near = self.plan("-N 131072 --ranks 13 --device-memory 70G")["near_bound"]
        self.assertLess(math.prod(near["work_grid"]), 13)
        self.assertGreater(near["relative_time"], 1)
        self.assertGreater(near["device_memory"], 70 << 30)
        self.assertIsNone(plan["near_bound"])
        self.assertRegex(
            text("--ranks 3 --device-memory 70G"),
            r"no plan was found.*\n +sending only the bound .* (0.9\d|1.00) times",
        )

    def test_a_faster_gpu_splits_k_sooner(self):
        for rate, algorithm in [(19500, "keep-c"), (66900, "split-k")]:
            plan = self.plan(f"-N 65536 --ranks 64 --device-memory 70G --gpu-gflops {rate}")
            self.assertEqual(plan["algorithm"], algorithm)

    def test_each_algorithm_is_shown_as_if_asked_for(self):
        arguments = "-M 9000 -N 500 -K 7000 --ranks 12 -g 1"
        listed = self.plan(arguments)["algorithms"]
        self.assertEqual([each["algorithm"] for each in listed], ALGORITHMS)
        for each in listed:
            asked = self.plan(f"{arguments} --algorithm {each['algorithm']}")
            each["relative_time"] = 1
            self.assertEqual({key: asked[key] for key in each}, each)

    def test_the_flags_describe_the_rank(self):
        for flags, (words, *rank) in {
            "": ("1 core, .* no GPU", 1, 0, 0),
            "-c 8 -g 2": ("8 cores, .* 2 GPUs with 16.0 GiB", 8, 2, 16384 * MIB),
            "--device-memory 5M": ("1 GPU with 5.0 MiB", 1, 1, 5 * MIB),
            "--device-memory 5M -g 0": ("no GPU", 1, 0, 0),
            "--device-memory 1K": ("none fit the GPU", 1, 1, 1024),
        }.items():
            plan = self.plan(f"-N 4000 -P 2 -Q 5 -t 100 {flags}")
            self.assertEqual([plan["threads"], plan["gpus"], plan["device_memory"]], rank)
            self.assertEqual((plan["ranks"], plan["matrix_memory"]), (10, 3 * 8 * 2000 * 800))
            self.assertRegex(self.execute(inlay(f"plan -N 4000 {flags}")).stdout, words)

    def test_it_takes_every_flag_of_gemm_and_touches_nothing(self):
        gemm, plan = (self.execute(inlay(f"{name} -h")).stdout for name in ["gemm", "plan"])
        self.assertLess(*(set(re.findall(r"(?m)^  -.*", text)) for text in [gemm, plan]))
        # Opening a context would fail on this setting.
        self.plan("-N 9 -g 1 -o C.npy -x --runs 3 --seed 1", env={"INLAY_BACKENDS": "cuda"})
        self.assertEqual(self.snapshot(), {})

    def test_under_a_launcher_it_plans_once_for_those_ranks(self):
        self.assertEqual(
            self.report(on_ranks(2, "plan -N 1000 --json")), self.plan("-N 1000 --ranks 2")
        )

    def plan_in_a_cpu_second(self, arguments):
        """Processor time, so that a busy machine changes nothing."""
        return self.plan(
            arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (1, 1))
        )

    def test_only_the_headers_of_files_are_read(self):
        for name, shape in {"A.npy": (200_000, 100_000), "B.npy": (200_000, 30)}.items():
            with open(self.folder / name, "wb") as stream:
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(stream, header)
                stream.truncate(stream.tell() + 4 * math.prod(shape))  # all a hole
        plan = self.plan_in_a_cpu_second("A.npy B.npy --trans TN --ranks 64")
        self.assertEqual(
            plan, self.plan("-M 100000 -N 30 -K 200000 --type s --trans TN --ranks 64")
        )

    def test_the_largest_jobs(self):
        for ranks, flags in itertools.product([100_000, 99_991], ["", "--trans TT -g 4 -c 64"]):
            plan = self.plan_in_a_cpu_second(f"-N 100000000 -t 1 --ranks {ranks} {flags}")
            self.assertGreater(plan["bytes_over_bound"], 1)


class Docs(Case):
    PAGE = Path("docs/plans.md").read_text()
    maxDiff = None

    def row(self, command, ranks):
        text = self.execute(inlay(command.replace("RANKS", str(ranks)))).stdout
        cells = re.search(r"(?m)^\* (\S+) +(\S+ \S+) +(\S+) +(\S+ \S+) +\S+ \S+ +(\S+)", text)
        matrices = re.search(r"matrices (\S+ \S+)", text)[1]
        return f"| {ranks:,} | {matrices} | {' | '.join(cells.groups())} |\n"

    def test_the_tables_are_what_their_commands_give(self):
        pattern = r"```sh\ninlay (.*RANKS)\n```\n\n\|.*\n\|.*\n((?:\|.*\n)+)"
        tables = re.findall(pattern, self.PAGE)
        self.assertGreaterEqual(len(tables), 3)
        for command, rows in tables:
            with self.subTest(command):
                self.assertEqual(rows, "".join(self.row(command, 4**i) for i in range(1, 9)))

    def test_the_example_is_what_its_command_prints(self):
        command, text = re.search(r"(?s)```\n\$ inlay (.*?)\n(.*?)```", self.PAGE).groups()
        self.assertEqual(text, self.execute(inlay(command)).stdout)


if __name__ == "__main__":
    sys.exit(cli_harness.main())
