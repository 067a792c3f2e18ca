"""Every option does what it says, or is refused with the reason."""

import os
import subprocess

import pytest

from support.recordings import CLOCK, counts, perf_record
from support.run import jitlens, running
from support.terminal import browsing
from support.tools import JITLENS


@pytest.mark.parametrize("command, reason", [
    ("record --no-timestamp", "a sample's time tells"),
    ("record --no-sample-cpu", "--no-sample-cpu is not supported: "),
    ("record --buildid-cache", "the recording itself holds"),
    ("record -a -p SELF", "cannot go with -p or -t"),
    ("top -a -t SELF", "cannot go with -p or -t"),
    ("record -C 9999 --no-inherit", "whole CPUs"),
    ("record -F 99 -e cpu-clock/period=100000/", "would apply to no event"),
    ("record -D 18446744073709551615", "too long"),
    ("top --stdio -M intel", "prints no instructions"),
    ("top --tui", "needs a terminal"),
    ("report --tui", "needs a terminal"),
    ("report --json --header-only", "--json cannot go with"),
    ("report --json -t ,", "--json cannot go with"),
    ("report --json -g folded", "has no call graphs"),
    ("report --stdio --asm-raw", "for the browser"),
    ("report --no-force", "whoever owns it"),
    ("annotate --tui", "needs a terminal"),
    ("annotate -n --show-total-period", "one column"),
    ("annotate --prefix-strip 1", "needs --prefix"),
    ("disasm --no-stdio", "only prints text"),
    ("methods --history --sort size", "order of compilation"),
    ("export --merge-tiers -o a.html", "is for svg"),
    ("export -M intel -o a.svg", "are for html"),
    ("export --arguments -o a.folded", "does not hold the command"),
    ("stat --append true", "needs -o"),
    ("stat -o counts --log-fd 1 true", "cannot go with -o"),
    ("stat -i -C 9999 true", "cannot go with -a or -C"),
    ("stat -dddd true", "three times"),
    ("export --period -o a.html", "always holds periods"),
    ("ftrace -F vfs_read -- true", "only lists"),
    ("ftrace -F vfs_read -T vfs_write", "only lists"),
    ("list --json --raw-dump", "cannot go with --json"),
])
def test_what_would_be_ignored_is_refused(command, reason):
    words = command.replace("SELF", str(os.getpid())).split()
    workload = ["--", "touch", "ran"] if words[0] in ("record", "top") else []
    assert reason in jitlens(*words, *workload, status=2).stderr and not os.listdir()


def test_what_holds_anyway_is_accepted(native):
    jitlens("record", "-T", "--sample-cpu", "-N", "--", native, 20)
    assert jitlens("script", "-F", "cpu,time").stdout.startswith("[")
    for options in ["--children"], ["--no-children"], ["-g", "none"], ["--json", "-g", "none"]:
        jitlens("report", *options)
    for option in "-g", "-G":
        assert "the recording has none" in jitlens("report", option, status=1).stderr


def test_no_tui_prints_text_on_a_terminal(native):
    jitlens("record", "--", native, 20)
    with browsing("report", "--no-tui", "--percent-limit", 20) as screen:
        screen.ends()
        screen.shows("^# Overhead")


@pytest.mark.parametrize("options, followed", [([], False), (["--inherit"], True)])
def test_inherit_follows_what_a_thread_starts(native, options, followed):
    with running("sh", "-c", f"read -r _; {native} 50; true", stdin=subprocess.PIPE) as target, \
            running(JITLENS, "record", *CLOCK, *options, "-t", target.pid, "--", "sh", "-c",
                    "echo attached; exec sleep 600", stdout=subprocess.PIPE) as recorder:
        assert recorder.stdout.readline() == "attached\n"
        target.stdin.close()
        assert recorder.wait(60) == 0
    assert ("native" in counts("comm")) == followed


def test_a_choice_of_cpus_needs_samples_that_have_one(native):
    perf_record(*CLOCK, "--", native, 20)
    assert "without their CPU" in jitlens("script", "--cpu", 0, status=1).stderr


def test_a_given_map_that_no_process_needed_is_pointed_out():
    assert "--perf-map was not used" in jitlens("record", "--perf-map", "absent", "true").stderr
