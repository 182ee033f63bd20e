#!/usr/bin/python3 -B
"""The trace, statistics and progress of the inlay program. Run it as cli_test.py is."""

import collections
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import cli_harness
from cli_harness import HIDE_GPUS, LAUNCHER_SETTINGS, inlay, on_ranks, refuse_constant, with_gpu

ON_GPUS = "gemm -N 600 -t 50 --placement gpu --device-memory 2M --stats"


def nanoseconds(microseconds):
    return round(1000 * microseconds)


class Trace(cli_harness.Case):
    def test_it_replaces_no_matrix(self):
        self.execute(inlay("gemm -N 3 -o A.npy"))
        command = inlay("gemm A.npy A.npy -o C.npy")
        for name, path in [("INLAY_TRACE", "./A.npy"), ("INLAY_GRAPH", "./C.npy")]:
            self.assert_refused(command, 2, name, "names the matrix", env={name: path})

    def test_listing_devices_leaves_the_last_one(self):
        (self.folder / "run.json").write_text("{}")
        self.execute(inlay("devices"), env={"INLAY_TRACE": "run.json"})
        self.assertEqual((self.folder / "run.json").read_text(), "{}")

    def test_it_has_every_rank_stream_copy_and_message(self):
        files = {"INLAY_TRACE": "run.json", "INLAY_GRAPH": "run.dot", "INLAY_THREADS": "2"}
        report = self.report(with_gpu(on_ranks(2, ON_GPUS + " --json")), env=files)
        text = (self.folder / "run.json").read_text()
        events = collections.defaultdict(list)
        for event in json.loads(text, parse_constant=refuse_constant)["traceEvents"]:
            events[event["ph"]].append(event)
        names = {
            (e["pid"], e["tid"]): e["args"]["name"]
            for e in events["M"]
            if e["name"] == "thread_name"
        }
        tracks = collections.defaultdict(list)
        for event in events["X"]:
            tracks[event["pid"], event["tid"]].append(event)

        for device in report["stats"]:
            mine = {names[key]: tracks[key] for key in names if key[0] == device["rank"] + 1}
            self.assertLessEqual({"worker 0", "worker 1"}, mine.keys())
            if device["device"] == "cuda:0":
                self.assertEqual(len(mine["cuda 0 tasks"]), device["tasks"])
                for stream, field in {"uploads": "to", "downloads": "from"}.items():
                    moved = sum(copy["args"]["bytes"] for copy in mine[f"cuda 0 {stream}"])
                    self.assertEqual(moved, device[f"bytes_{field}_device"])
        for kind in ["send", "receive"]:
            sizes = [event["args"]["bytes"] for event in events["X"] if event["cat"] == kind]
            self.assertEqual(
                (len(sizes), sum(sizes)), (report["messages"], report["bytes"]["network"])
            )
        self.assert_slices_do_not_overlap(tracks)
        self.assert_arrows_join_slices(events, tracks, report["messages"])

        graph = (self.folder / "run.dot").read_text()
        edges = re.findall(r"^(\w+) -> (\w+) ", graph, re.MULTILINE)
        self.assertEqual(len(edges), len(events["s"]))
        self.assertLessEqual(
            {end for edge in edges for end in edge},
            set(re.findall(r"^(\w+) \[", graph, re.MULTILINE)),
        )

    def assert_slices_do_not_overlap(self, tracks):
        for slices in tracks.values():
            spans = sorted((nanoseconds(s["ts"]), nanoseconds(s["dur"])) for s in slices)
            for (start, length), (following, _) in zip(spans, spans[1:], strict=False):
                self.assertLessEqual(start + length, following)

    def assert_arrows_join_slices(self, events, tracks, messages):
        starts = {event["id"]: event for event in events["s"]}
        self.assertEqual(sorted(starts), sorted(event["id"] for event in events["f"]))
        self.assertGreater(len(starts), messages)
        self.assertEqual(
            sum(starts[end["id"]]["pid"] != end["pid"] for end in events["f"]), messages
        )
        for end in events["f"]:
            self.assertLessEqual(starts[end["id"]]["ts"], end["ts"])
            for point in [starts[end["id"]], end]:
                around = tracks[point["pid"], point["tid"]]
                self.assertTrue(any(s["ts"] <= point["ts"] <= s["ts"] + s["dur"] for s in around))


class Statistics(cli_harness.Case):
    def test_each_device_of_each_rank(self):
        report = self.report(with_gpu(on_ranks(2, ON_GPUS + " --json")))
        devices = [(device["rank"], device["device"]) for device in report["stats"]]
        self.assertEqual(devices, [(0, "cpu:0"), (0, "cuda:0"), (1, "cpu:0"), (1, "cuda:0")])
        gpus = report["stats"][1::2]
        self.assertEqual(sum(gpu["tasks"] for gpu in gpus), report["tasks"]["cuda"])
        self.assertEqual(
            sum(gpu["bytes_to_device"] for gpu in gpus), report["bytes"]["host_to_device"]
        )
        for gpu in gpus:
            self.assertGreater(gpu["busy_seconds"], 0)
            self.assertTrue(0 < gpu["peak_memory"] <= 2 << 20, gpu)
            # The plan lets go of what it is done with, so the pool seldom has to.
            self.assertLess(gpu["evictions"], gpu["tasks"])

    def test_text_gives_the_reason_of_every_drop(self):
        text = self.execute(inlay("gemm -N 100 --stats")).stdout
        self.assertRegex(text, r"dropped +dgemm on cuda: \w")
        self.assertRegex(text, r"evictions.*\n +0 +cpu:0 +[1-9]")


class Terminal(cli_harness.Case):
    def start(self, command, stderr):
        environment = {**LAUNCHER_SETTINGS, **os.environ}
        process = subprocess.Popen(
            HIDE_GPUS + command,
            cwd=self.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
        )
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        return process

    def test_progress_shows_on_a_terminal(self):
        endless = "gemm -N 1000 --runs 100000"
        for command in [inlay(endless), on_ranks(2, endless)]:
            ours, theirs = pty.openpty()
            process, shown = self.start(command, theirs), b""
            os.close(theirs)
            signal.alarm(60)
            while not re.search(rb"\rmultiplying, \d+% \(\d+ s\)", shown):
                shown += os.read(ours, 100)
            signal.alarm(0)
            process.terminate()
            process.wait()
            os.close(ours)

    def test_a_pipe_gets_no_progress(self):
        process = self.start(inlay("gemm -N 1000 --runs 100000"), subprocess.PIPE)
        time.sleep(2.5)
        process.terminate()
        self.assertEqual(process.communicate()[1], b"")

    def is_writing(self, process):
        """Whether it has a file open in the folder, into which it has written elements."""
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            try:
                if str(self.folder) in os.readlink(link):
                    with open(link, "rb") as output:
                        if output.read(200)[-1:] not in [b"", b"\0"]:
                            return True
            except OSError:
                pass
        return False

    def stopped_while_writing(self):
        """A run that is held in the middle of its output. One that ends unseen is repeated."""
        for _ in range(5):
            (self.folder / "C.mtx").write_text("old")
            process = self.start(inlay("gemm -N 4000 -K 1 -o C.mtx"), None)
            while process.poll() is None and not self.is_writing(process):
                time.sleep(0.005)
            process.send_signal(signal.SIGSTOP)
            if process.returncode is None:
                os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if self.is_writing(process):
                    return process
            process.send_signal(signal.SIGCONT)
            self.assertEqual(process.wait(), 0)
        self.fail("no run was seen writing")

    def test_a_signal_while_writing_leaves_the_old_file(self):
        for number in [signal.SIGINT, signal.SIGKILL]:
            signal.signal(
                signal.SIGINT, signal.default_int_handler
            )  # it may be inherited as ignored
            process = self.stopped_while_writing()
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            self.assertEqual(process.wait(), -number)
            self.assertEqual(self.snapshot()["C.mtx"], b"old")
            if number == signal.SIGINT:
                self.assertEqual(len(self.snapshot()), 1)


if __name__ == "__main__":
    sys.exit(cli_harness.main())
