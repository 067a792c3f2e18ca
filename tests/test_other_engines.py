"""Deno, Bun and Chromium cannot be read from outside. The setting that jitlens prints works."""

import os
import re
from pathlib import Path

import pytest

from support.browser import FLAGS
from support.recordings import CLOCK, counts, remove_maps, report_rows
from support.run import jitlens
from support.tools import conda_program, program

SCRIPT = """
    function hot(n) { let sum = 0; while (n--) sum = (sum * 31 + n) | 0; return sum; }
    for (let i = 0; i < 3000; i++) globalThis.kept = hot(1e5);"""


def record(*command, **variables):
    """Gives what jitlens said, and the hottest function in generated code."""
    Path("hot.js").write_text(SCRIPT)
    done = jitlens("record", *CLOCK, "--", *command, env={
        **os.environ, "HOME": os.getcwd(), "DENO_NO_UPDATE_CHECK": "1", "DO_NOT_TRACK": "1",
        **variables})
    pids = counts("tgid")
    remove_maps(pids)
    for dump in (dump for pid in pids for dump in Path("/tmp").glob(f"jit-*-{pid}-*")):
        dump.unlink()
    return done.stderr, next(row for row in report_rows("--sort", "dso,function,tier")
                             if (row["dso"] or "").startswith("[JIT]"))


@pytest.mark.parametrize("name", ["Deno", "Bun"])
@pytest.mark.matrix
def test_a_variable(name):
    command = [conda_program(name.lower(), name.lower()), "run", "./hot.js"]
    said, unnamed = record(*command)
    variable, value = re.search(rf"{name} .* does not name its code:\s+start it with (\w+)=(\S+)",
                                said).groups()
    said, named = record(*command, **{variable: value})

    assert not unnamed["tier"] and "does not name" not in said
    assert named["tier"] and "hot" in named["function"]


@pytest.mark.slow
def test_chromium():
    Path("page.html").write_text("<script src=hot.js></script>")
    command = [program("chromium"), *(flag for flag in FLAGS if "debugging" not in flag),
               "--no-sandbox", "--user-data-dir=profile", "--dump-dom",
               Path("page.html").resolve().as_uri()]
    said, unnamed = record(*command)
    said, named = record(*command, re.search(r"start it with (--js-flags=\S+)", said)[1])

    assert not unnamed["tier"] and "does not name" not in said
    assert named["tier"] and "hot.js" in named["function"]
