"""--source-maps, with the output of the TypeScript compiler and of a minifier."""

import base64
import json
import os
import platform
import re
import shutil
import urllib.parse
from pathlib import Path

import pytest

from support.page import exported_page
from support.recordings import CLOCK, counts, report_rows
from support.run import jitlens, run
from support.stacks import samples
from support.tools import PROGRAMS, conda_program, npm_file

pytestmark = [pytest.mark.paced,
              pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")]

PLAIN = PROGRAMS / "source_maps/plain.js"
TYPED = PROGRAMS / "source_maps/typed.ts"
MAPS = "--source-maps"
# node 18's symbols have no columns. Other tests use node 22.
RELEASES = ["node18", *(pytest.param(f"node{number}", marks=pytest.mark.slow)
                        for number in (20, 22, 24, 26))]


def line_of(comment, path):
    return 1 + [comment in line for line in path.read_text().splitlines()].index(True)


def tool(path, *arguments):
    run(conda_program("node22", "node"), npm_file(path), *arguments)


def record(release, *arguments, output="perf.data"):
    jitlens("record", *CLOCK, "-F", 999, "-g", "-o", output, "--", conda_program(release, "node"),
            *arguments)


def minify(source, output, *options):
    tool("terser/bin/terser", source, "--mangle", "--toplevel", *options, "-o", output,
         "--source-map", f"includeSources,url={Path(output).name}.map")


def places(*options):
    """The files and lines at which each function is seen, by its name and its start."""
    found = {}
    for sample in samples(*options):
        for frame in sample["stack"]:
            name = re.fullmatch(r"(.*) (/.*):(\d+):\d+", frame["function"] or "")
            if name:
                found.setdefault((name[1], name[2], int(name[3])), set()).add(
                    (frame["file"], frame["line"]))
    return found


def assert_functions_of(source, found):
    names = re.findall(r"// name: (.*)", source.read_text())
    starts = {(name, str(source), line_of(f"// name: {name}", source)) for name in names}
    assert starts <= set(found)


@pytest.mark.parametrize("release", RELEASES)
def test_a_minified_script(release):
    minify(PLAIN, "a.js")
    record(release, "a.js")
    found = places(MAPS)

    assert not re.search("spin|arrow|Counter", Path("a.js").read_text())
    assert_functions_of(PLAIN, found)
    assert (str(PLAIN), line_of("the call of arrow", PLAIN)) in \
        found["assigned", str(PLAIN), line_of("name: assigned", PLAIN)]
    assert counts("symbol", MAPS) == counts("symbol")
    assert "// the hot line" in jitlens("annotate", "--stdio", MAPS, "-s", "spin").stdout


@pytest.mark.slow
def test_a_function_that_the_minifier_has_left_nameless():
    minify(PLAIN, "a.js", "--compress")
    record("node22", "a.js")

    assert ("main", str(PLAIN), line_of("name: main", PLAIN)) in places(MAPS)


@pytest.fixture(scope="module")
def compiled_script(session_folder):
    """A module in a folder whose name has to be escaped, with a byte-order mark and CRLF."""
    folder = session_folder / "my app"
    (folder / "src").mkdir(parents=True)
    shutil.copy(TYPED, folder / "src/typed.mts")
    tool("typescript/bin/tsc", folder / "src/typed.mts", "--outDir", folder / "out", "--sourceMap",
         "--noCheck", "--noResolve", "--lib", "es5", "--target", "es2022", "--module", "nodenext",
         "--emitBOM", "--newLine", "crlf")
    record("node22", folder / "out/typed.mjs", output=folder / "perf.data")
    return folder


def test_typescript_in_each_view(compiled_script):
    data, source = compiled_script / "perf.data", compiled_script / "src/typed.mts"
    options = ["-i", data, MAPS]
    name = f"mix {source}:{line_of('name: mix', TYPED)}:"
    hot = line_of("the hot line", TYPED)

    assert_functions_of(source, places(*options))
    assert report_rows(*options, "--no-children", "--sort", "srcline")[0]["srcline"] == \
        f"typed.mts:{hot}"
    assert f"{source}:{hot}" in jitlens("annotate", "--stdio", *options).stdout
    assert "// the hot line" in exported_page(*options)
    for command in (["report", "--stdio"], ["script"], ["export", "--format", "folded"],
                    ["export", "--format", "svg"], ["export", "--format", "firefox"]):
        done = jitlens(*command, *options)
        assert name in done.stdout and "source map" not in done.stderr
    assert name in jitlens("diff", "--json", MAPS, data, data).stdout
    assert name not in jitlens("report", "--stdio", "-i", data).stdout


def test_top(compiled_script):
    done = jitlens("top", *CLOCK, "--stdio", "-d", 0.3, MAPS, "--", conda_program("node22", "node"),
                   compiled_script / "out/typed.mjs")
    assert f"mix {compiled_script}/src/typed.mts:" in done.stdout


@pytest.fixture(scope="module")
def minified(session_folder):
    folder = session_folder / "minified"
    folder.mkdir()
    minify(PLAIN, folder / "a.js")
    record("node22", folder / "a.js", output=folder / "perf.data")
    return folder


class Copy:
    """The script and its map under another root, as those of a container are."""

    def __init__(self, folder):
        self.options = ["-i", folder / "perf.data", "--symfs", "root", MAPS]
        self.folder = folder
        self.script = Path(f"root{folder}/a.js")
        self.code = (folder / "a.js").read_text().split("//#")[0]
        self.map = json.loads((folder / "a.js.map").read_text())
        self.script.parent.mkdir(parents=True)
        shutil.copy(folder / "a.js", self.script)

    def write_map(self, text=None):
        Path(f"{self.script}.map").write_text(text or json.dumps(self.map))

    def warning(self):
        done = jitlens("report", "--stdio", *self.options)
        assert "plain.js" not in done.stdout and "a.js:1:" in done.stdout
        return done.stderr


@pytest.fixture
def copy(minified):
    return Copy(minified)


def test_source_root_and_sections(copy):
    copy.map.update(sourceRoot="../lib", sources=["b.js"])
    empty = {"version": 3, "sources": [], "names": [], "mappings": ""}
    copy.write_map(")]}'\n" + json.dumps({"version": 3, "sections": [
        {"offset": {"line": 0, "column": 0}, "map": copy.map},
        {"offset": {"line": 1, "column": 0}, "map": empty}]}))

    assert ("spin", f"{copy.folder.parent}/lib/b.js", 4) in places(*copy.options)
    assert "// the hot line" in jitlens("annotate", "--stdio", *copy.options).stdout


@pytest.mark.parametrize("change, warning", [
    (lambda copy: copy.write_map(json.dumps(copy.map)[:300]), "it is cut short"),
    (lambda copy: copy.write_map("<html>"), "it is not JSON"),
    (lambda copy: copy.write_map(json.dumps({**copy.map, "names": []})), "are malformed"),
    (lambda copy: copy.write_map(json.dumps({**copy.map, "mappings": "G," + copy.map["mappings"]})),
     "it is for another version of the script"),
    (lambda copy: (copy.write_map(), copy.script.write_text(copy.code + "more();\n")),
     "the script on disk is not the one that ran"),
    (lambda copy: copy.write_map(json.dumps(
        {**copy.map, "sourceRoot": "r" * 4000, "sources": ["a"] * 60000})), "more than 64 MB"),
])
def test_a_broken_or_stale_map_gives_a_warning_and_no_names(copy, change, warning):
    change(copy)
    assert re.search(f"the source map of .*a.js is not used: .*{warning}", copy.warning())


def test_the_ways_to_name_a_map(here):
    minify(PLAIN, "a.js")
    code, text = Path("a.js").read_text().split("//#")[0], Path("a.js.map").read_text()
    Path("the maps").mkdir()
    os.rename("a.js.map", "the maps/a.json")
    urls = {"relative": "the%20maps/a.json?v=1", "file": (here / "the maps/a.json").as_uri(),
            "base64": "data:application/json;charset=utf-8;base64," +
                      base64.b64encode(text.encode()).decode(),
            "escaped": "data:application/json," + urllib.parse.quote(text),
            "remote": "https://maps.invalid/a.js.map", "missing": "gone.map",
            "beside": None, "newer": None}
    for name, url in urls.items():
        Path(f"{name}.js").write_text(code.replace("(600)", "(150)") +
                                      (f"//# sourceMappingURL={url}\n" if url else ""))
    Path("beside.js.map").write_text(text)
    record("node22", "-e", "".join(f"require('./{name}.js');" for name in urls) +
           "setTimeout(() => {}, 500)")
    Path("newer.js.map").write_text(text)
    os.utime("newer.js.map", (Path("perf.data").stat().st_mtime + 10,) * 2)
    mapped = {}
    for sample in samples(MAPS):
        for frame in sample["stack"]:
            if script := re.search(rf"{here}/(\w+)\.js:", frame["symbol"] or ""):
                mapped[script[1]] = mapped.get(script[1]) or frame["file"] == str(PLAIN)
    warnings = jitlens("report", "--stdio", MAPS).stderr

    assert mapped == {name: name not in ("remote", "missing", "newer") for name in urls}
    assert "nothing is fetched" in warnings and f"cannot read {here}/gone.map" in warnings
    assert "newer than the recording" in warnings


def test_the_text_in_a_private_map_is_not_shown_to_root(copy):
    copy.map["sources"] = ["gone.js"]
    copy.write_map()
    os.chmod(f"{copy.script}.map", 0o600)
    text = jitlens("annotate", "--stdio", *copy.options).stdout

    assert "gone.js:5" in text
    assert ("// the hot line" in text) == (os.geteuid() != 0)
