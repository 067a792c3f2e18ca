"""Perf maps, copies of kallsyms and jitdumps, in the state that people bring them."""

import os
import random
import re
import struct
import subprocess
from pathlib import Path

import pytest

from support.perfdata import Recording
from support.recordings import CLOCK, counts, share
from support.run import jitlens, jitlens_json, run, running, wait_until
from support.tools import JITLENS

BASE = 0xFFFFFFFF81AB0000
NAMES = ["f", "caf\xe9", "very_long" * 9000, "last"]


def map_lines(start=BASE >> 24):
    return [f"{start + 0xA0 * number:x} a0 {name}" for number, name in enumerate(NAMES)]


def kallsyms_lines():
    return [f"{BASE + 0xA0 * number:x} t {name}" for number, name in enumerate([*NAMES, "_etext"])]


def text(lines, ending="\n", encoding="utf-8"):
    return "".join(line + ending for line in lines).encode(encoding)


def fields(change):
    return lambda lines: text(change(*line.split(" ", 2)) for line in lines)


VARIANTS = {
    "clean": text,
    "0x": fields(lambda address, second, name: f"0x{address} {second} {name}"),
    "capitals": fields(lambda address, second, name: f"0X{address.upper()} {second} {name}"),
    "zeros": fields(lambda address, second, name: f"{address:0>16} {second} {name}"),
    "tabs": fields(lambda *three: "\t".join(three)),
    "columns": fields(lambda *three: f"  {'   '.join(three)}  "),
    "crlf": lambda lines: text(lines, "\r\n"),
    "cr": lambda lines: text(lines, "\r"),
    "bom": lambda lines: text(lines, encoding="utf-8-sig"),
    "utf-16": lambda lines: text(lines, "\r\n", "utf-16"),
    "utf-16, big-endian": lambda lines: b"\xfe\xff" + text(lines, "\n", "utf-16-be"),
    "utf-16, cut in its last character": lambda lines: text(lines, "\n", "utf-16")[:-1],
    "blank lines": lambda lines: text(["", *lines], "\n \n\n"),
    "no last newline": lambda lines: text(lines)[:-1],
    "unsorted": lambda lines: text(random.Random(1).sample(lines, len(lines))),
    "repeated": lambda lines: text(lines * 3),
}


def names_from(kind, data):
    """The names of a sample at either end of each function, and what was said."""
    recording = Recording()
    start, misc = (BASE, 1) if kind == "kallsyms" else (BASE >> 24, 2)
    path = f"[kernel.kallsyms]{NAMES[0]}" if kind == "kallsyms" else "//anon"
    mapping = recording.mmap(start, 0x1000, path, tid=4194400, offset=start, misc=misc)
    Path("perf.data").write_bytes(recording.file(mapping, *(
        recording.sample(misc=misc, tid=4194400, time=2000, ip=start + 0xA0 * number + offset)
        for number in range(len(NAMES)) for offset in (0, 0x9F))))
    Path("names").write_bytes(data)
    done = jitlens("script", "-F", "ip,sym", f"--{kind}", "names")
    return [line.split(None, 1)[1] for line in done.stdout.splitlines()], done.stderr


KINDS = [pytest.param("perf-map", map_lines(), id="map"),
         pytest.param("kallsyms", kallsyms_lines(), id="kallsyms")]
EACH_TWICE = [name for name in NAMES for _ in range(2)]


@pytest.mark.parametrize("kind, lines", KINDS)
def test_every_spelling_gives_the_clean_files_names(kind, lines):
    for variant, write in VARIANTS.items():
        assert names_from(kind, write(lines)) == (EACH_TWICE, ""), variant


@pytest.mark.parametrize("kind, lines", KINDS)
def test_garbage_is_counted_in_one_warning(kind, lines):
    data = text(["Script started", *lines[:2], "\x01\x02", "12 zz", *lines[2:]]) + b"ffff"
    names, said = names_from(kind, data)
    assert names == EACH_TWICE and said.count("\n") == 1 and "skipped 4 lines" in said


@pytest.mark.parametrize("kind, lines", KINDS)
def test_a_name_in_another_encoding_stays_text(kind, lines):
    names, said = names_from(kind, text(lines, encoding="latin-1"))
    assert names[4:] == EACH_TWICE[4:] and names[2].startswith("caf") and said == ""
    assert any(name.startswith("caf") for name in counts("symbol", f"--{kind}", "names"))


@pytest.mark.parametrize("command, lines, refusal", [
    (["methods", "-i"], map_lines(), "not a recording"),
    (["script", "--kallsyms"], kallsyms_lines(), "lists no symbols")], ids=["map", "kallsyms"])
def test_only_a_byte_order_mark_makes_a_file_utf16(command, lines, refusal):
    Path("perf.data").write_bytes(Recording().file())
    Path("unmarked").write_bytes(text(lines, encoding="utf-16-le"))
    assert refusal in jitlens(*command, "unmarked", status=1).stderr
    Path("broken").write_bytes(text(lines, encoding="utf-16") + b"\x00\xd8a\x00")
    assert "broken is marked as UTF-16" in jitlens(*command, "broken", status=1).stderr


def test_a_line_within_another_is_a_part_and_one_across_its_end_is_a_rival():
    start = BASE >> 24
    names, said = names_from("perf-map", text([
        f"{start:x} 1000 outer", f"{start + 0xA0:x} 10 nested", f"{start + 0x140:x} a0 old",
        f"{start + 0x150:x} 100 overlapping", f"{start:x} 0 empty"]))
    assert names == ["outer", "outer", "nested", "outer", "old", "old | overlapping",
                     "overlapping", "outer"] and said == ""


def test_a_map_that_grows_by_half_lines_and_is_then_rewritten(tinyjit):
    with running(tinyjit, "nameless", "run:a:1", "again:60000", stdout=subprocess.PIPE) as target:
        address = re.search("0x[0-9a-f]+", target.stdout.readline())[0]
        Path("names").write_text(f"{address} 40 fir")
        with open("seen", "w") as seen, running(JITLENS, "methods", "--follow", "-p", target.pid,
                                                "--perf-map", "names", stdout=seen):
            def see(name):
                wait_until(lambda: name in Path("seen").read_text(), name)

            wait_until(lambda: os.path.getsize("seen"), "the heading")
            with open("names", "a") as names:
                names.write("st_name_whole\n")
            see("first_name_whole")
            Path("names").write_text(f"{address} 40 second\n")
            see("second")
            Path("new").write_text(f"{address} 40 third_in_a_file_that_is_longer\n")
            os.rename("new", "names")
            see("third_in")
        assert not re.search(r"fir$", Path("seen").read_text(), re.MULTILINE)
        jitlens("record", *CLOCK, "-p", target.pid, "--perf-map", "names", "--", "sleep", "0.3")
    assert share(counts("symbol"), "third_in_a_file_that_is_longer") > 90


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_the_recorder_takes_any_line_end(tinyjit, ending):
    with running(tinyjit, "nameless", "run:a:1", "again:60000", stdout=subprocess.PIPE) as target:
        address = re.search("0x[0-9a-f]+", target.stdout.readline())[0]
        Path("names").write_bytes(text(["10 8 before", f"{address} 40 hot", "20 8 after"], ending))
        jitlens("record", *CLOCK, "-p", target.pid, "--perf-map", "names", "--", "sleep", "0.3")
    assert share(counts("symbol"), "hot") > 80
    assert [each["symbol"] for each in jitlens_json("methods", "-i", "names")["methods"]] == [
        "before", "after", "hot"]


@pytest.fixture
def dump(tinyjit):
    run(tinyjit, "dump", "run:one:0", "run:two:0")
    [path] = Path().glob("jit-*.dump")
    return path.read_bytes()


def names_in_dump(data):
    Path("copy.dump").write_bytes(data)
    return [method["symbol"] for method in jitlens_json("methods", "-i", "copy.dump")["methods"]]


def test_a_jitdump_that_ends_within_a_record(dump):
    assert names_in_dump(dump) == ["one", "two"]
    for missing in 1, 30, 70, 100:
        assert names_in_dump(dump[:-missing]) == ["one"]
        assert jitlens("methods", "-i", "copy.dump").stderr.count("\n") == 1


def test_garbage_in_a_debug_record_costs_only_its_lines(dump):
    kind, size = struct.unpack_from("<II", dump, 40)
    assert kind == 2
    for garbage in b"\xff" * (size - 16), random.Random(1).randbytes(size - 16):
        assert names_in_dump(dump[:56] + garbage + dump[40 + size:]) == ["one", "two"]
        one, two = jitlens_json("disasm", "-i", "copy.dump")["functions"]
        assert one["instructions"][0]["line"] is None and two["instructions"][0]["line"] == 10
