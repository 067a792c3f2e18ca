"""The .NET origin, against real runtimes."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.methods import assert_hot_function_is_named, methods, named
from support.recordings import counts
from support.run import jitlens, jitlens_json, run, running, wait_until
from support.runtimes import DOTNET_TIERS, DOTNETS, SOURCES, idling, record_pool, work_again
from support.tools import JITLENS

pytestmark = pytest.mark.paced

HOT = "Hot.hot(int)"


def environment(**settings):
    return {**os.environ, **{f"DOTNET_{name}": str(value) for name, value in settings.items()}}


def name_in(symbol):
    """The type and the method, in the runtime's spelling."""
    before, _, after = symbol.partition("::")
    return f"{before.rpartition(' ')[2]}.{after.partition('(')[0]}"


@pytest.mark.parametrize("version", DOTNETS)
@pytest.mark.parametrize("debug, settings, tier", [
    (False, {}, "tier1-OSR"),
    (False, {"TieredCompilation": 0}, "fullopts"),
    (True, {}, "minopts"),
])
def test_bodies_equal_those_of_a_listener_in_the_process(commands, version, debug, settings, tier):
    heard = jitlens("record", "--", *commands.dotnet(version, debug), "listen",
                    env=environment(**settings)).stdout
    rows = methods()
    ours = {(int(row["address"], 16), row["size"], row["tier"], name_in(row["symbol"]))
            for row in rows}
    theirs = {(int(address), int(size), DOTNET_TIERS[int(flags) >> 7 & 7], name)
              for address, size, flags, name in (line.split(" ", 3) for line in heard.splitlines())}

    assert len(theirs) >= 4 and theirs <= ours
    assert tier in assert_hot_function_is_named(HOT)
    assert named(rows, "dynamicClass.Collected()")[0]["end_time"]
    assert len([row for row in rows if row["tier"] == "prejitted"]) > 100


def test_a_short_program_loses_no_methods(commands):
    rows = methods("--", *commands.dotnet("dotnet10"), 0)

    assert named(rows, "Hot.Main(string[])")[0]["start_time"]
    assert named(rows, "Hot.Work(long)")[0]["tier"] == "tier0"


def test_samples_in_stubs_and_precompiled_code_are_named(commands):
    jitlens("record", "--", *commands.dotnet("dotnet10"), "library",
            env=environment(TieredCompilation=0))
    report = jitlens_json("report", "--sort", "function,tier")
    rows = report["events"][0]["rows"]
    total = sum(row["samples"] for row in rows)

    # The share depends on how well the processor predicts the indirect calls.
    assert sum(row["samples"] for row in rows if row["tier"] == "prejitted") > 0.02 * total
    assert named(rows, "[.NET stubs]")[0]["tier"] == "stub"
    assert sum(row["samples"] for row in methods() if row["origin"] == "anonymous") < 0.02 * total
    hottest = next(row for row in rows if row["tier"] == "prejitted")
    assert jitlens_json("annotate", "-s", hottest["function"])["functions"][0]["instructions"]


@pytest.mark.parametrize("version", DOTNETS)
def test_a_running_process_is_read_and_left_as_it_was(commands, version, here):
    def descriptors():
        return len(os.listdir(f"/proc/{process.pid}/fd"))

    with idling(*commands.dotnet(version), "idle", env={**os.environ, "TMPDIR": here}) as process:
        before = descriptors()
        rows = methods("-p", process.pid)
        assert {"tier0", "tier1-OSR"} <= {row["tier"] for row in named(rows, HOT)}
        assert named(rows, "System.Console.OpenStandardInput()")[0]["tier"] == "prejitted"

        body = jitlens_json("disasm", "-p", process.pid, "-s", HOT)["functions"][0]
        assert sum(len(line["bytes"]) for line in body["instructions"]) == 2 * body["size"]

        with running(JITLENS, "record", "-p", process.pid, stderr=subprocess.DEVNULL) as recorder:
            wait_until(lambda: descriptors() > before, "the event session")
            work_again(process)
            recorder.send_signal(signal.SIGINT)
            assert recorder.wait(60) == 0
        wait_until(lambda: descriptors() == before, "the end of the session")
        assert not Path(f"/tmp/perf-{process.pid}.map").exists()
    assert_hot_function_is_named(HOT)


def test_a_socket_that_never_answers_does_not_hold_up_the_recording(commands):
    with idling(*commands.dotnet("dotnet10"), "idle") as process:
        process.send_signal(signal.SIGSTOP)
        start = time.monotonic()
        done = jitlens("record", "-p", process.pid, "--", "sleep", "0.1")
        assert time.monotonic() - start < 30
        process.send_signal(signal.SIGCONT)

        assert done.stderr.count("socket does not answer") == 1
        assert named(methods("-p", process.pid), HOT)
    jitlens("report")


def test_without_events_the_perf_map_is_used_wherever_it_is(commands, here):
    (here / "maps").mkdir()
    settings = environment(EnableDiagnostics_IPC=0, PerfMapEnabled=3,
                           PerfMapJitDumpPath=here / "maps")
    with idling(*commands.dotnet("dotnet10"), "idle", env=settings) as process:
        done = jitlens("methods", "-p", process.pid, "-s", HOT)

    assert "no method events" in done.stderr
    assert "tier1-OSR" in done.stdout
    assert named(methods("-i", here / "maps" / f"perf-{process.pid}.map"), HOT)


def test_the_users_own_trace_is_kept_and_can_be_listed(commands):
    settings = environment(EnableEventPipe=1, EventPipeOutputPath="own.nettrace",
                           EventPipeConfig="Microsoft-Windows-DotNETRuntime:0x10:5")
    jitlens("record", "--", *commands.dotnet("dotnet8"), 700, env=settings)

    def bodies(rows):
        return {(row["address"], row["size"], row["tier"]) for row in named(rows, HOT)}

    assert_hot_function_is_named(HOT)
    assert bodies(methods("-i", "own.nettrace")) == bodies(methods())

    run("truncate", "-s", "-2000", "own.nettrace")
    assert named(methods("-i", "own.nettrace"), HOT)


@pytest.mark.parametrize("version", DOTNETS)
@pytest.mark.parametrize("attached, settings", [(False, {}), (True, {}), (True, {"gcServer": 1})])
def test_threads_have_their_full_names(commands, version, attached, settings):
    names = record_pool(commands.dotnet(version, source=SOURCES / "Pool.cs"), attached,
                        env=environment(**settings))

    assert len(set(names.values())) == 3
    for tid, name in names.items():
        assert counts("comm", "--tid", tid).most_common(1)[0][0] == name


@pytest.mark.parametrize("version", DOTNETS)
def test_generated_methods_keep_their_functions_between_runs(commands, version):
    def generated(*arguments):
        rows = methods("--", *commands.dotnet(version, source=SOURCES / "Generated.cs"), *arguments)
        return {row["function"]: row["symbol"] for row in rows
                if row["function"].startswith(("dynamicClass.", "generatedProxy"))}

    first, second = generated(), generated("shifted")

    assert first.keys() <= second.keys()
    for start in "dynamicClass.lambda_method(", "dynamicClass.Regex_Scan(", "generatedProxy.Comp":
        [function] = [name for name in first if name.startswith(start)]
        assert first[function] != second[function]
