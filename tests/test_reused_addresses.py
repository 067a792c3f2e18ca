"""A sample at an address that changed hands gets the name that the evidence decides, or all."""

import struct
from pathlib import Path

import pytest

from support.perfdata import USER, Event, Recording
from support.recordings import (CLOCK, counts, perf_record, record_jit, remove_maps, report_rows,
                                share, truths)
from support.run import jitlens, jitlens_json
from support.stacks import samples

CODE = 0x1000
MS = 10**6
LOOP = "4801c0" * 4 + "c3"  # Instructions begin at 0, 3, 6, 9 and 12.
OTHER = "480fafc0" * 3 + "c3"  # And here at 0, 4, 8 and 12.


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def line(name, address, code, absent, seen):
    """A sighting from a perf map, with its bytes unless `code` is only a size."""
    size, details = (code, b"\0") if isinstance(code, int) else (
        len(code) // 2, b"\2" + struct.pack("<H", 62) + bytes.fromhex(code))
    return (b"\0" + number(address) + number(size) + b"\1\0" + number(absent) + number(seen)
            + name.encode() + b"\0" + details)


def write(lines, *chains):
    """Each chain is a time in milliseconds, the sampled address and return addresses."""
    made = Recording(Event("ip tid time period callchain"))
    Path("perf.data").write_bytes(made.file(
        made.note(1, b"0.1.0\0"), made.note(4, struct.pack("<IQ", 100, 0) + b"".join(lines)),
        made.mmap(0, 1 << 20, "//anon", time=1),
        *(made.sample(time=time * MS, ip=chain[0], callchain=[USER, *chain])
          for time, *chain in chains), made.note(2, b""),
        features={6: made.text("x86_64")}))


def names():
    """Of each sample, which the flat report and the stacks must agree on."""
    found = samples()
    assert [sample["symbol"] for sample in found] == [s["stack"][0]["symbol"] for s in found]
    flat = counts("symbol", "-g", "none")
    assert flat == {name: [sample["symbol"] for sample in found].count(name) for name in flat}
    return [sample["symbol"] for sample in found]


def turns(old=LOOP, new=OTHER):
    return [line("old", CODE, old, 1 * MS, 2 * MS), line("new", CODE, new, 100 * MS, 110 * MS)]


def test_instruction_boundaries_decide_within_the_round():
    write(turns(), (99, CODE), (105, CODE + 3), (106, CODE + 4), (107, CODE + 12), (110, CODE + 12))
    assert names() == ["old", "old", "new", "new | old", "new"]
    assert jitlens_json("report")["uncertain"] == 1


def test_one_body_s_bytes_can_only_rule_that_one_out():
    write(turns(old=13), (105, CODE + 3), (106, CODE + 4))
    assert names() == ["old", "new | old"]


def test_what_follows_a_jump_may_be_data_and_decides_nothing():
    write(turns(old="ffe0" + "48b8" + "90" * 8 + "c3"), (105, CODE + 4))
    assert names() == ["new | old"]


def test_a_direct_call_decides():
    def call(source, target):
        return "e8" + struct.pack("<i", target - source - 5).hex()

    lines = [line("old", CODE, "90" * 32, 1 * MS, 2 * MS),
             line("new", CODE + 8, "90" * 40, 100 * MS, 110 * MS),
             line("caller", 0x2000, call(0x2000, CODE) + call(0x2005, CODE + 8) + "ffd0c3", 1, 2)]
    write(lines, *((105 + i, CODE + 16, 0x2000 + end) for i, end in enumerate([5, 10, 12])))
    assert names() == ["old", "new", "new | old"]


def test_a_return_address_must_follow_a_call():
    write(turns(old="90ffd090c3", new="9090ffd0c3"), (105, 0x3000, CODE + 3),
          (106, 0x3000, CODE + 4))
    assert [sample["stack"][1]["symbol"] for sample in samples()] == ["old", "new"]


def test_perfs_recording_with_a_map_says_that_it_is_one_of_several(tinyjit):
    first, second = "JS:^work a.js:1:1", "JS:*work a.js:1:1"
    ran = truths(perf_record(*CLOCK, "--", tinyjit, f"run:{first}:100", f"run:{second}:100").stdout)
    try:
        row = report_rows("--sort", "symbol,function,tier")[0]
        text = jitlens("report", "--stdio").stdout
        reason = jitlens("annotate", "-s", row["symbol"]).stdout
        listed = jitlens_json("methods", "-s", row["symbol"])["methods"]
        table = jitlens("methods").stdout
    finally:
        remove_maps([ran[0]["pid"]])
    assert row["percent"] > 90 and row["candidates"] == [second, first]
    assert (row["function"], row["tier"]) == ("work a.js:1:1", None)
    assert f"[.] {second} | {first}" in text and "nothing tells which one ran" in reason
    assert [method["samples"] for method in listed] == [row["samples"]]
    assert f"{second} | {first}" in table


def test_many_candidates_are_not_all_spelt_out():
    write([line(f"f{i}", CODE, 16, 0, 0) for i in range(40)], (5, CODE))
    assert names() == ["f37 | f38 | f39 | and more"]
    write([line(f"f{i % 2}", CODE, 16, 0, 0) for i in range(1000)], (5, CODE))
    assert names() == ["f0 | f1 | and more"]


def test_rows_of_the_same_candidates_merge_and_go_by_either_name():
    write([line(name, at, 16, 0, 0) for at, order in [(CODE, "ab"), (CODE + 16, "ba")]
           for name in order], (5, CODE), (6, CODE + 16))
    assert counts("symbol", "--symbols", "b") == {"a | b": 2}


def test_a_jitdump_on_another_clock_is_decided_by_its_bytes(tinyjit):
    """Without -k mono, nothing dates the two functions."""
    perf_record(*CLOCK, "--", tinyjit, "dump", "run:first:200", "run:second:400")
    found = counts("symbol")
    assert share(found, "first") == pytest.approx(33, abs=7)
    assert share(found, "second") == pytest.approx(66, abs=7)


def test_no_sample_of_quick_turns_gets_the_others_name(tinyjit):
    """Each function runs for a few rounds, and the test program says where it has instructions."""
    ran = record_jit(tinyjit, *(f"run:f{i}:25" for i in range(1, 21)))
    starts = {f"f{truth['serial']}": 5 + truth["serial"] % 4 for truth in ran}
    in_loops = [sample for sample in samples()
                if sample["symbol"] in starts and 8 <= sample["offset"] < 29]
    wrong = [sample for sample in in_loops if (sample["offset"] - starts[sample["symbol"]]) % 4]
    assert len(in_loops) > 500 and len(wrong) <= 0.02 * len(in_loops)
