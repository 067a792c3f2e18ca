"""An ordinary user may not load eBPF, so Python's stacks are read from outside."""

import collections
import json
import shutil

import pytest

from support.python_stacks import KNOWN, POLLED, SOME, assert_right, chain, of_event, python
from support.recordings import CLOCK, as_nobody, perf, remove_maps
from support.run import NOBODY, jitlens, jitlens_json, run
from support.runtimes import idling
from support.terminal import browsing

pytestmark = pytest.mark.paced


def record(here, release, *arguments):
    return run(*as_nobody(here), "record", *CLOCK, "-g", "--", python(release),
               shutil.copy(KNOWN, here), *arguments)


def milliseconds(found):
    spent = collections.Counter()
    for sample in found:
        spent[chain(sample)] += sample["period"] / 1e6
    return spent


@pytest.mark.parametrize("release", SOME)
def test_stacks_are_right_and_stand_for_their_threads_time(here, release):
    record(here, release, 300, "callback", "tiny", "threads", "forked")
    found = [sample for sample in of_event(polled=True) if "repeat" in chain(sample)]
    by_thread = collections.Counter()
    for sample in found:
        by_thread[sample["tid"]] += sample["period"] / 1e6

    assert_right(found, 20)
    assert sorted(by_thread.values()) == pytest.approx([300, 300, 300, 600], rel=0.5)
    assert {"<module> repeat callback compare spin", "repeat generator numbers spin",
            "<module> forked repeat plain inner spin"} <= set(map(chain, found))
    assert not [sample for sample in of_event(polled=False)
                if any(frame["tier"] for frame in sample["stack"])]


def test_time_does_not_go_to_where_a_thread_sleeps(here):
    record(here, "313", 600, "waiting")
    spent = milliseconds(of_event(polled=True))

    assert spent["<module> repeat waiting spin"] > 3 * spent["<module> repeat waiting"]
    assert spent["<module> repeat waiting spin"] == pytest.approx(600, abs=300)


def test_brief_threads_have_their_time(here):
    record(here, "313", 8, *["threads"] * 40)

    assert sum(milliseconds(of_event(polled=True)).values()) > 0.3 * 8 * 2 * 40


def test_diff_with_a_recording_that_has_native_frames(here):
    record(here, "313", 500, "plain")
    jitlens("record", *CLOCK, "-g", "--", python("313"), KNOWN, 100, "plain")

    assert "compare them with --no-native" in jitlens("diff", status=2).stderr
    assert "spin:" in jitlens("diff", "--no-native", "--all").stdout


def test_the_commands_show_them_by_default_and_say_what_they_lack(here):
    done = record(here, "debian", 600, "plain")
    text = jitlens("report", "--stdio").stdout
    spin = f"spin:{here / KNOWN.name}"

    assert f"as the event {POLLED}" in done.stderr and "CAP_BPF and CAP_PERFMON" in done.stderr
    assert text.index(POLLED) < text.index("no native or kernel frames") < text.index("cpu-clock")
    assert [event["name"] for event in jitlens_json("report")["events"]] == ["cpu-clock:u", POLLED]
    jitlens("export", "-o", "a.folded")
    assert f";py::{spin} " in open("a.folded").read()
    assert spin in json.dumps(jitlens_json("diff", "perf.data", "perf.data"))
    assert "_PyEval_EvalFrameDefault" in jitlens("annotate", "--stdio").stdout
    assert "_PyEval_EvalFrameDefault" in perf("report", "-f", "--stdio").stdout
    with browsing("report") as screen:
        screen.shows(POLLED)
        screen.press("Tab")
        screen.shows("cpu-clock")


def test_a_little_python_does_not_hide_the_rest(here, compiled):
    run(*as_nobody(here), "record", *CLOCK, "-g", "-F", 999, "--", "sh", "-c",
        f"{python('debian')} {shutil.copy(KNOWN, here)} 100 plain;"
        f"{compiled('stacks/chain.c')} plain 900")
    text = jitlens("report", "--stdio").stdout

    assert text.index("cpu-clock") < text.index(POLLED)


def test_a_process_with_trampolines_keeps_its_one_profile(here):
    run(*as_nobody(here), "record", *CLOCK, "-g", "--", python("313"), "-X", "perf",
        shutil.copy(KNOWN, here), 300, "plain")
    found = of_event(polled=False)
    remove_maps([found[0]["pid"]])

    assert any("py::inner" in str(sample) for sample in found)
    assert sum(milliseconds(of_event(polled=True)).values()) < 100


def test_top_of_a_running_process(here):
    command = as_nobody(here)
    with idling(*NOBODY, python("312"), shutil.copy(KNOWN, here), 2000, "idle", "plain") as process:
        print(file=process.stdin, flush=True)
        text = run(*command, "top", "--stdio", "-g", "-d", 30, "-p", process.pid).stdout

    assert text.index(POLLED) < text.index("py::inner:") < text.index("_PyEval_EvalFrameDefault")
