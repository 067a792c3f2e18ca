"""Plain -g gives true stacks beyond its copies, and for events that are too busy for copies."""

import collections
import os
import platform
import re
import shutil
import subprocess

import pytest

from support.recordings import CLOCK, as_nobody, assert_same_script, perf, without_cut_marks
from support.run import jitlens, run, traced
from support.stacks import OPTIMIZED, SOURCES, assert_true, chain_of, chains_while, samples
from support.tools import JITLENS, program

pytestmark = [pytest.mark.paced,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")]

MAIN = "_start;(?:[^;]+;){2}main;"
WORK = "work;(?:_*clock;.*)?"
MASKS = ["-e", "syscalls:sys_enter_umask"]
SETTERS = {1: "sets_one;set_mask;", 2: "sets_two;set_mask;", 3: "sets_three;"}


@pytest.fixture
def beyond(compiled):
    return compiled("stacks/beyond.c", "-O1", "-fno-omit-frame-pointer")


def chains_in_work():
    return chains_while("work", samples("--no-inline"))


def copy_size():
    [size] = re.findall(r"sample_stack_user: (\d+)", perf("evlist", "-v").stdout)
    return int(size)


def test_frame_pointers_lead_on_beyond_the_copy(beyond):
    jitlens("record", *CLOCK, "-g", "--", beyond, "large")
    chains = chains_in_work()

    assert_true(chains, f"(?:{MAIN}|(?:[^;]+;){{2}}thread_main;)(?:(?:large;){{10}})?{WORK}")
    for start in ";main;large;", ";thread_main;large;":
        assert sum(start in chain for chain in chains) > 0.15 * len(chains)


def test_but_not_past_a_function_that_keeps_none(beyond):
    """The kernel's chain goes from there straight to main, and so leaves out a caller."""
    jitlens("record", *CLOCK, "-g", "--", beyond, "gap")

    assert_true(chains_in_work(), f"cut;gap;(?:large;){{10}}{WORK}")
    assert "largest copy" in jitlens("report", "--stdio").stderr


def test_they_lead_from_an_alternate_stack_into_the_interrupted_code(beyond):
    jitlens("record", *CLOCK, "-g", "--", beyond, "signal")

    assert_true([chain for chain in chains_in_work() if ";handler;" in chain],
                f"{MAIN}interrupted;[^;]+;handler;{WORK}")


def test_deep_recursion_keeps_its_inner_frames_under_one_root(beyond):
    jitlens("record", *CLOCK, "-g", "--", beyond, "recursion")
    jitlens("export", "-o", "stacks.folded")

    assert_true(chains_in_work(), f"cut;(?:even;)?(?:odd;even;){{100,}}{WORK}")
    with open("stacks.folded") as folded:
        roots = {line.split(";")[1] for line in folded if ";odd;even;work" in line}
    assert roots == {"[cut short]"}


def test_perf_reads_the_chains(compiled):
    jitlens("record", *CLOCK, "-g", "--", compiled("stacks/chain.c", *OPTIMIZED), "plain", 200)
    arguments = ["script", "--no-inline", "-F", "tid,time,ip,sym"]
    ours, theirs = jitlens(*arguments).stdout, perf(*arguments)

    assert_same_script(without_cut_marks(ours), theirs.stdout)
    assert theirs.stdout.count(" main\n") > 400 and theirs.stderr == ""


@pytest.mark.parametrize("options, has_copies, has_frame_pointers", [
    (["-g"], True, True),
    (["-g", "--call-graph", "fp"], False, True),
    (["--call-graph", "fp", "-g"], False, True),
    (["--call-graph", "dwarf", "-g"], True, False),
])
def test_an_explicit_method_wins(options, has_copies, has_frame_pointers):
    jitlens("record", *CLOCK, *options, "true")
    attributes = perf("evlist", "-v").stdout

    assert ("STACK_USER" in attributes) == has_copies
    assert ("exclude_callchain_user" not in attributes) == has_frame_pointers


def test_copies_shrink_with_the_ring_and_the_advice_says_why(beyond):
    jitlens("record", *CLOCK, "-g", "true")
    assert copy_size() == 65528

    jitlens("record", *CLOCK, "-g", "-m", "512K", "--", beyond, "recursion")
    assert 4096 <= copy_size() <= 16384
    assert "a lower -F" in jitlens("report", "--stdio").stderr


def test_an_ordinary_user_gets_rings_from_both_allowances(here):
    """The limit alone is one page short of two rings of 1 MB for each CPU."""
    limit = os.sysconf("SC_NPROCESSORS_ONLN") << 20
    *become_nobody, copy = as_nobody(here)
    done = run("prlimit", f"--memlock={limit}", *become_nobody, copy, "record", *CLOCK, "-g", "--",
               "sh", "-c", "grep perf_event /proc/$PPID/maps")
    sizes = {int(end, 16) - int(start, 16)
             for start, end in re.findall(r"^(\w+)-(\w+)", done.stdout, re.M)}

    assert sizes == {(1 << 20) + os.sysconf("SC_PAGESIZE")}


def chains_by_mask():
    found = collections.defaultdict(collections.Counter)
    for sample in samples("--no-inline"):
        chain = re.sub(r"[^;]*umask;$", "", chain_of(sample))
        found[sample["fields"]["mask"]][chain, sample["stack_cut"]] += 1
    return found


def test_a_quiet_tracepoint_gets_whole_stacks(beyond):
    done = traced(JITLENS, "record", "-g", *MASKS, "--", beyond, "quiet")
    found = chains_by_mask()

    assert "too fast" not in done.stderr
    for mask, setter in SETTERS.items():
        [((chain, _), count)] = found[mask].items()
        assert re.fullmatch(f"{MAIN}set_masks;{setter}", chain) and count == 50


def test_a_busy_one_keeps_its_samples_and_gets_no_wrong_stack(beyond):
    """The ring holds all the samples, but only a few hundred of their large copies."""
    done = traced(JITLENS, "record", "-g", "-m", "64M", *MASKS, "--", beyond, "busy")
    found = chains_by_mask()

    assert "too fast" in done.stderr
    for mask, setter in SETTERS.items():
        whole = {chain for chain, cause in found[mask] if not cause}
        assert found[mask].total() == 10000
        assert len(whole) == 1 and re.fullmatch(f"{MAIN}set_masks;{setter}", *whole)
        cut = {(chain, cause) for chain, cause in found[mask] if cause}
        assert cut == (set() if mask == 3 else {("cut;set_mask;", "too_busy")})
    assert "came too fast" in jitlens("report", "--stdio").stderr


@pytest.mark.parametrize("period", [1, 10])
def test_page_faults_get_copies_too(beyond, period):
    jitlens("record", "-g", "-e", "page-faults", "-c", period, "--", beyond, "quiet")
    causes = collections.Counter(sample["stack_cut"] for sample in samples())

    assert causes[None] > 20 / period and not causes["too_busy"] and not causes["copy_size"]


def test_a_tracepoint_with_a_period_gets_whole_stacks(beyond):
    traced(JITLENS, "record", "-g", *MASKS, "-c", 10, "--", beyond, "quiet")
    causes = [sample["stack_cut"] for sample in samples()]

    assert len(causes) >= 10 and not any(causes)


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"],
                                   pytest.param(["-ldflags=-s -w", "-buildmode=pie"],
                                                marks=pytest.mark.slow)])
def test_go(session_folder, flags):
    shutil.copy(SOURCES / "chain.go", ".")
    subprocess.run([program("go"), "build", *flags, "chain.go"], check=True,
                   env={**os.environ, "GOCACHE": str(session_folder / "go"), "HOME": "."})
    jitlens("record", *CLOCK, "-g", "--", "./chain")
    found = samples("--no-inline")
    own = [chain_of(sample) for sample in found if sample["symbol"] in ("main.leaf", "main.middle")]
    marking = [chain for chain in map(chain_of, found) if ";runtime.gcDrain;" in chain]

    assert_true(own, "runtime.goexit(?:.abi0)?;runtime.main;main.main;main.outer;main.middle;"
                "(?:main.leaf;)?")
    assert len(marking) > 20
    assert sum(chain.startswith("runtime.goexit") for chain in marking) > 0.9 * len(marking)
