"""diff, on a JIT whose shares are known."""

import shutil

import pytest

from support.recordings import HOSTILE_NAMES, record_jit, report_rows
from support.run import jitlens, jitlens_json

GROWN, SHRUNK = "parse /new/app.js:12:15", "render /new/app.js:40:16"


@pytest.fixture(scope="module")
def recordings(tinyjit, session_folder):
    """The second has other tiers, addresses, folders and lines, and parse() takes longer."""
    runs = {
        "old.data": ["run:JS:*parse /old/app.js:10:15:300", "run:JS:*render /old/app.js:30:16:600",
                     "run:steady:450", "run:gone:150"],
        "new.data": ["memfd", "run:steady:450", f"run:JS:^{GROWN}:450", f"run:JS:*{GROWN}:300",
                     f"run:JS:*{SHRUNK}:300"],
    }
    for name, steps in runs.items():
        record_jit(tinyjit, *steps, options=["-g", "-F", 999, "-o", session_folder / name])
    return [session_folder / name for name in runs]


def functions(*options):
    return {row["function"]: row for row in jitlens_json("diff", *options)["functions"]}


def test_functions_are_compared_whatever_their_tiers_and_places(recordings):
    found = functions(*recordings)
    assert list(found)[:3] == [GROWN, SHRUNK, "gone"]
    assert found[GROWN]["old_function"] == "parse /old/app.js:10:15"
    for name, points in (GROWN, 30), (SHRUNK, -20), ("gone", -10), ("steady", 0):
        assert found[name]["change"] == pytest.approx(points, abs=5)
        assert found[name]["noise"] == (points == 0)
    for side, path in zip(("old", "new"), recordings):
        reported = {row["function"]: row for row in report_rows("-i", path, "--sort", "function")}
        for row in found[GROWN], found["steady"]:
            wanted = reported[row["old_function" if side == "old" else "function"]]
            assert row[f"{side}_samples"] == wanted["samples"]
            assert row[f"{side}_percent"] == wanted["percent"]


def test_namesakes_are_not_guessed(tinyjit):
    record_jit(tinyjit, "run:JS:*f a.js:1:1:20", "run:JS:*f a.js:5:1:20")
    record_jit(tinyjit, "run:JS:*f a.js:7:1:20")
    found = functions()
    assert found["f a.js:7:1"]["old_samples"] == found["f a.js:1:1"]["new_samples"] == 0


def test_the_table_marks_noise(recordings):
    shutil.copy(recordings[0], "perf.data.old")
    shutil.copy(recordings[1], "perf.data")
    text = jitlens("diff", "--percent-limit", 5).stdout
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    grown = functions()[GROWN]
    assert rows[0] == [f"{grown['old_percent']:.2f}%", f"{grown['new_percent']:.2f}%",
                       f"+{grown['change']:.2f}", "[generated]", *GROWN.split()]
    assert rows[2][1] == "-" and rows[3][3:] == ["~", "[generated]", "steady"] and len(rows) == 4


def test_fail_above(recordings):
    assert f"{GROWN} grew" in jitlens("diff", *recordings, "--fail-above", 15, status=1).stderr
    assert jitlens_json("diff", *recordings, "--fail-above", "15%", status=1)["failed"]
    assert not jitlens_json("diff", *recordings, "--fail-above", 45)["failed"]
    jitlens("diff", *recordings, "-S", f"steady,{SHRUNK}", "--fail-above", 0)
    jitlens("diff", *reversed(recordings), "-S", "gone", "--fail-above", 1, status=1)


def test_children(recordings):
    top = report_rows("-i", recordings[1], "--children", "--sort", "function")[0]
    row = functions("--children", *recordings)[top["function"]]
    assert row["new_samples"] == top["children_samples"] > top["samples"]


def test_mistakes_are_named(recordings):
    assert "perf.data.old" in jitlens("diff", status=1).stderr
    assert "two recordings" in jitlens("diff", *recordings, "third", status=2).stderr
    assert "is a recording" in jitlens("diff", *recordings, "--html", recordings[1],
                                       status=2).stderr
    with open(recordings[1], "rb") as new:
        assert "is a recording" in jitlens("diff", recordings[0], "-", "--html", recordings[1],
                                           stdin=new, status=2).stderr
    assert "takes a file" in jitlens("diff", *recordings, "--html", "-", status=2).stderr


def test_the_page_colours_the_changes(recordings, browser):
    grown = functions(*recordings, "--html", "diff.html")[GROWN]
    browser.open("diff.html")
    assert browser.each("tbody tr:first-child td")[:4] == [
        f"{grown['old_percent']:.2f}%", f"{grown['new_percent']:.2f}%", f"+{grown['change']:.2f}",
        GROWN]
    colours = dict(browser.each(".box", "[e.textContent.split(' ')[0], e.style.background]"))
    assert "grown" in colours["parse"] and "shrunk" in colours["render"]
    assert "same" in colours["steady"] and "gone" not in colours
    browser.press("b")
    assert "gone" in browser.each(".box")


def test_names_stay_text(hostile, browser):
    text = jitlens("diff", hostile, hostile, "--html", "diff.html").stdout
    browser.open("diff.html")
    for name in HOSTILE_NAMES.values():
        assert f"  {name}\n" in text
        assert name in browser.each("td.name")
    assert all(row["noise"] for row in functions(hostile, hostile).values())
