"""Recordings that were interrupted, cut or forged."""

import os
import random
import re
import shutil
import signal
import struct
import time
import zlib
from pathlib import Path

import pytest

from support import perfdata
from support.perfdata import Event, Recording
from support.recordings import (CLOCK, annotated, code_of, counts, record_jit, remove_maps, share,
                                truths)
from support.run import jitlens, jitlens_json, run, running, traced, wait_until
from support.tools import JITLENS, SANITIZED, need_root, program

# AddressSanitizer reserves terabytes of addresses.
MEMORY_CAP = [] if SANITIZED else ["prlimit", f"--as={1 << 30}"]


def samples_in(data):
    return sum(kind == perfdata.SAMPLE for _, kind, _ in perfdata.records_of(data))


def assert_all_is_read(path, truth):
    """Every whole sample of an unfinished file is there, with its name and its code."""
    report = jitlens_json("report", "-i", path)
    assert report["truncated"] is True
    assert report["events"][0]["samples"] == samples_in(Path(path).read_bytes()) > 100
    assert jitlens("report", "-i", path).stderr.count("is truncated") == 1
    assert share(counts("symbol", "-i", path), "survivor") > 90
    assert code_of(annotated("survivor", "-i", path)[0]) == truth["bytes"]


def test_a_killed_recorder_loses_less_than_a_second(tinyjit):
    with open("ran", "w") as ran, running(JITLENS, "record", *CLOCK, "--", tinyjit,
                                          "run:survivor:1200", "again:60000",
                                          stdout=ran) as recorder:
        [truth] = wait_until(lambda: truths(Path("ran").read_text()), "the first run")
        killed = time.monotonic()
        recorder.kill()
        recorder.wait()
        os.kill(truth["pid"], signal.SIGKILL)
    remove_maps([truth["pid"]])
    assert_all_is_read("perf.data", truth)
    assert float(jitlens("script", "-F", "time").stdout.split()[-1].rstrip(":")) > killed - 1


def record_until_failure(tinyjit, prefix, cause):
    done = run(*prefix, JITLENS, "record", *CLOCK, "-o", "disk/out", "--", tinyjit,
               "run:survivor:20", "again:2500", status=1)
    truth, _last = truths(done.stdout)
    remove_maps([truth["pid"]])
    assert f"cannot write disk/out: {cause}" in done.stderr and "wrote" not in done.stderr
    assert not os.path.exists(f"/proc/{truth['pid']}")
    return truth


def on_small_disk(before):
    """The start of a command that sees 256 KB at disk/, which is copied to kept/ afterwards."""
    need_root()
    os.mkdir("disk")
    return ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs -o size=256k none disk; {before}; '
            '"$@"; status=$?; cp -r disk kept; exit $status', "-"]


def test_a_disk_that_fills_up(tinyjit):
    truth = record_until_failure(tinyjit, on_small_disk("true"), "No space left on device")
    assert_all_is_read("kept/out", truth)


def test_a_disk_that_is_full_from_the_start():
    prefix = on_small_disk("echo earlier >disk/out; cat /dev/zero >disk/ballast 2>&-")
    done = run(*prefix, JITLENS, "record", "-o", "disk/out", "touch", "ran", status=1)
    assert "No space left on device" in done.stderr and not os.path.exists("ran")
    assert sorted(os.listdir("kept")) == ["ballast", "out"]
    assert Path("kept/out").read_text() == "earlier\n"


def test_a_limit_on_the_size_of_files(tinyjit):
    os.mkdir("disk")
    truth = record_until_failure(tinyjit, ["prlimit", "--fsize=250001"], "File too large")
    assert_all_is_read("disk/out", truth)


@pytest.mark.parametrize("form", ["file", "pipe"])
def test_a_cut_at_any_byte(tinyjit, form):
    done = jitlens("record", *CLOCK, "-F", 400, "-o", "-" if form == "pipe" else "whole", "--",
                   tinyjit, "run:first:200", "run:second:200", text=False)
    remove_maps(truth["pid"] for truth in truths((done.stderr if form == "pipe" else
                                                  done.stdout).decode()))
    data = done.stdout if form == "pipe" else Path("whole").read_bytes()
    Path("perf.data").write_bytes(data)
    lines = jitlens("script", "-F", "time,ip,sym").stdout.splitlines()
    records = list(perfdata.records_of(data))
    first_sample = next(at for at, kind, _ in records if kind == perfdata.SAMPLE)
    chance = random.Random(1)
    edges = [at + step for at, _, _ in chance.sample(records, 12) for step in (-1, 0, 1, 8)]
    for size in {0, 7, 16, 103, len(data) - 1, *edges, *chance.sample(range(len(data)), 40)}:
        Path("perf.data").write_bytes(data[:size])
        done = jitlens("script", "-F", "time,ip,sym", status=None)
        if done.returncode:
            assert size < first_sample and done.stderr.count("\n") == 1, size
            continue
        found = done.stdout.splitlines()
        assert "is truncated" in done.stderr and len(found) == samples_in(data[:size]), size
        assert ([line for line in found if re.search("first|second", line)] ==
                [line for line in lines[:len(found)] if re.search("first|second", line)]), size


def test_a_cut_in_compressed_records(tinyjit):
    record_jit(tinyjit, "run:survivor:600", options=["-z"])
    whole = counts("symbol")["survivor"]
    data = Path("perf.data").read_bytes()
    packed = [at for at, kind, _ in perfdata.records_of(data) if kind == perfdata.COMPRESSED]
    Path("perf.data").write_bytes(data[:packed[-2] + 20])
    assert jitlens_json("report")["truncated"] is True
    assert 0.2 * whole < counts("symbol")["survivor"] < whole


def refusal(data):
    Path("perf.data").write_bytes(data)
    said = run(*MEMORY_CAP, JITLENS, "report", status=1).stderr
    assert re.fullmatch(r"jitlens: perf.data: offset \d+: .*\n", said)
    return said


def with_word(data, offset, value):
    return data[:offset] + struct.pack("<Q", value) + data[offset + 8:]


@pytest.mark.parametrize("offset, value, cause", [
    (8, 1 << 30, "offset 8: the file is shorter than its header"),
    (16, 0, "offset 16: an event cannot be 0 bytes"),
    (32, 1 << 60, "offset 24: the table of events"),
    (40, 1 << 40, "offset 40: the data starts at"),
    (248, 1 << 50, "offset 240: an event has more ids than the file can hold"),
])
def test_sizes_that_the_file_cannot_hold(offset, value, cause):
    recording = Recording()
    assert cause in refusal(with_word(recording.file(recording.sample()), offset, value))


def test_a_chain_that_is_longer_than_its_sample():
    recording = Recording(Event("ip tid time callchain"))
    Path("perf.data").write_bytes(
        recording.file(recording.sample(), with_word(recording.sample(), 32, 1 << 61)))
    done = run(*MEMORY_CAP, JITLENS, "script", "-G")
    assert len(done.stdout.splitlines()) == 1 and "1 sample" in done.stderr


@pytest.mark.parametrize("large", [False, True])
def test_a_decompression_bomb(large):
    recording = Recording()
    record = recording.record(99, bytes(65000)) if large else recording.sample()
    frame = perfdata.zstd(record * ((16 << 20) // len(record)))
    bomb = recording.record(perfdata.COMPRESSED, frame) * 2000
    assert "which no real recording does" in refusal(recording.file(bomb))


def overflowing(recording, times):
    """Compressed samples that unpack to more than the reader holds, with no round among them."""
    chance = random.Random(1)
    records = []
    for number, when in enumerate(times):
        # The random bytes keep it from compressing as only a bomb does.
        body = recording.sample(time=when, ip=number)[8:] + chance.randbytes(32)
        records.append(recording.record(perfdata.SAMPLE, body.ljust(65000, b"\0")))
        if len(records) == 100 or number == len(times) - 1:
            yield recording.compressed(b"".join(records))
            records.clear()


def test_records_that_overflow_memory_stay_in_order():
    recording = Recording()
    times = random.Random(2).choices(range(1000, 3000), k=13000)
    end_round = recording.record(perfdata.ROUND)
    last = [recording.sample(time=when, ip=len(times) + number)
            for number, when in enumerate([2999, 4000])]
    Path("perf.data").write_bytes(recording.file(
        *overflowing(recording, times), end_round, last[1], last[0], end_round))
    times += [2999, 4000]
    done = run(*MEMORY_CAP, JITLENS, "script", "-F", "ip")
    assert [int(ip, 16) for ip in done.stdout.split()] == sorted(range(len(times)),
                                                                 key=times.__getitem__)
    assert done.stderr == ""


def test_no_room_to_put_records_in_order():
    recording = Recording()
    Path("perf.data").write_bytes(recording.file(*overflowing(recording, range(7000, 0, -1))))
    done = run(*on_small_disk("export TMPDIR=$PWD/disk"), JITLENS, "script", "-F", "ip", status=1)
    assert re.search("cannot sort its records in .*/disk: No space left on device", done.stderr)
    assert done.stdout == ""


@pytest.mark.parametrize("rounds, order, warning", [
    (1, "2 1 3", ""),
    (2, "1 2 3", "1 record was written too late to be put in time order, by up to 2.000 ms")])
def test_a_record_that_comes_after_its_round(rounds, order, warning):
    recording = Recording()
    Path("perf.data").write_bytes(recording.file(
        recording.sample(ip=1, time=3000000), recording.record(perfdata.ROUND) * rounds,
        recording.sample(ip=2, time=1000000), recording.sample(ip=3, time=4000000)))
    done = jitlens("script", "-F", "ip")
    assert done.stdout.split() == order.split()
    assert warning in done.stderr and bool(done.stderr) == bool(warning)


def note(recording, kind, payload, version=1, flags=0):
    body = b"JITLENS\0" + recording.pack("HHHHI", version, kind, flags, len(payload), 0) + payload
    return recording.record(perfdata.NOTE, body + bytes(-len(body) % 8))


def test_a_bomb_in_a_note():
    recording = Recording()
    bomb = note(recording, 4, perfdata.zstd(bytes(200 << 20)), flags=2)
    assert "claims a size it cannot have" in refusal(recording.file(bomb))


def test_a_bomb_in_a_debug_section(compiled):
    def peak_megabytes():
        run(program("time"), "-f", "%M", "-o", "peak", JITLENS, "record", *CLOCK, "--", "./app",
            "plain", 100)
        assert share(counts("symbol"), "leaf") > 50
        return int(Path("peak").read_text()) >> 10

    size, plain = 200 << 20, compiled("stacks/chain.c")
    shutil.copy(plain, "app")
    usual = peak_megabytes()
    Path("bomb").write_bytes(b"ZLIB" + struct.pack(">Q", size) + zlib.compress(bytes(size), 1))
    run("objcopy", "--add-section", ".bomb=bomb", plain, "app")
    run("objcopy", "--rename-section", ".bomb=.zdebug_ranges", "app")
    assert peak_megabytes() < usual + 100


def test_a_newer_format_is_refused_by_name():
    recording = Recording()
    said = refusal(recording.file(note(recording, 1, b"9.0\0", version=7), recording.sample()))
    assert "format version 7" in said and "up to version 2" in said


def test_a_kind_of_note_from_a_later_release_is_skipped():
    recording = Recording()
    Path("perf.data").write_bytes(recording.file(
        note(recording, 1, b"9.0\0"), note(recording, 900, b"new"), recording.sample(),
        note(recording, 2, b"")))
    report = jitlens_json("report")
    assert report["events"][0]["samples"] == 1 and report["truncated"] is False


@pytest.mark.parametrize("old, new", [(b"REC->fd", b"(1 / 0)"), (b' : "', b' :\n"')])
def test_damaged_tracepoint_formats(old, new):
    traced(JITLENS, "record", "-e", "syscalls:sys_enter_close", "--", "true")
    events = len(jitlens("script").stdout.splitlines())
    data = Path("perf.data").read_bytes()
    assert old in data
    Path("perf.data").write_bytes(data.replace(old, new))
    assert len(jitlens("script").stdout.splitlines()) == events > 0
