"""What the tests of the inlay program share: starting it, and reporting as cmocka does."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SIMULATE = Path("tests/drivers/simulate").absolute()
HIDE_GPUS = ["env", "CUDA_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=-1", "ZE_AFFINITY_MASK=999"]

# Open MPI's settings, for any user and more ranks than cores. It may end a failed job at once.
LAUNCHER_SETTINGS = {
    "MPIEXEC_TIMEOUT": "100",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "vader,self",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}

programs = argparse.Namespace()


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def inlay(arguments):
    words = arguments.split() if isinstance(arguments, str) else arguments
    return [programs.inlay, *words]


def mpirun(*commands):
    """One rank for each command."""
    if programs.inlay == programs.without_mpi:
        raise unittest.SkipTest("inlay was built without MPI")
    words = [word for command in commands for word in [":", "-n", "1", *command]]
    return [os.environ.get("MPIRUN") or "mpirun", *words[1:]]


def on_ranks(count, arguments):
    return mpirun(*[inlay(arguments)] * count)


def with_gpu(command, simulated="cuda"):
    return [SIMULATE, *simulated.split(), "--", *command]


class Case(unittest.TestCase):
    """Each test has a folder of its own, and sees no GPU but a simulated one."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def execute(self, command, status=0, env=None, **options):
        if command[0] != SIMULATE:
            command = HIDE_GPUS + command
        options.setdefault("stdout", subprocess.PIPE)
        done = subprocess.run(
            command,
            check=False,
            cwd=self.folder,
            env={**LAUNCHER_SETTINGS, **os.environ, "COLUMNS": "", **(env or {})},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            timeout=120,
            **options,
        )
        if command[0] == SIMULATE and done.returncode == 77:
            self.skipTest(done.stderr)
        self.assertEqual(done.returncode, status, f"{command}\n{done.stderr}")
        return done

    def report(self, command, status=0, **options):
        text = self.execute(command, status, **options).stdout
        return json.loads(text, parse_constant=refuse_constant)

    def assert_refused(self, command, status, *words, **options):
        """It says why once, and changes no file."""
        before = self.snapshot()
        done = self.execute(command, status, **options)
        self.assertEqual(done.stderr.count("inlay: "), 1, done.stderr)
        for word in words:
            self.assertIn(word, done.stderr)
        self.assertEqual(self.snapshot(), before)
        return done

    def snapshot(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir() if path.is_file()}


class CmockaResult(unittest.TestResult):
    """Reports each test as cmocka does, so that tools/test can count them."""

    def startTest(self, test):
        super().startTest(test)
        self.failures, self.errors, self.skipped = [], [], []
        print(f"[ RUN      ] {test.id()}", flush=True)

    def stopTest(self, test):
        problems = self.failures + self.errors
        for source, text in problems + self.skipped:
            print(f"{source}\n{text}")
        verdict = "  FAILED  " if problems else "  SKIPPED " if self.skipped else "       OK "
        print(f"[{verdict}] {test.id()}", flush=True)
        self.failed |= bool(problems)

    failed = False


def main():
    tests = sys.modules["__main__"]
    parser = argparse.ArgumentParser(description=tests.__doc__)
    parser.add_argument("inlay", type=os.path.abspath)
    parser.add_argument("--without-mpi", type=os.path.abspath)
    parser.add_argument("-k", default="", metavar="PATTERN")
    parser.parse_args(namespace=programs)
    if os.environ.get("INLAY_SIM_LIBRARIES"):  # the tests run in other folders
        os.environ["INLAY_SIM_LIBRARIES"] = os.path.abspath(os.environ["INLAY_SIM_LIBRARIES"])
    loader, result = unittest.TestLoader(), CmockaResult()
    loader.testNamePatterns = [f"*{programs.k}*"]
    loader.loadTestsFromModule(tests).run(result)
    return int(result.failed or result.testsRun == 0)
