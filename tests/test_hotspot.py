"""The HotSpot origin, against real JVMs."""

import collections
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.methods import assert_hot_function_is_named, methods, named
from support.run import jitlens, jitlens_json, run
from support.runtimes import JDKS, idling, jdk_program
from support.tools import JITLENS

HOT = "Hot.hot(int)"
LEVELS = {"0": "stub", "1": "c1", "2": "c1-profiled", "3": "c1-profiled", "4": "c2"}
CODE_LIST = re.compile(r"^\d+ (\d) \d+ (\S+)\(.* \[\w+, (\w+) - (\w+)\]$", re.M)


@pytest.mark.parametrize("jdk", JDKS)
def test_a_launched_jvm_is_named(commands, jdk):
    # Through a shell, so that the JVM gets no flag from us either.
    done = jitlens("record", "-q", "--", "sh", "-c", '"$@"', "sh", *commands.java(jdk), "Hot", 600)
    rows = methods()

    assert (done.stdout, done.stderr) == ("", "")
    assert "c2" in assert_hot_function_is_named(HOT)
    assert any(row["tier"].endswith("-OSR") for row in named(rows, HOT))
    assert named(rows, "Interpreter")[0]["tier"] == "interpreted"
    assert len([row for row in rows if row["tier"] == "stub"]) > 50


@pytest.mark.parametrize("jdk", JDKS)
def test_a_running_jvm_agrees_with_jcmd(commands, jdk):
    def listed():
        text = run(jdk_program(jdk, "jcmd"), process.pid, "Compiler.codelist").stdout
        return {(int(start, 16), int(end, 16), LEVELS[level], name)
                for level, name, start, end in CODE_LIST.findall(text)}

    with idling(*commands.java(jdk), "Hot") as process:
        before = listed()
        rows = methods("-p", process.pid)
        after = listed()
        hot = jitlens_json("disasm", "-p", process.pid, "-s", HOT)["functions"]

    ours = {(int(row["address"], 16), int(row["address"], 16) + row["size"],
             row["tier"].removesuffix("-OSR"), row["function"].split("(")[0])
            for row in rows if re.search(r"\.\S+\(.*\)$", row["function"])}
    # The JVM may compile or flush a method in between.
    assert before & after <= ours <= before | after
    assert "Hot.hot" in {name for _, _, _, name in before & after}
    assert any(line["text"].startswith("ret") for body in hot for line in body["instructions"])


@pytest.mark.parametrize("jdk", JDKS)
def test_names_are_right_while_a_small_code_cache_turns_over(commands, jdk):
    done = jitlens("record", "--", *commands.java(jdk), "-XX:ReservedCodeCacheSize=3m",
                   "-XX:+UseSerialGC", "Churn")
    turns = {name: (int(start) / 1e9, int(end) / 1e9)
             for name, start, end in re.findall(r"^(Turn\d+) (\d+) (\d+)$", done.stdout, re.M)}
    samples = [(found[1], float(found[0])) for found in re.findall(
        r"([\d.]+): .*(Turn\d+)", jitlens("script", "-F", "time,ip,sym", "--ns").stdout)]
    misplaced = [name for name, time in samples if not turns[name][0] <= time <= turns[name][1]]
    rows = [row for row in methods() if "applyAsInt" in row["function"]]
    owners = collections.Counter(address for address, _ in
                                 {(row["address"], row["function"]) for row in rows})

    assert max(owners.values()) > 1
    assert len({name for name, _ in samples}) >= 0.8 * len(turns)
    assert len(misplaced) <= 0.01 * len(samples)
    assert sum(row["samples"] for row in methods() if row["origin"] == "anonymous") \
        <= 0.02 * len(samples)


def test_follow_prints_bodies_as_they_are_compiled(commands):
    done = jitlens("methods", "--follow", "--json", "-s", HOT, "--", *commands.java("jdk17"), "Hot",
                   300)
    tiers = [json.loads(line)["tier"] for line in done.stdout.splitlines()]

    assert "c2" in tiers and any(tier.startswith("c1") for tier in tiers)


def test_an_unknown_jvm_gets_a_message_and_its_perf_map(compiled, here):
    library = shutil.copy(compiled("runtimes/idle_jit.c", "-shared", "-fPIC"), "libjvm.so")
    with idling(compiled("runtimes/idle_jit.c"), "perf-%d.map",
                env={"LD_PRELOAD": here / library}) as process:
        done = jitlens("methods", "-p", process.pid)

    assert "does not export HotSpot's tables" in done.stderr
    assert f"jcmd {process.pid} Compiler.perfmap" in done.stderr
    assert "answer" in done.stdout


@pytest.mark.parametrize("hash_style", ["gnu", "sysv"])
def test_a_type_cannot_pass_for_a_variable(compiled, here, hash_style):
    library = shutil.copy(compiled("runtimes/false_jvm.c", "-shared", "-fPIC",
                                   f"-Wl,--hash-style={hash_style}"), "libjvm.so")
    with idling(compiled("runtimes/idle_jit.c"), "perf-%d.map",
                env={"LD_PRELOAD": here / library}) as process:
        done = jitlens("methods", "-p", process.pid)

    assert "does not describe Abstract_VM_Version._vm_major_version" in done.stderr


@pytest.mark.parametrize("jdk, other", [JDKS, JDKS[::-1]])
def test_a_jvm_is_read_after_its_library_was_replaced(commands, here, jdk, other):
    def home_of(name):
        return Path(jdk_program(name, "java")).resolve().parent.parent

    # The JVM finds its home from the real paths of these files. Links will do for the rest.
    run("cp", "-rs", f"{home_of(jdk)}/.", "home")
    for name in ["bin/java", "lib/libjli.so", "lib/server/libjvm.so", "lib/jvm.cfg"]:
        run("cp", "--remove-destination", home_of(jdk) / name, Path("home", name))
    # With these capabilities, root could still open the deleted file.
    powerless = [] if os.getuid() else ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]
    with idling(*powerless, here / "home/bin/java", *commands.java(jdk)[1:], "Hot",
                env={"LD_LIBRARY_PATH": home_of(jdk).parent}) as process:
        run("cp", "--remove-destination", home_of(other) / "lib/server/libjvm.so",
            "home/lib/server")
        done = run(*powerless, JITLENS, "methods", "-p", process.pid, "-s", HOT)

    assert HOT in done.stdout and "code cache" not in done.stderr
