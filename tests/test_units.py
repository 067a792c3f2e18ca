"""Runs the cmocka programs that are built from tests/unit."""

import pytest

from support.run import run
from support.tools import BUILD, ROOT


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("tests/unit/test_*.c")))
def test_unit(name):
    done = run(BUILD / "tests" / name, status=None)
    assert done.returncode == 0 and "PASSED" in done.stderr, done.stdout + done.stderr
