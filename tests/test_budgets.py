"""Processes that offer more to read than there is time for.

Read without a budget, each of these takes from half a minute to hours. The limits on time are far
below that and far above the budgets, so that they hold on a loaded machine.
"""

import contextlib
import os
import shutil
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

from support.methods import methods
from support.recordings import CLOCK
from support.run import check, jitlens, jitlens_json, running, wait_until
from support.runtimes import SOURCES
from support.stacks import DWARF
from support.tools import JITLENS

LIMIT = 15
TERABYTE = 1 << 40


@contextlib.contextmanager
def spinning(compiled):
    """A process that runs the function `generated`, and the path of its finished map."""
    with running(compiled("stacks/slow_jit.c"), 0, 600000) as process:
        path = Path(f"/tmp/perf-{process.pid}.map")
        try:
            wait_until(lambda: path.exists() and path.stat().st_size, "the map")
            yield process, path
        finally:
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def started(*command, **options):
    with running(*command, stdout=subprocess.PIPE, **options) as process:
        assert process.stdout.readline() == "idle\n"
        yield process


def interrupted_recording(*processes):
    """Records for a moment and sends SIGINT. Gives what the recorder said."""
    pids = ",".join(str(process.pid) for process in processes)
    with running(JITLENS, "record", *CLOCK, "-p", pids, "--", "sh", "-c",
                 "sleep 0.7; echo; exec sleep 600", stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGINT)
        recorder.wait(LIMIT)
        done = subprocess.CompletedProcess([], recorder.returncode, "", recorder.stderr.read())
    return check(done, None).stderr


def assert_generated_is_named(pid):
    rows = jitlens_json("report", "--sort", "tgid,dso,symbol")["events"][0]["rows"]
    rows = [row for row in rows if row["pid"] == pid and "[JIT]" in (row["dso"] or "")]
    assert [row["symbol"] for row in rows] == ["generated"]


def write_endless_dump(pid):
    """120 GB of records of an unknown kind, nearly all of it holes."""
    size = 15 << 20
    with open(f"jit-{pid}.dump", "wb") as dump:
        dump.write(struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, pid, 0, 0))
        for _ in range(8000):
            dump.write(struct.pack("<IIQ", 99, size, 0))
            dump.seek(size - 16, os.SEEK_CUR)


def test_the_holes_of_a_sparse_map_are_skipped(compiled):
    with spinning(compiled) as (process, path):
        line = path.read_bytes()
        with open(path, "wb") as file:
            file.seek(TERABYTE)
            file.write(line)
            file.truncate(2 * TERABYTE)
        assert "time ran out" not in interrupted_recording(process)
        assert_generated_is_named(process.pid)
        assert [row["symbol"] for row in methods("-p", process.pid, timeout=LIMIT)] == ["generated"]


def test_an_endless_jitdump_starves_neither_its_own_map_nor_another_process(compiled):
    with spinning(compiled) as (greedy, _), spinning(compiled) as (honest, _):
        write_endless_dump(greedy.pid)
        said = interrupted_recording(greedy, honest)
        assert f"jit-{greedy.pid}.dump unread" in said and str(honest.pid) not in said
        assert_generated_is_named(greedy.pid)
        assert_generated_is_named(honest.pid)


def test_methods_gives_up_on_an_endless_jitdump(compiled):
    with spinning(compiled) as (process, _):
        write_endless_dump(process.pid)
        done = jitlens("methods", "-p", process.pid, timeout=LIMIT)
        assert "generated" in done.stdout and ".dump unread" in done.stderr


def test_a_map_that_takes_many_turns_is_read_to_its_end(compiled):
    count = 100000
    with spinning(compiled) as (process, path):
        filler = "".join(f"{0x10000 + 16 * n:x} 10 filler{n}\n" for n in range(count))
        path.write_text(filler + path.read_text())
        jitlens("record", *CLOCK, "-p", process.pid, "--", "sleep", 0.5)
        assert_generated_is_named(process.pid)
        assert jitlens("methods", "-p", process.pid).stdout.count("filler") == count


def test_a_large_map_that_is_written_at_exit_is_read_after_the_exit(compiled):
    script = f"""{compiled('stacks/slow_jit.c')} 100 0 300000 & echo $!; wait; sleep 1.5"""
    done = jitlens("record", *CLOCK, "--", "sh", "-c", script)
    Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
    assert_generated_is_named(int(done.stdout))


def test_an_endless_code_cache(compiled, here):
    built = compiled("runtimes/endless_jvm.c", "-shared", "-fPIC")
    library = shutil.copy(built, here / "libjvm.so")
    with started("sh", "-c", "echo idle; read line", stdin=subprocess.PIPE,
                 env={"LD_PRELOAD": str(library)}) as process:
        said = interrupted_recording(process)
    assert "before the whole code cache" in said
    # Its tables describe only what names need.
    assert "so lines and inlined methods will be missing: it does not describe nmethod." in said


def test_a_dotnet_runtime_that_never_stops_talking(here):
    with started(sys.executable, SOURCES / "endless_dotnet.py", env={"TMPDIR": here}) as process:
        assert "had listed all its methods" in interrupted_recording(process)


def test_nor_can_it_hold_a_recording_that_ends_without_a_signal(here):
    with started(sys.executable, SOURCES / "endless_dotnet.py", env={"TMPDIR": here}) as process:
        done = jitlens("record", "-p", process.pid, "--", "sleep", 0.1, timeout=LIMIT)
        assert "had listed all its methods" in done.stderr


def test_gigabytes_of_mappings(compiled):
    with started(compiled("runtimes/long_maps.c")) as process:
        done = jitlens("record", "-p", process.pid, "--", "true", timeout=LIMIT)
        assert "too many mappings" in done.stderr
        done = jitlens("methods", "-p", process.pid, timeout=LIMIT, status=None)
        assert "too many mappings" in done.stderr


def test_a_killed_recorder_loses_under_a_second_of_samples_that_wait_for_names(compiled):
    with running(compiled("stacks/slow_jit.c"), 600000, 0) as process:
        with running(JITLENS, "record", *DWARF, "-p", process.pid) as recorder:
            wait_until(lambda: Path("perf.data").exists(), "the recording")
            time.sleep(1.7)
            killed = time.monotonic()
            recorder.kill()
        Path(f"/tmp/perf-{process.pid}.map").unlink()
    times = jitlens("script", "-G", "-F", "time").stdout.split()
    assert float(times[-1].rstrip(":")) > killed - 1
