"""Why node's code is slow: its exits, what V8 has thrown away, and megamorphic inline caches."""

import itertools
import platform
import re
from pathlib import Path

import pytest

from support.recordings import CLOCK, annotated
from support.run import jitlens, jitlens_json
from support.runtimes import SOURCES, idling, record_more_work, work_again
from support.terminal import browsing
from support.tools import conda_program

pytestmark = [pytest.mark.paced,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")]

PROGRAM = SOURCES / "slow.js"
RELEASES = ["node18", "node20", "node22", "node24", "node26"]
# CI runs most tests on the oldest and the newest.
SOME = [name if name in ("node18", "node26") else pytest.param(name, marks=pytest.mark.slow)
        for name in RELEASES]
# With these, what is compiled does not depend on how busy the machine is.
STEADY = ["--no-concurrent-recompilation"]
TRACED = ["--trace-deopt", "--redirect-code-traces", "--redirect-code-traces-to=trace.txt"]
EXIT_SIZE = 4


def line_of(comment):
    return 1 + [comment in line for line in PROGRAM.read_text().splitlines()].index(True)


def idle_node(release, *flags, work):
    return idling(conda_program(release, "node"), *STEADY, *flags, PROGRAM, work, "idle")


def taken_exits():
    """V8's own account: the reason for each exit of fickle() that was taken, by its address."""
    found = re.findall(r"deopt-eager, reason: (.*?)\): begin.*fickle.*, pc (0x\w+)",
                       Path("trace.txt").read_text())
    return {int(pc, 16) - EXIT_SIZE: reason for reason, pc in found if "OSR" not in reason}


def reasons_within(method, exits):
    start = int(method["address"], 16)
    return [reason for address, reason in exits.items() if 0 <= address - start < method["size"]]


@pytest.mark.parametrize("release", RELEASES)
def test_history_and_listings_agree_with_v8s_own_trace(release):
    jitlens("record", *CLOCK, "--", conda_program(release, "node"), *STEADY, *TRACED, PROGRAM,
            "loop")
    exits = taken_exits()
    history = jitlens_json("methods", "--history", "-s", "fickle")["methods"]
    gone = [method for method in history if reasons_within(method, exits)]
    explained = [method for method in history if method.get("thrown_away", {}).get("reason")]
    rows = [row for function in annotated("fickle") for row in function["instructions"]]
    labelled = [row for row in rows if int(row.get("target", row["address"]), 16) in exits]

    # A recorder that is kept from running misses some.
    assert sum("thrown_away" in method for method in gone) >= 4, history
    assert "thrown_away" not in history[-1]
    assert explained
    for method in explained:
        assert [method["thrown_away"]["reason"]] == reasons_within(method, exits)
        assert 0 < method["thrown_away"]["line"] - line_of("the first kind") < 8
    assert {"target" in row for row in labelled} == {True, False}
    for row in labelled:
        reason = exits[int(row.get("target", row["address"]), 16)]
        assert row["exit"]["reason"] == reason and f"# deoptimise: {reason}" in row["text"]
    assert {row["address"] for row in rows if row.get("exit", {}).get("taken")} <= \
        {row["address"] for row in labelled}
    assert re.search(r"fickle .*, thrown away at slow\.js:\d+: Insufficient type feedback",
                     jitlens("methods", "--history").stdout)


@pytest.mark.parametrize("release", SOME)
def test_code_that_no_sample_has_hit_is_seen_to_be_thrown_away(release):
    with idle_node(release, "--allow-natives-syntax", work="brief") as process:
        record_more_work(process)
    history = jitlens_json("methods", "--history", "-s", "stillborn")["methods"]
    unsampled = [method["thrown_away"] for method in history
                 if method["tier"] == "turbofan" and not method["samples"]]

    assert len(unsampled) >= 3, history
    assert {gone["reason"] for gone in unsampled} - {None} == {"wrong map"}


@pytest.mark.parametrize("release", SOME)
def test_a_running_node_has_its_exits_and_its_calls_through_the_isolate_named(release):
    with idle_node(release, "--no-short-builtin-calls", work="mega") as process:
        work_again(process)
        functions = jitlens_json("disasm", "-p", process.pid, "-s", "widths")["functions"]
    texts = [row["text"] for function in functions if function["tier"] == "turbofan"
             for row in function["instructions"]]

    assert any(re.match(r"call +\*\S+ <Builtin:LoadIC\w*_Megamorphic>", text) for text in texts)
    assert any(re.match(r"j\w+ .*# deoptimise: (wrong map|out of bounds)", text) for text in texts)


@pytest.mark.parametrize("release, stacks", [
    case if case in (("node18", True), ("node26", False))
    else pytest.param(*case, marks=pytest.mark.slow)
    for case in itertools.product(RELEASES, (False, True))])
def test_the_line_that_causes_megamorphic_loads_is_named(release, stacks):
    """Maglev keeps no positions in node 24, and in node 26 may give a loop's body its head's."""
    with idle_node(release, *["--no-maglev"] * (release != "node18"), work="mega") as process:
        work_again(process)
        record_more_work(process, *["-g"] * stacks)
    slow = jitlens_json("report")["events"][0]["slow_helpers"]
    first, line = slow["callers"][0], line_of("the megamorphic load")
    caller = rf"widths .* at slow\.js:{line} -> Builtin.*_Megamorphic"

    assert slow["percent"] > 20
    assert first["function"].startswith("widths ") and first["line"] == line
    assert first["samples"] > 0.7 * slow["samples"] if stacks else first["samples_beside"]
    assert re.search(rf"^# .*{caller}", jitlens("report", "--stdio").stdout, re.M)
    with browsing("report", size=(250, 24)) as screen:
        screen.shows(r"c: \d+% in megamorphic")
        screen.press("c")
        screen.shows(caller)
