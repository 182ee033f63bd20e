#!/usr/bin/python3 -B
"""Streams such as /dev/stdout, pipes, and gzip. Run it as cli_test.py is."""

import gzip
import io
import json
import os
import shlex
import sys
import tarfile

import cli_harness
import numpy as np
from cli_harness import inlay, on_ranks

SMALL = "gemm -N 3 -o "
EARLIER = b"an earlier line\n"


def shell(command, rest):
    return ["bash", "-o", "pipefail", "-c", f"{shlex.join(command)} {rest}"]


class Streams(cli_harness.Case):
    def setUp(self):
        super().setUp()
        self.log = self.folder / "log"
        self.log.write_bytes(EARLIER)

    def written(self, arguments, name="C.npy"):
        self.execute(inlay(arguments + name))
        return (self.folder / name).read_bytes()

    def test_a_log_is_added_to(self):
        (self.folder / "link").symlink_to("/dev/stdout")
        (self.folder / "folder").symlink_to("/proc/self/fd")
        matrix = self.written(SMALL)
        for name, rest in {
            "/dev/stdout": ">> log",
            "/dev/stderr": "2>> log",
            "/dev/fd/7": "7>> log",
            "/proc/self/fd/1": ">> log",
            "link": ">> log",
            "folder/3": "3>> log",
            "/dev/fd/1": "| cat >> log",
        }.items():
            with self.subTest(name):
                self.log.write_bytes(EARLIER)
                self.execute(shell(inlay(SMALL + name), rest))
                self.assertEqual(self.log.read_bytes(), EARLIER + matrix)

    def test_the_stream_of_another_process_is_added_to(self):
        with open(self.log, "r+b") as log:
            self.execute(inlay(f"{SMALL}/proc/{os.getpid()}/fd/{log.fileno()}"))
        self.assertEqual(self.log.read_bytes(), EARLIER + self.written(SMALL))

    def test_the_position_is_shared_and_the_report_goes_to_stderr(self):
        with open(self.log, "wb", buffering=0) as log:
            log.write(b"before")
            done = self.execute(inlay(SMALL + "/dev/stdout --json"), stdout=log)
            log.write(b"after")
        self.assertEqual(self.log.read_bytes(), b"before" + self.written(SMALL) + b"after")
        self.assertEqual(json.loads(done.stderr)["output"], "/dev/stdout")

    def test_several_ranks_and_slabs_in_either_format(self):
        (self.folder / "out.mtx").symlink_to("/dev/stdout")
        for name, size, plain in [("/dev/stdout", 1100, "C.npy"), ("out.mtx", 450, "C.mtx")]:
            arguments = f"gemm -N {size} -K 1 -t 7 -o "
            self.log.write_bytes(EARLIER)
            self.execute(shell(on_ranks(4, arguments + name), ">> log"))
            self.assertTrue(self.log.read_bytes() == EARLIER + self.written(arguments, plain))

    def test_what_is_not_open_for_writing_is_refused(self):
        self.assert_refused(shell(inlay(SMALL + "/dev/stdin"), "< log"), 2, "only for reading")
        self.assert_refused(inlay(SMALL + "/dev/fd/99"), 2, "/dev/fd/99")
        # The ranks' descriptor 4 is one of MPI's own.
        self.assert_refused(shell(on_ranks(2, SMALL + "/dev/fd/4"), "4>> log"), 2, "/dev/fd/4")

    def test_a_reader_that_leaves_is_a_failure(self):
        command = shell(inlay("gemm -N 1000 -K 1 -o /dev/stdout"), "| true")
        self.assert_refused(command, 1, "Broken pipe")

    def test_a_trace_replaces_no_log(self):
        command = shell(inlay("gemm -N 3"), ">> log")
        for name in ["INLAY_TRACE", "INLAY_GRAPH"]:
            self.assert_refused(command, 2, name, "stream", env={name: "/dev/stdout"})


class Inputs(cli_harness.Case):
    HEADER = b"%%MatrixMarket matrix array real general\n"
    TWO = HEADER + b"1 1\n2\n"

    def put(self, contents, name="A.gz"):
        (self.folder / name).write_bytes(contents)

    def assert_gives(self, command, expected):
        (self.folder / "C.npy").unlink(missing_ok=True)
        self.execute(command, env={"TMPDIR": str(self.folder)})
        self.assertTrue(np.array_equal(np.load(self.folder / "C.npy"), expected))
        self.assertEqual(list(self.folder.glob("inlay-*")), [])

    def test_either_format_in_several_slabs_on_several_ranks(self):
        matrix = np.random.default_rng(1).integers(-9, 9, (800, 800))
        np.save(self.folder / "A.npy", matrix)
        np.save(self.folder / "x.npy", matrix[0])
        text = self.HEADER.decode() + "800 800\n" + "".join(f"{v}\n" for v in matrix.T.flat)
        # Characters of four bytes, so that a step of the conversion ends inside one.
        wide = ("% " + "\U0001f600" * 70_000 + "\n" + text).encode("utf-16")
        self.put(gzip.compress(wide[:999_999], 1) + gzip.compress(wide[999_999:], 1))
        arguments = "x.npy -o C.npy -t 7"
        self.assert_gives(on_ranks(3, f"gemm A.gz {arguments}"), matrix @ matrix[0])
        command = shell(on_ranks(3, f"gemm /dev/stdin {arguments}"), "< A.npy")
        self.assert_gives(command, matrix @ matrix[0])

    def test_a_pipe_is_read_once(self):
        self.put(gzip.compress(self.TWO))
        os.mkfifo(self.folder / "fifo")
        for operands, rest in {
            "A.gz A.gz": "",
            "/dev/stdin /dev/stdin": "< <(cat A.gz)",
            "/dev/fd/8 /dev/fd/9": "8< <(zcat A.gz) 9< A.gz",
            "fifo fifo": "& cat A.gz > fifo; wait $!",
        }.items():
            with self.subTest(operands):
                self.assert_gives(shell(inlay(f"gemm {operands} -o C.npy"), rest), [[4]])

    def test_damage_is_named(self):
        whole, archive = gzip.compress(self.TWO), io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.addfile(tarfile.TarInfo("A/A.mtx"))
        for contents, words in {
            whole[:-5]: ["cannot decompress A.gz", "unexpected end"],
            whole[:-8] + b"\0" * 8: ["cannot decompress A.gz", "data check"],
            gzip.compress(whole): ["compressed twice"],
            gzip.compress(b""): ["is empty"],
            gzip.compress(self.TWO + b"3\n"): ["A.gz, line 4:", "more entries"],
            archive.getvalue(): ["tar archive"],
            self.TWO.decode().encode("utf-16")[:-1]: ["UTF-16", "broken"],
        }.items():
            with self.subTest(words):
                self.put(contents)
                self.assert_refused(inlay("gemm A.gz A.gz"), 2, *words)

    def test_the_header_limits_the_expansion(self):
        blank, one = gzip.compress(b"\n" * 2**24), io.BytesIO()
        np.save(one, np.ones(1))
        for head, status, words in [
            (self.TWO, 2, ["longer than its header says", "67.1 MB"]),
            (one.getvalue(), 2, ["longer than its header says", "136 bytes"]),
            (b"1 2\n", 2, ["no banner", "only its first 67.1 MB"]),
            (self.HEADER + b"700000000 700000000\n", 1, ["announces at least", "TMPDIR"]),
        ]:
            with self.subTest(words):
                self.put(gzip.compress(head) + blank * 600)  # 10 GB
                self.assert_refused(inlay("gemm A.gz A.gz"), status, "A.gz", *words)

    def test_a_file_longer_than_the_allowance_for_comments_is_read(self):
        lines = gzip.compress((b"1".rjust(63) + b"\n") * 1000)
        self.put(gzip.compress(self.HEADER + b"1100000 1\n") + lines * 1100)
        self.assert_gives(inlay("gemm A.gz A.gz --trans TN -o C.npy"), [[1_100_000]])


if __name__ == "__main__":
    sys.exit(cli_harness.main())
