"""A busy or blocked recorder keeps its samples, sheds work in order, and ends on a signal."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.recordings import CLOCK, counts, perf, share
from support.run import jitlens_json, running, wait_until
from support.tools import JITLENS, need_root

# A second is promised. Without its bounds, each of these ends takes from 15 seconds to minutes.
PATIENCE = 6
CALLS = 20


def record_into_blocked_pipe(options, script):
    """Nobody reads the recording until the script has ended. Gives what the recorder said."""
    with running(JITLENS, "record", "-o", "-", *options, "--", "sh", "-c", f"{script}; touch done",
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=False) as recorder:
        wait_until(lambda: os.path.exists("done"), "the workload")
        recording, said = recorder.communicate(timeout=100)
        assert recorder.returncode == 0, said
    Path("perf.data").write_bytes(recording)
    return said.decode()


def kept_and_lost():
    report = jitlens_json("report", "--no-children", "-g", "none")
    assert report["truncated"] is False
    return report["events"][0]["samples"], report["lost"]


def test_the_rings_are_drained_while_the_output_blocks(native):
    """The rings and the pipe together hold a third of the samples."""
    record_into_blocked_pipe([*CLOCK, "-c", 100000, "-m", 32], f"{native} 2000")
    kept, lost = kept_and_lost()
    assert kept > 15000 and lost < kept / 10


@pytest.mark.parametrize("limit, options, seconds", [
    ("size", ["-c", 250000, "--call-graph", "dwarf,65528"], 0.8),
    ("age", ["-c", 1000000, "--call-graph", "dwarf,1024", "--keep-stacks"], 2)])
def test_stack_copies_are_shed_before_samples(native, limit, options, seconds):
    said = record_into_blocked_pipe([*CLOCK, *options], f"{native} {int(seconds * 1000)}")
    kept, lost = kept_and_lost()
    assert kept > 1500 and lost < kept / 10
    assert kept / 10 < int(re.search(r"(\d+) stacks were cut short", said)[1]) < kept
    assert counts("symbol")[None] < kept / 10
    assert perf("script", "-F", "tid", "-G").stdout.count("\n") == kept


def test_samples_are_shed_and_counted_but_other_records_are_kept(compiled):
    need_root()
    loops = 100000
    shutil.copy("/bin/true", "afterwards")
    said = record_into_blocked_pipe(["-e", "syscalls:sys_enter_getppid", "-m", "16M"],
                                    f"{compiled('load.c')} loops {loops}; sleep 0.2; ./afterwards")
    kept, lost = kept_and_lost()
    # The shell makes the call once.
    assert kept + lost == loops * CALLS + 1
    assert f"{lost} samples were lost; the recorder fell behind" in said
    recording = Path("perf.data").read_bytes()
    assert len(recording) < 115 << 20 and b"/afterwards\0" in recording


@pytest.fixture
def obstacles(compiled):
    def command(kind):
        return [compiled("obstacles.c", "-g0", *["-DSLOW_DWARF"] * (kind == "dwarf")), kind]

    return command


def seconds_to_end(recorder, number):
    start = time.monotonic()
    recorder.send_signal(number)
    recorder.wait(PATIENCE)
    return time.monotonic() - start


@pytest.mark.parametrize("kind", ["dwarf", "moves"])
@pytest.mark.parametrize("command", [["record"], ["top", "--stdio"], ["methods"]], ids=" ".join)
def test_a_signal_ends_it_whatever_the_workload_gives_it_to_do(obstacles, command, kind):
    with running(JITLENS, *command, "--", *obstacles(kind), stdout=subprocess.PIPE) as recorder:
        assert "ready\n" in recorder.stdout
        assert seconds_to_end(recorder, signal.SIGTERM) < PATIENCE
        assert recorder.returncode == 128 + signal.SIGTERM
    if command == ["record"]:
        # With the program gone, the names can come only from the recording.
        os.mkdir("empty")
        assert share(counts("symbol", "--symfs", "empty"), "spin") > 80
        assert jitlens_json("report", "--symfs", "empty")["lost"] == 0


def test_a_signal_ends_the_wait_for_dwarf_after_a_normal_end(obstacles):
    with running(JITLENS, "record", "--", "timeout", 0.5, *obstacles("dwarf"),
                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as recorder:
        with pytest.raises(subprocess.TimeoutExpired):
            recorder.wait(2.5)
        assert seconds_to_end(recorder, signal.SIGINT) < PATIENCE
        assert "stopped before all source lines" in recorder.stderr.read()
    os.mkdir("empty")
    assert share(counts("symbol", "--symfs", "empty"), "spin") > 50


def test_a_signal_ends_the_attaching(obstacles):
    """Every process is described in the same way for -a."""
    with running("sh", "-c", 'for i in 1 2 3 4 5 6; do "$@" & echo $!; done; wait', "sh",
                 *obstacles("mappings"), stdout=subprocess.PIPE, start_new_session=True) as shell:
        try:
            lines = [shell.stdout.readline().strip() for _ in range(12)]
            os.killpg(shell.pid, signal.SIGSTOP)
            pids = ",".join(filter(str.isdigit, lines))
            with running(JITLENS, "record", "-p", pids, stderr=subprocess.PIPE) as recorder:
                wait_until(lambda: any(path.stat().st_size for path in Path().glob(".jitlens-*")),
                           "the recorder")
                assert seconds_to_end(recorder, signal.SIGINT) < PATIENCE
                assert "before every process was looked at" in recorder.stderr.read()
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    assert jitlens_json("report")["truncated"] is False


def test_a_second_signal_ends_a_workload_that_ignores_them():
    with running(JITLENS, "record", "-q", "--", "sh", "-c",
                 "trap '' INT TERM; echo ready; exec sleep 60", stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGINT)
        assert seconds_to_end(recorder, signal.SIGTERM) < PATIENCE
        assert recorder.returncode == 128 + signal.SIGKILL
