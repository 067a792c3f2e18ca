"""eBPF programs, in the guest. The host reads the recordings, so all comes from those."""

import json
import re
from pathlib import Path

from support.guest import ONE_CPU, RECORD
from support.methods import methods, named
from support.recordings import annotated, code_of
from support.run import NOBODY, jitlens


def calls_in(body):
    return re.findall(r"^call .* <(.*)>$", "\n".join(row["text"] for row in body["instructions"]),
                      re.M)


def test_programs_are_sampled_unloaded_and_then_annotated(guest, bpf_runner):
    text = guest.shell(f"{RECORD} -g {bpf_runner} 1000 first_filter second_filter").stdout
    spans = {name: (float(start), float(end))
             for name, _, start, end in map(str.split, text.splitlines())}
    spans["stir"] = spans["first_filter"]
    rows = methods("--kernel", "-i", "perf.data")
    first, stir, second = (named(rows, name)[0]
                           for name in ("first_filter", "stir", "second_filter"))

    assert len(rows) == 3
    assert any(second["address"] < old["end_address"] and old["address"] < second["end_address"]
               for old in (first, stir))
    for row in rows:
        start, end = spans[row["function"]]
        assert row["samples"] > 20
        assert row["start_time"] < start <= row["first_sample_time"]
        assert row["last_sample_time"] <= end < row["end_time"]

    for row, constant in (first, "0x1234567"), (stir, "0x5bd1e995"), (second, "0x7654321"):
        (body,) = annotated(row["function"])
        (multiply,) = [line for line in body["instructions"] if constant in line["text"]]
        assert multiply["text"].startswith("imul") and constant in multiply["source"]
        assert multiply["file"].endswith("filters.bpf.c")
        assert sum(line["samples"] for line in body["instructions"]) == row["samples"]
    assert re.search(r"_stir\+.*\n.*_first_filter\+.*\n.* bpf_test_run\+", jitlens("script").stdout)


def test_a_loaded_program_is_recorded_listed_and_disassembled(guest, bpf_runner):
    done = guest.shell(f"""
        {ONE_CPU} {bpf_runner} 99000 first_filter >ran & runner=$!
        until [ -s ran ]; do sleep 0.1; done
        {RECORD} -a sleep 0.4
        kill -STOP $runner
        $JITLENS disasm --kernel --json >loaded
        grep '\\[bpf\\]' /proc/kallsyms >kallsyms
        $JITLENS methods --kernel --follow >followed & follower=$!
        until grep -qs stir followed; do sleep 0.1; done
        {bpf_runner} 100 second_filter >ran
        until grep -qs second_filter followed; do sleep 0.1; done
        kill $follower; wait $follower || exit
        ! {" ".join(NOBODY)} $JITLENS methods --kernel
    """)
    loaded = json.loads(Path("loaded").read_text())["functions"]
    listed = {("0x" + address, name)
              for address, _, name, _ in map(str.split, Path("kallsyms").open())}
    followed = [line.split()[-1] for line in Path("followed").open()]

    assert len(listed) == 2 and {(body["address"], body["symbol"]) for body in loaded} == listed
    for body in loaded:
        (recorded,) = annotated(body["symbol"])
        assert code_of(recorded) == code_of(body)
        assert any("ROUNDS" in line.get("source", "") for line in body["instructions"])
    # libbpf probes the kernel with programs of its own, and now and then one is caught.
    wanted = ["Name", "first_filter", "stir", "second_filter"]
    assert [name for name in followed if name in wanted] == wanted
    assert "needs root" in done.stderr
