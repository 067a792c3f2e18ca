"""WebAssembly in a node without flags gets its names from the modules in its memory."""

import collections
import json
import os
import platform
import re

import pytest

from support.node_code import (generated_samples, hidden_map, hide_map, misnamed, node, releases,
                               verdicts)
from support.recordings import CLOCK
from support.run import jitlens
from support.runtimes import SOURCES, record_more_work
from support.stacks import chain_of, samples
from support.tools import conda_program

pytestmark = [pytest.mark.paced,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")]

PROGRAM = SOURCES / "wasm.js"
HOT = {"inner-2", "größe<T>::a-b c-2", "wasm-function[1]-1", "wasm-function[2]-2"}


def is_wasm(symbol):
    return (symbol or "").endswith(("-liftoff", "-turbofan", "-none"))


def listed(process):
    methods = json.loads(jitlens("methods", "--json", "-p", process.pid).stdout)["methods"]
    return [method for method in methods if is_wasm(method["symbol"])]


def entries_of(methods):
    return {(int(method["address"], 16), method["size"], method["symbol"]) for method in methods}


def assert_hot_are_named(share):
    """Each of them runs for the same time."""
    found = generated_samples()
    counts = collections.Counter(sample["function"] for sample in found)

    assert all(counts[name] > 50 for name in HOT), counts
    assert sum(counts[name] for name in HOT) > share * len(found), counts


@releases("node18", "node26")
def test_names_sizes_and_tiers_are_those_of_its_own_map(release):
    with node(release, "--perf-basic-prof", PROGRAM, "several") as process:
        hide_map(process)
        record_more_work(process)
        methods = listed(process)
    entries = hidden_map()

    assert_hot_are_named(0.8)
    assert not misnamed([one for one in generated_samples() if is_wasm(one["symbol"])], entries)
    # The map gets code that was compiled in the background only when node has time for that.
    assert entries_of(method for method in methods if method["tier"] == "liftoff") <= entries
    assert {entry for entry in entries if is_wasm(entry[2])} <= entries_of(methods)
    assert {(method["function"], method["tier"]) for method in methods} >= \
        {(name, tier) for name in HOT for tier in ("liftoff", "turbofan")}


@releases("node22")
def test_a_launch(release):
    done = jitlens("record", *CLOCK, "--", conda_program(release, "node"), PROGRAM, "several",
                   input="\n")

    assert_hot_are_named(0.7)
    assert "--perf-basic-prof" not in done.stderr


@releases("node24")
def test_a_worker(release):
    with node(release, PROGRAM, "worker") as process:
        record_more_work(process)
    found = [sample for sample in generated_samples() if sample["function"] in HOT]

    assert len(found) > 200 and process.pid not in {sample["tid"] for sample in found}


@releases("node20")
def test_stacks_go_through_webassembly_and_its_wrappers(release):
    inlining = "--no-experimental-wasm-inlining" if release == "node22" else "--no-wasm-inlining"
    flags = [inlining, "--no-turbo-inline-js-wasm-calls"]
    with node(release, *flags, PROGRAM, "callback") as process:
        record_more_work(process, "-g", "-F", 999)
    chains = [chain_of(sample) for sample in samples("--no-inline")]
    inside = [chain for chain in chains if ";inner-2;" in chain]
    whole = [chain for chain in inside if re.match("_start;.*;outer-1;inner-2;", chain)]

    assert len(whole) > 0.9 * len(inside) > 0.3 * len(chains), collections.Counter(chains)
    assert any(re.search(";inner-2;wasm-to-js[^;]*;back;", chain) for chain in whole)


@releases("node20")
def test_a_module_does_not_get_the_names_of_the_last_at_its_addresses(release, compiled):
    library = compiled("runtimes/no_hints.c", "-shared", "-fPIC")
    with node(release, PROGRAM, "churn", env={**os.environ, "LD_PRELOAD": str(library)}) as process:
        record_more_work(process)
    counted = verdicts(r":f(\d+)-")

    assert counted["right"] > 300 and counted["reused"] and not counted["wrong"], counted


@pytest.mark.parametrize("release, mode", [
    ("node18", "llhttp"), ("node26", "swc"),
    *[pytest.param(*pair, marks=pytest.mark.slow) for pair in
      [("node20", "llhttp"), ("node22", "swc"), ("node24", "swc"), ("node26", "llhttp")]]])
def test_a_module_of_node_itself(release, mode):
    """Without a second tier, V8 frees no function that the map has."""
    with node(release, "--no-warnings", "--perf-basic-prof", "--no-wasm-tier-up",
              "--no-wasm-dynamic-tiering", PROGRAM, mode) as process:
        hide_map(process)
        methods = listed(process)
    expected = {entry for entry in hidden_map() if is_wasm(entry[2])}

    assert len(expected) > 5 and entries_of(methods) >= expected
    assert {entry for entry in entries_of(methods) if "wasm-to-js" not in entry[2]} <= expected


@releases("node20")
def test_disasm_and_top(release):
    with node(release, PROGRAM, "several") as process:
        code = jitlens("disasm", "-p", process.pid, "-s", "inner-2").stdout
        process.stdin.write("\n" * 100)
        process.stdin.flush()
        table = jitlens("top", *CLOCK, "--stdio", "-d", 0.3, "--iterations", 2,
                        "-p", process.pid).stdout
        process.kill()

    assert "liftoff" in code and "imul" in code
    assert any(name in table for name in HOT), table
