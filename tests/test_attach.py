"""Attaching to a program that keeps starting threads counts each of them exactly once."""

import subprocess

import pytest

from support.run import check, jitlens_json, running
from support.tools import JITLENS, need_root

CALLS = 20
COUNTED = ["-e", "syscalls:sys_enter_getppid"]
# Idle threads, lines of descent, and the life of a thread in microseconds.
SHAPES = pytest.mark.parametrize("shape", [(100, 4, 8000), (0, 4, 4000)], ids=["pool", "churn"])


@pytest.fixture
def attached(compiled):
    """attached(shape, *arguments) gives the true number of calls, and how jitlens ended."""
    need_root()

    def attach(shape, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with running(compiled("spawner.c"), *shape, **pipes) as target:
            assert target.stdout.readline() == "ready\n"
            with running(JITLENS, *arguments, *COUNTED, "-p", target.pid, "--", "sh", "-c",
                         "echo attached; exec cat", stderr=subprocess.PIPE, **pipes) as watcher:
                assert watcher.stdout.readline() == "attached\n"
                calls = CALLS * int(target.communicate()[0])
                output = watcher.communicate()
        return calls, check(subprocess.CompletedProcess([], watcher.returncode, *output), 0)

    return attach


@SHAPES
def test_record(attached, shape):
    for _ in range(3):
        calls, done = attached(shape, "record")
        rows = jitlens_json("report", "--sort", "tid")["events"][0]["rows"]
        assert [row["samples"] for row in rows] == [CALLS] * (calls // CALLS)
        assert done.stderr.count("\n") == 1


@SHAPES
def test_stat(attached, shape):
    for _ in range(3):
        calls, done = attached(shape, "stat", "-x", ",")
        assert done.stderr.split(",")[0] == str(calls)


def test_top(attached):
    calls, done = attached((100, 4, 8000), "top", "--stdio", "-z", "-d", 0.1)
    counts = [line.split()[-1] for line in done.stdout.splitlines() if "Event count" in line]
    assert sum(map(int, counts)) == calls
