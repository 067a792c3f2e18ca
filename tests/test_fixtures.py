"""
Recordings of released formats, which every later version must open whole. Neither a recording nor
what it must show may be changed; a new format gets a new pair.
"""

import json

import pytest

from support.run import jitlens
from support.tools import ROOT

FIXTURES = sorted((ROOT / "tests" / "fixtures").glob("*.data"))


def holds(found, expected):
    """Objects may gain keys."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], expected[key]) for key in expected)
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_it_opens_whole(path):
    for line in path.with_suffix(".jsonl").read_text().splitlines():
        command, expected = json.loads(line)
        symfs = [] if command.startswith("methods") else ["--symfs", "nowhere"]
        done = jitlens(*command.split(), *symfs, "-i", path)
        found = json.loads(done.stdout) if "--json" in command else done.stdout.splitlines()
        assert done.stderr == "" and holds(found, expected), command
