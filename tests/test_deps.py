"""scripts/deps, with stand-ins for apt and dpkg, so that no package changes."""

import os
from pathlib import Path

from support.run import run
from support.tools import ROOT


def install_with(apt_status, status):
    scripts = {
        "id": "echo 0",
        "dpkg-query": 'case "$*" in *libdeflate-dev) exit 1 ;; *) printf installed ;; esac',
        "apt-get": 'echo "$*" >>calls; echo "Unpacking for $1"; echo "debconf warns" >&2; '
                   f'[ "$1" = update ] || exit {apt_status}',
    }
    os.mkdir("bin")
    for name, script in scripts.items():
        Path("bin", name).write_text(f"#!/bin/sh\n{script}\n")
        Path("bin", name).chmod(0o755)
    return run(ROOT / "scripts/deps", "build", status=status,
               env={**os.environ, "PATH": f"{os.getcwd()}/bin:{os.environ['PATH']}"})


def test_an_installation_says_only_what_it_installs():
    done = install_with(apt_status=0, status=0)
    assert done.stdout + done.stderr == "Installing libdeflate-dev\n"
    assert Path("calls").read_text().endswith("--no-install-recommends libdeflate-dev\n")


def test_a_failed_installation_shows_all_that_apt_said():
    done = install_with(apt_status=100, status=100)
    assert done.stderr == "Installing libdeflate-dev\nUnpacking for install\ndebconf warns\n"
