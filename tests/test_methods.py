"""methods and disasm, on small programs whose code is known."""

import contextlib
import json
import struct
import subprocess
from pathlib import Path

import pytest

from support.methods import methods
from support.recordings import remove_maps, truths
from support.run import NOBODY, jitlens, jitlens_json, run, running
from support.runtimes import idling, work_again
from support.tools import JITLENS, need_root, program


@pytest.fixture
def idle_jit(compiled):
    @contextlib.contextmanager
    def start(file="perf-%d.map"):
        with idling(compiled("runtimes/idle_jit.c"), file) as process:
            yield process
    return start


def texts(body):
    return [" ".join(line["text"].split()) for line in body["instructions"]]


def disasm(*arguments):
    return jitlens_json("disasm", *arguments)["functions"]


def test_the_table_of_a_running_process(idle_jit):
    with idle_jit() as process:
        answer, caller = methods("-p", process.pid)
        table = jitlens("methods", "-p", process.pid).stdout.splitlines()
        start = int(caller["address"], 16)
        found = jitlens("methods", "-p", process.pid, "--address", hex(start + 5)).stdout
        missed = jitlens("methods", "-p", process.pid, "--address", hex(start + 6), status=1)

    assert table[0].split() == ["Address", "Size", "Tier", "Name"]
    assert table[1].split() == [answer["address"], "6", "-", "answer"]
    assert set(answer) >= {"id", "pid", "address", "size", "tier", "symbol", "function", "origin",
                           "start_time", "end_time", "bytes_state", "samples"}
    assert (answer["pid"], answer["origin"], answer["samples"]) == (process.pid, "perf-map", None)
    assert found.splitlines()[1].split() == [hex(start), hex(start + 6), "6", "-", "caller"]
    assert f"no code body holds address {hex(start + 6)}" in missed.stderr


@pytest.mark.parametrize("file, options, origin", [
    ("jit-%d.dump", [], "jitdump"),
    ("names.txt", ["--perf-map", "names.txt"], "perf-map"),
    ("code.dump", ["--perf-map", "code.dump"], "jitdump"),
])
def test_files_that_nothing_announces(idle_jit, file, options, origin):
    with idle_jit(file) as process:
        rows = methods("-p", process.pid, *options)
        jitlens("record", "-p", process.pid, *options, "--", "true")

    for listed in (rows, methods()):
        assert [(row["symbol"], row["origin"]) for row in listed] == [("answer", origin),
                                                                      ("caller", origin)]


def test_a_name_that_a_buffering_writer_has_cut_is_not_taken(idle_jit):
    with idle_jit() as process:
        for size, names in (4096, ["whole"]), (4000, ["whole", "cut"]):
            Path("own.map").write_text("1000 10 whole\n2000 10 cut".rjust(size, "\n"))
            rows = methods("-p", process.pid, "--perf-map", "own.map")
            assert [row["symbol"] for row in rows] == names


def test_follow_prints_each_body_once_and_ends_with_the_process(idle_jit):
    with idle_jit() as process, running(JITLENS, "methods", "-p", process.pid, "--follow", "--json",
                                        stdout=subprocess.PIPE) as follower:
        def next_symbol():
            return json.loads(follower.stdout.readline())["symbol"]

        assert [next_symbol(), next_symbol()] == ["answer", "caller"]
        work_again(process)
        assert next_symbol() == "late1"
        process.stdin.close()
        assert follower.stdout.read() == ""
        assert follower.wait(60) == 0


def test_follow_ends_quietly_when_its_reader_goes(idle_jit):
    with idle_jit() as process, running(JITLENS, "methods", "-p", process.pid, "--follow",
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE) as follower:
        assert follower.stdout.readline()
        follower.stdout.close()
        work_again(process)
        assert (follower.stderr.read(), follower.wait(60)) == ("", 141)


def test_choosing_and_sorting_in_a_map():
    Path("perf-77.map").write_text("3000 30 JS:*hot a.js:1:1\n1000 20 JS:^hot a.js:1:1\n"
                                   "2000 40 hotter\x1b[2J\n4000 10 hot\n")

    def sizes(*options):
        return [row["size"] for row in methods("-i", "perf-77.map", *options)]

    assert sizes() == [0x20, 0x40, 0x30, 0x10]
    assert sizes("--sort", "size") == [0x40, 0x30, 0x20, 0x10]
    assert sizes("--sort", "name") == [0x10, 0x20, 0x30, 0x40]
    assert sizes("-s", "hot") == [0x10]
    assert sizes("-s", "hot a.js:1:1") == [0x20, 0x30]
    assert sizes("-s", "ho") == sizes()
    assert methods("-i", "perf-77.map")[0]["pid"] == 77
    assert "\x1b" not in jitlens("methods", "-i", "perf-77.map").stdout
    assert "no code body matches 'cold'" in jitlens("methods", "-i", "perf-77.map", "-s", "cold",
                                                    status=1).stderr
    assert "unknown sort key" in jitlens("methods", "--sort", "colour", status=2).stderr


@pytest.mark.paced
def test_history_shows_the_tiers_in_turn():
    Path("hot.js").write_text(
        "function hot(n) { let s = 0; while (n--) s = s * 31 + n | 0; return s }"
        "const start = process.cpuUsage();"
        "while (process.cpuUsage(start).user < 400e3) for (let i = 0; i < 10; i++) hot(1000)")
    jitlens("record", "--", program("node"), "hot.js")
    rows = [row for row in methods("--history", "-s", "hot ") if row["tier"] != "interpreted"]
    text = jitlens("methods", "--history", "-s", "hot ").stdout
    hottest = max(rows, key=lambda row: row["samples"])

    assert [row["start_time"] for row in rows] == sorted(row["start_time"] for row in rows)
    assert hottest["tier"] == "turbofan"
    assert hottest["start_time"] <= hottest["first_sample_time"] < hottest["last_sample_time"]
    assert text.split()[0] == "Compiled" and "Running" in text and "turbofan" in text


def test_disasm_of_a_running_process(idle_jit):
    with idle_jit() as process:
        pid = ["-p", process.pid]
        answer, caller = disasm(*pid)
        start = int(answer["address"], 16)

        assert texts(answer) == ["mov $0x2a,%eax", "ret"]
        assert "answer" in jitlens("disasm", *pid, "-s", "caller").stdout
        assert disasm(*pid, "--address", hex(start + 17)) == [caller]
        assert texts(disasm(*pid, "-s", "answer", "-M", "intel")[0])[0] == "mov eax,0x2a"
        assert "b8 2a 00 00 00" in jitlens("disasm", *pid, "-s", "answer", "--asm-raw").stdout
        (piece,) = disasm(*pid, "--start-address", hex(start + 5), "--stop-address", hex(start + 6))
        assert texts(piece) == ["ret"]

        (main,) = disasm(*pid, "--all", "-s", "main")
        assert disasm(*pid, "--address", main["address"])[0]["symbol"] == "main"
        assert "mmap" in jitlens("disasm", *pid, "--all", "-s", "main").stdout
        assert "--all" in jitlens("disasm", *pid, "-s", "main", status=1).stderr

        for place in (["--address", "0x1000"],
                      ["--start-address", hex(start + 4090), "--stop-address", hex(start + 4100)]):
            assert "is not mapped" in jitlens("disasm", *pid, *place, status=1).stderr
    assert "no such process" in jitlens("disasm", *pid, status=1).stderr.lower()


def test_a_process_that_we_may_not_read(idle_jit):
    need_root()
    with idle_jit() as process:
        for command in ("methods", "disasm"):
            done = run(*NOBODY, JITLENS, command, "-p", process.pid, status=1)
            assert f"may not look into process {process.pid}" in done.stderr
            assert "root" in done.stderr


def test_a_process_that_exits_midway(idle_jit):
    with idle_jit() as process, running(JITLENS, "disasm", "-p", process.pid, "--all",
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE) as reader:
        # The listing of libc is far more than a pipe holds.
        assert reader.stdout.readline()
        process.stdin.close()
        process.wait(60)
        assert f"process {process.pid} has exited" in reader.communicate(timeout=60)[1]
        assert reader.returncode == 1


def test_aarch64_code_in_a_jitdump_and_in_a_recording(idle_jit):
    code = struct.pack("<3I", 0x52800540, 0x17FFFFFF, 0xD65F03C0)
    load = struct.pack("<2I4Q", 7, 7, 0x1000, 0x1000, len(code), 1) + b"answer\0" + code
    Path("arm.dump").write_bytes(struct.pack("<6I2Q", 0x4A695444, 1, 40, 183, 0, 7, 0, 0) +
                                 struct.pack("<2IQ", 0, 16 + len(load), 5) + load)
    (body,) = disasm("-i", "arm.dump", "-s", "answer")

    assert (body["pid"], body["origin"]) == (7, "jitdump")
    assert [text.split()[0] for text in texts(body)] == ["mov", "b", "ret"]

    with idle_jit() as process:
        Path("arm.dump").touch()  # One that is older than the process is not taken.
        jitlens("record", "-p", process.pid, "--perf-map", "arm.dump", "--", "true")
    assert texts(disasm("--address", "0x1000")[0]) == texts(body)


@pytest.mark.parametrize("command", ["methods", "disasm"])
def test_bad_input_gets_one_clear_line(command):
    Path("junk").write_bytes(bytes(range(256)))

    for arguments, status, cause in [
        (["-i", "absent"], 1, "absent"),
        (["-i", "junk"], 1, "junk"),
        (["-p", "1", "--address", "here"], 2, "here"),
        (["-p", "1", "--kernel"], 2, "not both"),
    ]:
        said = jitlens(command, *arguments, status=status).stderr
        assert cause in said and said.count("\n") == 1


def test_a_failed_write_lets_a_followed_command_finish(tinyjit):
    script = f"until [ -e closed ]; do sleep 0.05; done; {tinyjit} run:a:200 >ran; touch finished"
    with running(JITLENS, "methods", "--follow", "--", "sh", "-c", script,
                 stdout=subprocess.PIPE) as follower:
        follower.stdout.readline()
        follower.stdout.close()
        Path("closed").touch()
        follower.wait(60)
    remove_maps(truth["pid"] for truth in truths(Path("ran").read_text()))
    assert Path("finished").exists()
