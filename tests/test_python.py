"""Python frames that an eBPF program takes at each sample."""

import collections
import json
import os
import re
import shutil

import pytest

from support.guest import ONE_CPU
from support.python_stacks import (KNOWN, LINES, POLLED, RELEASES, SOME, assert_right, chain,
                                   of_event, own_frames, python, while_working)
from support.recordings import CLOCK, annotated, as_nobody, counts, perf, remove_maps, share
from support.run import NOBODY, jitlens, jitlens_json, run
from support.runtimes import idling, record_more_work
from support.stacks import chain_of
from support.tools import JITLENS, ROOT, need_root

pytestmark = pytest.mark.paced

PLAIN = "<module> repeat plain inner spin"
CHAINS = {
    "plain": PLAIN,
    "generator": "<module> repeat generator numbers spin",
    "tasks": "<module> repeat tasks handler fetch spin",
    "callback": "<module> repeat callback compare spin",
    "kernel": "<module> repeat kernel",
    "method": "<module> repeat method __init__ 計算 spin",
    "fleeting": "<module> repeat fleeting odd_ spin",
    "threads": "repeat generator numbers spin",
    "forked": "<module> forked repeat plain inner spin",
}


@pytest.fixture(autouse=True)
def may_load_ebpf():
    need_root()


def record(*command, options=("-g", "-F", 999), **run_options):
    done = jitlens("record", *CLOCK, *options, "--", *command, **run_options)
    assert "read from outside" not in done.stderr
    return while_working(of_event(polled=False))


def with_chain(found, wanted):
    return [sample for sample in found if chain(sample) == wanted]


@pytest.mark.parametrize("release", RELEASES)
def test_python_frames_stand_among_the_native_and_kernel_ones(release):
    found = record(python(release), KNOWN, 100, *CHAINS)
    seen = collections.Counter(map(chain, found))

    assert_right(found)
    assert not [wanted for wanted in CHAINS.values() if seen[wanted] < 15], seen
    for sample in with_chain(found, CHAINS["callback"]):
        assert re.fullmatch(r"_start;.*;<module>;.*repeat;.*callback;.*ffi_call.*qsort.*;compare;"
                            r".*spin;.*", chain_of(sample))
    in_kernel = [sample for sample in with_chain(found, CHAINS["kernel"])
                 if "kernel" in sample["stack"][0]["dso"] and "readv" in chain_of(sample)]
    assert len(in_kernel) > 15
    hot_line = 1 + LINES.index("        total += i * i")
    lines = collections.Counter(own_frames(sample)[-1]["line"]
                                for sample in with_chain(found, PLAIN))
    assert lines[hot_line - 1] + lines[hot_line] > 0.9 * lines.total()


@pytest.mark.parametrize("release", RELEASES)
def test_no_stack_is_wrong_while_calls_come_and_go(release):
    """Many samples here fall just as a frame is being linked in or taken out."""
    found = record(python(release), KNOWN, 300, "tiny", "fleeting", options=["-g"])

    assert_right(found, 1500)
    assert {"left_leaf", "right_leaf", "even", "odd_"} <= {
        name for sample in found for name in chain(sample).split()}


def test_a_stack_deeper_than_the_copy_has_all_its_python_frames():
    found = with_chain(record(python("39"), KNOWN, 200, "deep"),
                       "<module> repeat deep" + " descend" * 401 + " spin")

    assert len(found) > 100 and {sample["stack_cut"] for sample in found} == {"native"}
    assert not jitlens_json("report", "--no-native")["cut_stacks"]["native"]


def test_flat_tables_give_the_time_to_python_functions_and_lines():
    record(python("313"), KNOWN, 400, "kernel", "plain")
    kernel, spin = f"kernel:{KNOWN}", f"spin:{KNOWN}"
    line = 1 + [text.strip() for text in LINES].index("os.readv(zeros, room)")

    assert share(counts("function"), spin) > 5 > share(counts("function"), kernel)
    for function in kernel, spin:
        assert share(counts("function", "--no-native"), function) == pytest.approx(45, abs=15)
    assert share(counts("srcline", "--no-native"), f"known.py:{line}") > 30
    assert f"py::{kernel}" in jitlens("script", "-G", "--no-native").stdout
    jitlens("export", "--no-native", "-o", "a.folded")
    assert f";py::<module>:{KNOWN};py::repeat:{KNOWN};py::{kernel} " in open("a.folded").read()
    assert annotated("_PyEval_EvalFrameDefault")[0]["samples"] > 20
    assert "_PyEval_EvalFrameDefault" in perf("report", "--stdio", "--no-children").stdout


@pytest.mark.parametrize("options", [["-g"], ["-g", "-k", "realtime"], ["--call-graph", "fp"]])
def test_a_running_process(options):
    with idling(python("312"), KNOWN, 200, "idle", "plain", "threads", "idle") as process:
        record_more_work(process, "-F", 999, *options)
    found = while_working(of_event(polled=False))

    assert_right(found)
    assert len(with_chain(found, PLAIN)) > 100 and len({sample["tid"] for sample in found}) == 3


def test_a_virtual_environment_under_a_script():
    run(python("debian"), "-m", "venv", "--copies", "--without-pip", "venv")
    found = record("sh", "-c", f"venv/bin/python {KNOWN} 300 plain; true")

    assert_right(found)
    # Its events were changed for others meanwhile, and no time is counted twice or left out.
    assert len(found) == pytest.approx(300, abs=90)


def test_another_interpreter_in_the_same_thread():
    jitlens("record", *CLOCK, "-g", "-F", 999, "--", python("314"), "-c", """
from concurrent import interpreters
interpreters.create().exec("def inside():\\n for _ in range(20_000_000): pass\\ninside()")""")

    assert counts("function", "--no-native").most_common(1)[0][0].startswith("inside:")


def test_a_stripped_release_that_does_not_tell_which_call_runs_a_frame():
    home = os.path.dirname(os.path.dirname(python("39")))
    run("strip", "-o", "python3.9", python("39"))
    os.symlink(f"{home}/lib", "lib")
    found = record("./python3.9", KNOWN, 200, "plain", "tasks", env={
        **os.environ, "PYTHONHOME": home, "LD_LIBRARY_PATH": f"{home}/lib"})

    assert_right(found)
    assert sum(bool(sample["stack_cut"]) for sample in found) < 0.02 * len(found)


@pytest.mark.parametrize("recorder_too", [False, True])
def test_in_a_container(recorder_too):
    """The process has other ids than the recorder sees, and the recorder than the kernel."""
    contained = ["unshare", "--pid", "--mount", "--fork", "--mount-proc"]
    run(*contained * recorder_too, JITLENS, "record", *CLOCK, "-g", "-F", 999, "--",
        *contained, python("310"), KNOWN, 150, "plain", "threads")
    found = while_working(of_event(polled=False))

    assert_right(found)
    assert len({sample["tid"] for sample in found}) == 3


def test_two_capabilities_are_enough(here):
    *_, copy = as_nobody(here)
    capabilities = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
    done = run(*NOBODY, *capabilities, copy, "record", *CLOCK, "-g", "-F", 999, "--",
               python("debian"), shutil.copy(KNOWN, here), 200, "plain")

    assert "read from outside" not in done.stderr
    assert_right(while_working(of_event(polled=False)))


def test_its_own_trampolines_make_no_second_frames():
    found = record(python("313"), KNOWN, 200, "plain", env={**os.environ, "PYTHONPERFSUPPORT": "1"})
    remove_maps([found[0]["pid"]])

    assert len(with_chain(found, PLAIN)) > 0.9 * len(found) > 100


def test_top():
    text = jitlens("top", "--stdio", "-g", "--no-native", "--sort", "function", "-d", 30, "--",
                   python("314"), KNOWN, 500, "plain").stdout

    assert f"inner:{KNOWN}" in text and POLLED not in text


def test_without_call_graphs_it_says_how_to_see_the_functions():
    done = jitlens("record", "--", python("debian"), KNOWN, 200, "plain")

    assert "to see the functions that CPython runs, record with -g" in done.stderr


def test_debians_kernel_and_a_recording_of_everything(guest):
    """The emulator is slow, so the program starts before the recorder does."""
    guest.shell(f"""
        {ONE_CPU} {python("debian")} -S -c '
def inner():
    for _ in range(10000): pass
def outer():
    print(flush=True)
    while True: inner()
outer()' >started &
        until [ -s started ]; do sleep 0.1; done
        {ONE_CPU} $JITLENS record -a -g -F 100 sleep 4
    """)
    chains = [chain_of(sample) for sample in of_event(polled=False)]

    assert sum(";<module>:<string>;outer:<string>;inner:<string>;" in each for each in chains) > 20


def test_samples_in_a_probe_are_kept(guest, compiled):
    """The kernel would drop them from an event that has our eBPF program."""
    probed = compiled("probed.c", "-lbpf")
    guest.shell(f"""
        mount -t tracefs none /sys/kernel/tracing
        {ONE_CPU} $JITLENS record -g -F 500 {probed} {probed}
    """)

    assert share(counts("function"), "slow_probe") > 20


def test_the_table_of_releases_is_what_their_headers_give():
    for minor in range(9, 15):
        python(f"3{minor}")
    made = run(ROOT / "scripts" / "python-releases").stdout

    assert made == (ROOT / "src/runtime/cpython/releases.h").read_text()


@pytest.mark.parametrize("release", SOME)
def test_each_line_is_one_that_python_gives_the_function(release):
    """The standard library's tokenizer, parser and printer of code are the real program here."""
    jitlens("record", *CLOCK, "-g", "-F", 999, "--", python(release), KNOWN.with_name("library.py"))
    true_lines = json.load(open("lines.json"))
    seen = {(frame["file"], frame["function"].split(":")[0].split(".")[-1], frame["line"])
            for sample in of_event(polled=False) for frame in sample["stack"]
            if frame["tier"] and frame["line"] and "approximate" not in frame
            and frame["file"] in true_lines}

    assert len(seen) > 25
    assert not [(file, name, line) for file, name, line in seen
                if line not in true_lines[file].get(name, [])]
