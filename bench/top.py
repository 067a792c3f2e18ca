#!/usr/bin/env python3
"""Measures jitlens top on a terminal: its first table, its share of a core, and its memory."""

import argparse
import contextlib
import fcntl
import os
import pty
import re
import statistics
import struct
import subprocess
import tempfile
import termios
import threading
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "bench" / "programs"
BUSY = ["node", str(ROOT / "examples" / "checksum.js"), "3600000"]
ROW = re.compile(rb"\d\.\d\d%")


class Top:
    """jitlens top on a terminal of 120x40, whose output is read and dropped."""

    def __init__(self, jitlens, *arguments, cwd=None):
        self.terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.has_table = threading.Event()
        self.started = time.monotonic()
        self.process = subprocess.Popen(
            [jitlens, "top", *map(str, arguments)], stdin=theirs, stdout=theirs, stderr=theirs,
            cwd=cwd, env={**os.environ, "TERM": "xterm-256color"})
        os.close(theirs)
        self.reader = threading.Thread(target=self.drain)
        self.reader.start()

    def drain(self):
        with contextlib.suppress(OSError):
            while text := os.read(self.terminal, 1 << 16):
                if not self.has_table.is_set() and ROW.search(text):
                    self.first_table = time.monotonic() - self.started
                    self.has_table.set()

    def __enter__(self):
        if not self.has_table.wait(30):
            self.process.kill()
            raise SystemExit("jitlens top showed no table")
        return self

    def __exit__(self, *_):
        os.write(self.terminal, b"Q")
        status = self.process.wait(30)
        self.reader.join()
        os.close(self.terminal)
        if status:
            raise SystemExit(f"jitlens top ended with status {status}")

    def cpu_seconds(self):
        """Of all its threads, from the clock that clock_getcpuclockid() would give."""
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024


@contextlib.contextmanager
def busy_node():
    with tempfile.TemporaryDirectory() as folder, \
            subprocess.Popen([BUSY[0], "--perf-basic-prof", *BUSY[1:]], cwd=folder) as node:
        try:
            time.sleep(1)
            yield node.pid
        finally:
            node.kill()
            Path(f"/tmp/perf-{node.pid}.map").unlink(missing_ok=True)


def first_table(jitlens, *arguments, runs=5):
    """The median of the seconds from the start until a row is on the screen."""
    times = []
    for _ in range(runs):
        with Top(jitlens, *arguments) as top:
            times.append(top.first_table)
    return statistics.median(times)


def core_share(jitlens, *arguments, keys=b"", seconds=10):
    """The percentage of a core that it takes at 999 Hz, once it has started."""
    with Top(jitlens, "-F", 999, *arguments) as top:
        os.write(top.terminal, keys)
        time.sleep(2)
        before, start = top.cpu_seconds(), time.monotonic()
        time.sleep(seconds)
        return 100 * (top.cpu_seconds() - before) / (time.monotonic() - start)


def memory(jitlens, seconds, parts=10):
    """For each workload: the most megabytes in each part of the run, and how much it made."""
    workloads = {
        "functions compiled and dropped": ["node", "--expose-gc", PROGRAMS / "churn.js"],
        "short processes": [PROGRAMS / "short_processes.sh"],
    }
    peaks = {name: [0] * parts for name in workloads}
    with contextlib.ExitStack() as stack:
        folders = {name: stack.enter_context(tempfile.TemporaryDirectory()) for name in workloads}
        with contextlib.ExitStack() as running:
            tops = {name: running.enter_context(Top(jitlens, "-g", "--", *command,
                                                    cwd=folders[name]))
                    for name, command in workloads.items()}
            start = time.monotonic()
            while (part := int((time.monotonic() - start) / seconds * parts)) < parts:
                for name, top in tops.items():
                    peaks[name][part] = max(peaks[name][part], top.megabytes())
                time.sleep(min(0.5, seconds / parts / 2))
        return {name: (peaks[name], int(Path(folders[name], "count").read_text()))
                for name in workloads}


def print_speed(jitlens):
    print(f"first table, -- node:         {first_table(jitlens, '--', *BUSY):.2f} s", flush=True)
    with busy_node() as pid:
        print(f"first table, -p:              {first_table(jitlens, '-p', pid):.2f} s")
        print(f"first table, -g -p:           {first_table(jitlens, '-g', '-p', pid):.2f} s")
        for title, options, keys in [("table", [], b""), ("table, -g", ["-g"], b""),
                                     ("instructions", [], b"a")]:
            share = core_share(jitlens, *options, "-p", pid, keys=keys)
            print(f"{'of a core, ' + title + ':':30}{share:.2f}%", flush=True)


def print_memory(jitlens, seconds):
    print(f"peak resident MB in each tenth of {seconds:g} s, with -g at 4000 Hz:", flush=True)
    for name, (peaks, count) in memory(jitlens, seconds).items():
        print(f"  {count} {name}:", *(f"{peak:.1f}" for peak in peaks))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jitlens", type=os.path.abspath, default=ROOT / "build/src/jitlens")
    parser.add_argument("--memory-seconds", type=float, default=600, metavar="N",
                        help="the length of the memory run; 0 leaves it out (600)")
    parser.add_argument("--only-memory", action="store_true")
    options = parser.parse_args()
    if not options.only_memory:
        print_speed(options.jitlens)
    if options.memory_seconds:
        print_memory(options.jitlens, options.memory_seconds)


if __name__ == "__main__":
    main()
