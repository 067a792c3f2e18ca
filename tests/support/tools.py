"""Finds the built jitlens and the outside tools that tests use."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("JITLENS_BUILD", ROOT / "build")).resolve()
JITLENS = BUILD / "src" / "jitlens"
FUZZERS = ROOT / "build-fuzz" / "tests" / "fuzz"
SANITIZED = BUILD.name.endswith("sanitize")
TOOLS = Path(os.environ.get("JITLENS_TOOLS", "/var/cache/jitlens-tools"))


def lacking(what):
    """Skips for a user, and fails in CI, where scripts/deps has installed everything."""
    if os.environ.get("CI"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def program(name):
    """The path of a program on the PATH."""
    return shutil.which(name) or lacking(name)


def conda_program(environment, name):
    """The path of a program in one of the environments that scripts/deps takes from conda-forge."""
    path = TOOLS / environment / "bin" / name
    return str(path) if path.exists() else lacking(f"{environment} from conda-forge")


def npm_file(path):
    """The path of a file in one of the packages that tests/tools/package.json lists."""
    found = TOOLS / "npm" / "node_modules" / path
    return found if found.exists() else lacking(f"{path} from npm")


def need_root():
    if os.geteuid() != 0:
        lacking("root")
