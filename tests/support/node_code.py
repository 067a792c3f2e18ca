"""What the tests of node's WebAssembly and regular expressions share."""

import collections
import functools
import json
import re
from pathlib import Path

import pytest

from support.runtimes import idling
from support.stacks import samples
from support.tools import conda_program

RELEASES = ["node18", "node20", "node22", "node24", "node26"]


def releases(*quick):
    """All releases, of which CI runs only these."""
    return pytest.mark.parametrize("release", [
        name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in RELEASES])


def node(release, *arguments, **options):
    return idling(conda_program(release, "node"), "--expose-gc", *arguments, **options)


def hide_map(process):
    """Moves the map to where jitlens does not look."""
    Path(f"/tmp/perf-{process.pid}.map").rename("oracle.txt")


def hidden_map():
    """Its start, size and symbol for each piece of code. Control characters become spaces."""
    text = Path("oracle.txt").read_bytes().decode(errors="replace")
    entries = re.split(r"(?:^|\n)(?:0x)?([0-9a-f]{5,}) ([0-9a-f]+) ", text.removesuffix("\n"))[1:]
    return {(int(start, 16), int(size, 16), re.sub("[\0-\x1f]", " ", symbol))
            for start, size, symbol in zip(entries[::3], entries[1::3], entries[2::3])}


def misnamed(found, entries):
    """The symbols of samples that the map never had at their addresses."""
    symbols_at = functools.cache(
        lambda ip: {symbol for start, size, symbol in entries if 0 <= ip - start < size})
    return {sample["symbol"] for sample in found
            if sample["symbol"] not in symbols_at(int(sample["ip"], 16))}


def generated_samples():
    return [sample for sample in samples("--no-inline")
            if "/perf-" in (sample["dso"] or "") and sample["tier"] != "interpreted"]


def verdicts(pattern):
    """Judges the samples whose symbols have a number by when spans.json says that this ran."""
    spans = json.loads(Path("spans.json").read_text())
    counted = collections.Counter()
    numbers_at = collections.defaultdict(set)
    for sample in generated_samples():
        number = re.search(pattern, sample["symbol"] or "")
        if number:
            start, end = spans[int(number[1])]
            counted["right" if start <= sample["time"] * 1e9 <= end else "wrong"] += 1
            numbers_at[sample["ip"]].add(number[1])
        elif not sample["tier"] or "unknown" in sample["symbol"]:
            counted["unnamed"] += 1
    counted["reused"] = sum(len(numbers) > 1 for numbers in numbers_at.values())
    return counted
