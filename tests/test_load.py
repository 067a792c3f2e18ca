"""Under load nothing crashes or runs out of descriptors, and kept plus lost adds up."""

import collections
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.perfdata import ROUND, Event, Recording
from support.recordings import CLOCK, annotated, code_of, counts, record_jit, share
from support.run import jitlens, jitlens_json, run, running, wait_until
from support.tools import JITLENS, need_root, program

CALLS = 20
COUNTED = ["-e", "syscalls:sys_enter_getppid"]
# It holds a whole run, so no delay of the recorder can excuse a loss.
AMPLE_RING = ["-m", "64M"]
FEW_DESCRIPTORS = ["prlimit", "--nofile=256"]


@pytest.fixture
def load(compiled):
    need_root()
    return compiled("load.c")


def kept_and_lost():
    report = jitlens_json("report", "--no-children")
    assert report["truncated"] is False
    return report["events"][0]["samples"], report["lost"]


def samples_by(field):
    """How many samples share each value of a field of script."""
    return collections.Counter(jitlens("script", "-F", field).stdout.split())


@pytest.mark.parametrize("kind, count, field", [
    ("threads", 1000, "tid"), ("processes", 2000, "pid"), ("mappings", 20000, "ip")])
def test_many(load, kind, count, field):
    run(*FEW_DESCRIPTORS, JITLENS, "record", *COUNTED, *AMPLE_RING, "--", load, kind, count)
    assert kept_and_lost() == (count * CALLS, 0)
    assert list(samples_by(field).values()) == [CALLS] * count


def test_a_ring_that_is_far_too_small(load):
    jitlens("record", *COUNTED, "-m", 1, "--", load, "threads", 1000)
    kept, lost = kept_and_lost()
    assert kept + lost == 1000 * CALLS and kept > 0 and lost > 0


def test_attaching_to_a_thousand_threads(load):
    """Each needs a descriptor on each CPU, which is more than the usual soft limit allows."""
    with running(load, "waiting", 1000, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdout.readline() == "ready\n"
        with running("prlimit", "--nofile=1024:", JITLENS, "record", "-q", *COUNTED, *AMPLE_RING,
                     "-p", target.pid) as recorder:
            wait_until(lambda: os.path.exists("perf.data"), "the recorder")
            target.stdin.close()
            assert recorder.wait(60) == 0
    assert kept_and_lost() == (1000 * CALLS, 0)
    assert list(samples_by("tid").values()) == [CALLS] * 1000


def test_ten_kilohertz_with_stack_copies(tinyjit):
    [truth] = record_jit(tinyjit, "run:hot:1000", options=["-c", 100000, "--call-graph", "dwarf"])
    kept, lost = kept_and_lost()
    assert kept == pytest.approx(truth["cpu"] / 100000, rel=0.25) and lost < kept / 20
    assert share(counts("symbol"), "hot") > 80


@pytest.mark.parametrize("naming", ["map", "dump"])
def test_a_hundred_thousand_bodies(tinyjit, naming):
    [truth] = record_jit(tinyjit, naming, "many:100000", "anon", "run:last:100")
    assert sum(name.startswith("short_") for name in filter(None, counts("symbol"))) > 50
    assert code_of(annotated("last")[0]) == truth["bytes"]
    assert len(jitlens_json("methods", "-s", "short_99999")["methods"]) >= 1


def test_a_map_of_250_megabytes(tinyjit):
    with running(tinyjit, "nameless", "run:a:1", "again:60000", stdout=subprocess.PIPE) as target:
        address = target.stdout.readline().split('"')[7]
        with open("names", "w") as names:
            name = "a_function_with_a_long_name" * 9
            names.writelines(f"{0x10000000 + 64 * line:x} 40 {name}{line}\n"
                             for line in range(1 << 20))
            names.write(f"{address} 40 needle\n")
        assert os.path.getsize("names") > 250e6
        jitlens("record", *CLOCK, "-p", target.pid, "--perf-map", "names", "--", "sleep", "0.3")
    os.unlink("names")
    assert share(counts("symbol"), "needle") > 90


def test_memory_does_not_follow_the_size_of_a_file_with_long_rounds():
    made = Recording(Event("ip tid time period callchain"))
    per_round = 6000

    def peak_megabytes(rounds):
        pieces = [made.sample(time=1000 + number, callchain=[0x1000] * 500) * per_round
                  + made.record(ROUND) for number in range(rounds)]
        Path("perf.data").write_bytes(made.file(*pieces))
        done = run(program("time"), "-o", "peak", "-f", "%M", JITLENS, "report", "--json",
                   "--no-children", "-g", "none")
        os.unlink("perf.data")
        assert json.loads(done.stdout)["events"][0]["samples"] == rounds * per_round
        return int(Path("peak").read_text()) / 1024

    # A round is 24 MB.
    assert peak_megabytes(16) < peak_megabytes(4) + 50
