"""The files that commands write: none replaces a recording, and a failure loses nothing."""

import os
import resource
import shutil
import signal
import stat
from pathlib import Path

import pytest

from support.perfdata import Recording
from support.recordings import CLOCK, as_nobody
from support.run import jitlens, run
from support.terminal import browsing
from support.tools import JITLENS

WRITERS = {
    "export": ["export", "--format", "html", "-o"],
    "diff": ["diff", "perf.data", "perf.data", "--html"],
    "stat": ["stat", "-e", "cs", "--timeout", 10, "-p", os.getpid(), "-o"],
    "stat --append": ["stat", "-e", "cs", "--timeout", 10, "-p", os.getpid(), "--append", "-o"],
}
EXPORTERS = ["export", "diff"]


@pytest.fixture(autouse=True)
def recording(tiered, here):
    shutil.copy(tiered, here / "perf.data")
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.mark.parametrize("writer", WRITERS)
def test_no_recording_is_written_over(writer, tiered):
    forms = {"file": tiered.read_bytes(), "pipe": Recording().pipe(),
             "big-endian": Recording(order=">").file()}
    for name, content in forms.items():
        Path(name).write_bytes(content)
        os.symlink(name, f"{name}.link")
        for path in name, f"{name}.link":
            assert f"{path} is a recording" in jitlens(*WRITERS[writer], path, status=2).stderr
            assert Path(path).read_bytes() == content


def test_a_file_that_cannot_be_checked_is_kept(here, tiered):
    command = as_nobody(here)
    shutil.copy(tiered, "roots.data")
    os.chmod("perf.data", 0o644)
    assert "cannot check" in run(*command, *WRITERS["export"], "roots.data", status=1).stderr
    assert Path("roots.data").read_bytes() == tiered.read_bytes()


def test_top_saves_over_no_recording(native, tiered):
    with browsing("top", *CLOCK, "-d", 0.2, "--", native, 100000) as screen:
        screen.shows(r"\d%.* native ")
        screen.press("w", "perf.data", "Enter")
        screen.shows("Not saved: perf.data is a recording")
        screen.press("q")
        screen.ends()
    assert Path("perf.data").read_bytes() == tiered.read_bytes()


@pytest.mark.parametrize("writer", EXPORTERS)
@pytest.mark.parametrize("handler, status", [(signal.SIG_IGN, 1),
                                             (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_a_failed_or_killed_export_leaves_the_earlier_file(writer, handler, status):
    def limit():
        signal.signal(signal.SIGXFSZ, handler)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    Path("a.html").write_text("earlier")
    done = jitlens(*WRITERS[writer], "a.html", preexec_fn=limit, status=status)
    assert status < 0 or "cannot write a.html: File too large" in done.stderr
    assert Path("a.html").read_text() == "earlier"
    assert sorted(os.listdir()) == ["a.html", "perf.data"]


@pytest.mark.parametrize("writer", EXPORTERS)
def test_an_export_gets_the_recordings_mode(writer):
    for mode in 0o644, 0o600, 0o640:
        os.chmod("perf.data", mode)
        jitlens(*WRITERS[writer], "a.html")
        assert mode_of("a.html") == mode


def test_a_pipe_or_one_private_recording_makes_a_private_export(tiered):
    os.chmod("perf.data", 0o644)
    jitlens("export", "-i", "-", "-o", "a.svg", input=tiered.read_bytes(), text=False)
    jitlens("diff", "perf.data", tiered, "--html", "a.html")
    assert mode_of("a.svg") == mode_of("a.html") == 0o600


def test_links_and_descriptors_are_written_through():
    os.symlink("target.svg", "link.svg")
    for _ in "the target is missing", "the target is there":
        jitlens("export", "-o", "link.svg")
        assert Path("link.svg").is_symlink() and Path("target.svg").read_text().count("<svg") == 1
    run("sh", "-c", '(echo before; "$0" export --format folded -o /dev/stdout) >log', JITLENS)
    assert Path("log").read_text().startswith("before\ntinyjit;")
