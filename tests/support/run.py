"""Runs programs, and jitlens above all."""

import contextlib
import json
import subprocess
import time

import pytest

from support.tools import JITLENS, need_root

TIMEOUT = 120
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep"]


def check(done, status):
    """Fails on a sanitizer's report, and on another exit status unless `status` is None."""
    said = str(done.stderr)
    if "Sanitizer" in said or "runtime error:" in said or status not in (None, done.returncode):
        pytest.fail(f"status {done.returncode}: {said}")
    return done


def run(*command, status=0, **options):
    """Runs to the end and checks the exit status, unless `status` is None."""
    options = {"text": True, "errors": "surrogateescape", "timeout": TIMEOUT, **options}
    if not options["text"]:
        del options["errors"]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], capture_output=True, **options)
    return check(done, status)


def jitlens(*arguments, **options):
    return run(JITLENS, *arguments, **options)


def jitlens_json(command, *arguments, **options):
    return json.loads(jitlens(command, "--json", *arguments, **options).stdout)


@contextlib.contextmanager
def running(*command, **options):
    """A process in the background, which is killed at the end of the block."""
    options = {"stdin": subprocess.DEVNULL, "text": True, **options}
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, what, seconds=60):
    """Gives the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def traced(*command, **options):
    """Runs a command that uses tracepoints. perf mounts tracefs for good, so keep that private."""
    need_root()
    return run("unshare", "--mount", *command, **options)
