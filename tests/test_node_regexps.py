"""The code of a regular expression in a node without flags is named by its pattern."""

import collections
import json
import platform
import re

import pytest

from support.node_code import (generated_samples, hidden_map, hide_map, misnamed, node, releases,
                               verdicts)
from support.recordings import CLOCK
from support.run import jitlens
from support.runtimes import SOURCES, record_more_work
from support.tools import conda_program

pytestmark = [pytest.mark.paced,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")]

PROGRAM = SOURCES / "regexps.js"
PIECES = [r"[a-c]+\d", r"é+€\n😀", r"\w+[/]", "(a|b)+cdcd", r"\w+young"]


def is_regexp(one):
    return (one["symbol"] or "").startswith("RegExp")


def pieces_in(found):
    return collections.Counter(piece for one in found for piece in PIECES if piece in one["symbol"])


@releases("node18", "node26")
def test_patterns_are_spelt_as_in_its_own_map(release):
    """One has control characters, one is longer than a symbol, and only one is still cached."""
    with node(release, "--perf-basic-prof", PROGRAM, "several") as process:
        hide_map(process)
        record_more_work(process)
        methods = json.loads(jitlens("methods", "--json", "-p", process.pid).stdout)["methods"]
    found = list(filter(is_regexp, generated_samples()))
    named = [sample for sample in found if "pattern unknown" not in sample["symbol"]]

    assert len(named) > 0.7 * len(found) > 400
    assert not misnamed(named, hidden_map())
    assert set(pieces_in(named)) == set(pieces_in(filter(is_regexp, methods))) == set(PIECES)
    assert not re.search("[\0\t\x1b]", jitlens("report", "--stdio").stdout)


@releases("node24")
def test_a_launch(release):
    jitlens("record", *CLOCK, "--", conda_program(release, "node"), "--expose-gc", PROGRAM,
            "several", input="\n\n")

    assert set(pieces_in(filter(is_regexp, generated_samples()))) == set(PIECES)


@releases("node20")
def test_a_worker(release):
    """What runs last may end with its worker before it is looked for."""
    with node(release, PROGRAM, "worker") as process:
        record_more_work(process)
    found = list(filter(is_regexp, generated_samples()))

    assert set(pieces_in(found)) >= set(PIECES[:1])


@releases("node22")
def test_code_does_not_get_the_pattern_of_the_last_at_its_address(release):
    with node(release, PROGRAM, "churn") as process:
        record_more_work(process)
    counted = verdicts(r"\+r1(\d\d)")

    assert counted["right"] > 300 and not counted["wrong"], counted


@pytest.mark.slow
@pytest.mark.parametrize("release", ["node18", "node22", "node26"])
def test_a_heap_that_is_too_large_to_be_walked_in_time(release):
    with node(release, PROGRAM, "large", 600, 3000) as process:
        record_more_work(process)
    found = list(filter(is_regexp, generated_samples()))

    assert sum("+late" in sample["symbol"] for sample in found) > 0.3 * len(found) > 500
