"""The JDKs whose layouts differ from those of the two that all other tests run."""

import pytest

from support.methods import methods, named
from support.recordings import counts
from support.run import jitlens
from support.runtimes import OTHER_JDKS, SOURCES, idling, record_more_work, record_pool
from support.stacks import DWARF, assert_true, chains_while, name_of, samples
from support.tools import PROGRAMS

pytestmark = pytest.mark.paced


def place_of(path, text):
    lines = path.read_text().splitlines()
    return path.name, next(number for number, line in enumerate(lines, 1) if text in line)


@pytest.mark.parametrize("jdk", OTHER_JDKS)
def test_a_launched_jvm_has_its_stacks_and_lines(commands, jdk):
    source = PROGRAMS / "stacks" / "Chain.java"
    done = jitlens("record", "-q", *DWARF, "--", *commands.java(jdk), "-Xbatch", "Chain", 800)
    found = samples()
    frames = {(name_of(frame), frame["tier"], frame["inlined"], frame["file"], frame["line"])
              for sample in found for frame in sample["stack"]}

    assert (done.stdout, done.stderr) == ("", "")
    assert_true(chains_while("Chain.leaf", found),
                "(?!cut;).*JavaMain;.*Chain.main;Chain.outer;"
                "(?:Chain.middle;(?:Chain.leaf;(?:Chain.mix;)?)?)?(?:(?!Chain)[^;]+;)*")
    assert ("Chain.mix", "c2", True, *place_of(source, "* 31")) in frames
    assert ("Chain.main", "interpreted", False, *place_of(source, "outer(Integer")) in frames


@pytest.mark.parametrize("jdk", OTHER_JDKS)
def test_a_running_jvm_needs_no_flag(commands, jdk):
    with idling(*commands.java(jdk), "Hot") as process:
        done = jitlens("methods", "-p", process.pid)
        tiers = {row["tier"] for row in named(methods("-p", process.pid), "Hot.hot(int)")}
        record_more_work(process, "--call-graph", "dwarf")
    found = samples()
    mains = {(frame["file"], frame["line"]) for sample in found for frame in sample["stack"]
             if name_of(frame) == "Hot.main" and frame["line"]}

    assert done.stderr == ""
    assert "c2" in tiers
    assert_true(chains_while("Hot.work", found), "(?!cut;).*JavaMain;.*Hot.main;Hot.work;.*")
    assert place_of(SOURCES / "Hot.java", "work(500)") in mains
    assert counts("srcline").most_common(1)[0][0].startswith("Hot.java:")


@pytest.mark.parametrize("jdk", ["jdk8", "jdk11"])
def test_threads_have_their_full_names(commands, jdk):
    names = record_pool([*commands.java(jdk), "-Xmx64m", "Pool"], True)

    assert len(set(names.values())) == 3
    for tid, name in names.items():
        assert counts("comm", "--tid", tid).most_common(1)[0][0] == name


def test_a_lambda_of_jdk_8_has_its_function(commands):
    jitlens("record", "-e", "cpu-clock", "--", *commands.java("jdk8"), "Lambdas")
    assert named(methods(), "Lambdas$$Lambda[Lambdas::mix].applyAsLong(long)")
