"""The exported page, used in Chromium with the mouse and the keyboard."""

import base64
import gzip
import random
import re
import struct
from pathlib import Path

import pytest

from support.made_up import write_recording
from support.perfdata import USER, Event, Recording
from support.recordings import CLOCK, HOSTILE_NAMES, WORK, annotated, counts, report_rows
from support.run import jitlens
from support.tools import PROGRAMS, program

SHORT_WORK = "work app.js:1:14"


@pytest.fixture(scope="module")
def tiered_page(tiered):
    path = tiered.with_suffix(".html")
    jitlens("export", "-i", tiered, "-o", path)
    return path


@pytest.fixture
def page(browser, tiered_page):
    browser.open(tiered_page)
    return browser


def table(page):
    """Samples by function, in the order of the rows."""
    return dict(page.each("tbody tr", "[e.cells[4].title, Number(e.cells[2].textContent)]"))


def samples_shown(page):
    return int(page.each("#summary")[0].split()[0].replace(",", ""))


def instructions(page):
    """Each one's text and samples."""
    return page.each(".instruction", "[[...e.children].slice(3).map((c) => c.textContent).join(''),"
                     "Number(e.title.replace(/\\D/g, ''))]")


def width_of(page, text):
    return page.place(".box", text)[2] / page.place(".box.root")[2]


def unpacked(path):
    blocks = re.findall(r'type="application/gzip" id="\w+">([^<]*)', Path(path).read_text())
    return b"".join(gzip.decompress(base64.b64decode(block)) for block in blocks)


def test_the_table_has_reports_numbers_and_sorts(page, tiered):
    reported = counts("function", "-i", tiered)
    assert samples_shown(page) == sum(reported.values())
    assert list(table(page).items())[:2] == [(WORK, reported[WORK]), ("other", reported["other"])]
    for row in report_rows("-i", tiered, "--sort", "tier", "-S", WORK):
        assert f"{row['tier']} {row['percent']:.2f}%" in page.each("#legend > span")
    page.click("th button", "Function")
    assert list(table(page)) == sorted(table(page))
    page.click("th button", "Function")
    assert list(table(page)) == sorted(table(page), reverse=True)


def test_a_frame_leads_to_annotates_instructions_and_lines(page, tiered):
    page.click(".box", "other")
    assert width_of(page, "other") == pytest.approx(1)
    function, = annotated("other", "-i", tiered)
    start = int(function["address"], 16)
    assert instructions(page) == [
        [re.sub(r"(0x\w+) <other.*", lambda to: f"↑ {int(to[1], 16) - start:x}", each["text"]),
         each["samples"]] for each in function["instructions"]]
    assert page.each(".source .place") == ["tiny.src:10", "tiny.src:11"]
    page.click("#lines")
    assert sum(map(float, page.each(".source .share", "e.textContent || 0"))) == pytest.approx(
        100, abs=0.02)
    page.click("tbody tr", SHORT_WORK)
    assert page.each("#function") == [WORK]


def test_compilations_stand_side_by_side(page, tiered):
    tiers = counts("tier", "-i", tiered)
    assert len(page.each(".column")) == 1
    page.click("#beside")
    assert [heading.split(" samples")[0] for heading in page.each(".column .heading")] == [
        f"{tier} {tiers[tier]:,}" for tier in ("baseline", "turbofan")]


def test_the_flame_graph_merges_inverts_and_searches(page, tiered):
    def colours():
        return page.each(".box.chosen:not(:empty)", "e.style.background")

    assert len(set(colours())) == 2
    page.click("#merge")
    assert ["gradient" in colour for colour in colours()] == [True]
    page.click("#invert")
    row, = report_rows("-i", tiered, "--sort", "function", "-S", WORK, "--children")
    assert 100 * width_of(page, SHORT_WORK) == pytest.approx(row["percent"], abs=0.3)
    assert page.each(".box.root", "e.offsetHeight + 1")[0] in page.each(".chosen", "e.offsetTop")
    page.press("/", *"app.js")
    assert list(table(page)) == [WORK]
    assert page.each("#found") == [f"in {row['children_percent']:.2f}%"]


def test_a_span_limits_every_view(page, tiered):
    script = jitlens("script", "-i", tiered, "-G", "--ns", "-F", "time,ip,sym").stdout.splitlines()
    times = [float(line.split(":")[0]) for line in script]
    warm = next(time for time, line in zip(times, script) if "JS:*" in line)
    part = 0.9 * (warm - times[0]) / (times[-1] - times[0])
    page.drag("#timeline", 0.001, part)
    places = [(time - times[0]) / (times[-1] - times[0]) for time in times]
    low, high = (sum(0.001 - slack <= place <= part + slack for place in places)
                 for slack in (-0.002, 0.002))
    assert low <= samples_shown(page) <= high
    assert "other" not in table(page) and "other" not in page.each(".box")
    assert page.each(".heading")[0].startswith("baseline")
    assert sum(samples for _, samples in instructions(page)) == table(page)[WORK]
    page.press("Escape")
    assert samples_shown(page) == len(times)


def test_the_timeline_shows_tiers_and_marks_compilations(page):
    def colours_along(height):
        return page.evaluate(f"""{{
            const canvas = document.querySelector('canvas');
            const row = canvas.getContext('2d').getImageData(0, canvas.height - {height}, 9999, 1);
            [...new Uint32Array(row.data.buffer)].map((_, i) =>
                `rgb(${{row.data.slice(4 * i, 4 * i + 3).join(', ')}})`);
        }}""")

    legend = dict(page.each("#legend > span",
                            "[e.textContent.split(' ')[0], e.firstChild.style.background]"))
    for row in colours_along(16), colours_along(4):
        assert row.index(legend["baseline"]) < row.index(legend["turbofan"])


def test_processes_are_picked(page, tiered):
    child = report_rows("-i", tiered, "--sort", "tgid")[1]
    page.click("#pick")
    page.click("#threads .process label", "process")
    assert samples_shown(page) == child["samples"]
    assert page.each("#function") == [WORK] and WORK not in table(page)


def test_a_search_finds_what_the_page_spells(browser):
    invoke = "v8::internal::(anonymous namespace)::Invoke(v8::Isolate*)"
    write_recording("perf.data", [("main;JS:*run /app/a.js:1:1", 1)] * 50 + [("main;?", 1)] * 2
                    + [(f"main;{invoke}", 1)] * 8 + [(f"{invoke};known", 1)] * 40)
    jitlens("export", "-o", "a.html")
    browser.open("a.html")
    assert "internal::Invoke" in browser.each("td.name")
    for typed, total, own, rows in [
            ("[unknown]", 2, 2, 1), ("internal::Invoke", 48, 8, 1), ("Turbofan", 50, 50, 1),
            ("run a.js", 50, 50, 1), ("/app/", 50, 50, 1), ("[absent]", 0, 0, 0), ("m.in", 0, 0, 0),
            ("/^(main|known)$/", 100, 40, 2)]:
        browser.search(typed)
        assert browser.each("#found, #own") == [f"in {total:.2f}%",
                                                f"of all stacks; self {own:.2f}%"], typed
        assert len(table(browser)) == rows


def test_spans_threads_and_processes_have_reports_shares(browser):
    """Three phases lie far apart, so that a span's ends need not be exact."""
    phases = [[("main;load", 900, 100, 101)] * 30 + [("main;parse", 100, 100, 100)] * 70,
              [("main;parse", 300, 100, 100)] * 20 + [("main;parse;scan", 50, 100, 102)] * 50
              + [("serve;scan", 700, 200, 200)] * 30,
              [("serve", 10, 200, 200)] * 100]
    write_recording("perf.data", [(*sample, 10**9 * (number + 1) + 1000 * n)
                                  for number, phase in enumerate(phases)
                                  for n, sample in enumerate(phase)])
    jitlens("export", "-o", "a.html")
    browser.open("a.html")

    def check_functions(*options):
        rows = report_rows("--sort", "function", "--children", "--percentage", "relative", *options)
        assert dict(browser.each("tbody tr", "[e.cells[4].title, [0, 1, 2].map("
                                 "(i) => e.cells[i].textContent)]")) == {
            row["function"]: [f"{row['percent']:.2f}%", f"{row['children_percent']:.2f}%",
                              str(row["samples"])] for row in rows}

    def check_threads(*options):
        for selector, key, field, ids in [(".thread", "tid", "tid", [100, 101, 102, 200]),
                                          (".process", "tgid", "pid", [100, 200])]:
            wanted = {row[field]: row["percent"] for row in report_rows("--sort", key, *options)}
            shown = browser.each(f"#threads {selector}", "[Number(e.firstChild.textContent"
                                 ".split(' ').pop()), e.children[1].textContent]")
            assert dict(shown) == {each: f"{wanted.get(each, 0):.2f}%" for each in ids}

    check_functions()
    check_threads()
    browser.drag("#timeline", 0.25, 0.75)
    span = ["--time", "1.5,2.5"]
    check_functions(*span)
    check_threads(*span)
    browser.click("#pick")
    browser.click("#threads .process label", "process 200")
    check_functions(*span, "--pid", 100)
    browser.click("#threads .thread label", "100")
    check_functions(*span, "--tid", 102)
    check_threads(*span)


def test_a_cut_stack_is_explained(browser, compiled):
    jitlens("record", *CLOCK, "--call-graph", "dwarf,64", "--", compiled("stacks/chain.c"), "plain",
            50)
    jitlens("export", "-o", "a.html")
    browser.open("a.html")
    browser.click(".box", "[cut short")
    assert "callers, which these stacks have lost" in browser.each("#columns")[0]
    assert not browser.each(".heading")


def test_the_keyboard_reaches_everything(page):
    everything = samples_shown(page)
    page.press("3", "ArrowDown")
    assert page.each("#function") == ["other"]
    page.press("i", "2", "ArrowDown", "Enter")
    assert page.each("#function") == [WORK] and page.each(".heading")[0].startswith("turbofan")
    page.press("s")
    assert len(page.each(".column")) == 2
    page.press("1", "ArrowUp")
    assert samples_shown(page) < everything
    light = page.each("body", "getComputedStyle(e).backgroundColor")
    page.press("d")
    assert page.each("body", "getComputedStyle(e).backgroundColor") != light


def test_no_code_leaves_instructions_and_source_out(browser, compiled):
    jitlens("record", *CLOCK, "-g", "--", compiled("stacks/chain.c"), "plain", 100)
    jitlens("export", "--prefix", "/", "-o", "all.html")
    jitlens("export", "--prefix", "/", "--no-code", "-o", "bare.html")
    for secret in b"the hot line", b"imul":
        assert secret in unpacked("all.html") and secret not in unpacked("bare.html")
    browser.open("all.html")
    browser.click(".box.inlined", "inner")
    assert any("the hot line" in line for line in browser.each(".source"))
    browser.open("bare.html")
    assert table(browser)["leaf"] == counts("function")["leaf"]
    assert "--no-code" in browser.each(".listing")[0]


def test_names_stay_text(browser, hostile):
    jitlens("export", "-i", hostile, "-o", "a.html")
    browser.open("a.html")
    assert set(HOSTILE_NAMES.values()) <= set(table(browser))
    for row in range(len(HOSTILE_NAMES)):
        browser.click(f"tbody tr:nth-child({row + 1})")
        assert browser.each("#function")[0] in HOSTILE_NAMES.values() and instructions(browser)
    assert browser.each("#title")[0].startswith('<b>;"\\x0a\\xff') and not browser.each("img")


@pytest.mark.parametrize("runtime", ["node", "java", "dotnet"])
@pytest.mark.paced
@pytest.mark.matrix
def test_a_real_runtimes_hottest_function_is_shown(browser, commands, runtime):
    command = {
        "node": lambda: [program("node"), PROGRAMS / "stacks" / "chain.js"],
        "java": lambda: [*commands.java("jdk17"), "-XX:+PreserveFramePointer", "Hot"],
        "dotnet": lambda: commands.dotnet("dotnet8"),
    }[runtime]()
    jitlens("record", *CLOCK, "-F", 999, "-g", "--", *command, 400)
    jitlens("export", "-o", "a.html")
    browser.open("a.html")
    rows = report_rows("--sort", "function,tier")
    hottest = next(row["function"] for row in rows if row["tier"] and row["function"])
    assert samples_shown(browser) == sum(row["samples"] for row in rows)
    assert table(browser)[hottest] == counts("function")[hottest]
    browser.click(f"tbody tr:nth-child({list(table(browser)).index(hottest) + 1})")
    assert any(samples for _, samples in instructions(browser))
    browser.press("i")
    # This may be a tier that was sampled only as a caller.
    browser.click(".box.chosen:not(:empty)")
    assert instructions(browser)


def test_many_samples_with_uneven_periods_take_under_ten_bytes_each(browser):
    chance, start, count = random.Random(1), 0x10000000, 250_000
    Path("names.map").write_text("".join(f"{start + 64 * n:x} 40 f{n}\n" for n in range(3000)))
    recording = Recording(Event("ip tid time period callchain", type=0))
    chains = [[start + int(64 * 3000 * chance.random() ** 4) for _ in range(4)]
              for _ in range(8000)]
    records = [recording.sample(ip=chain[0], callchain=[USER, *chain]) for chain in chains]
    Path("perf.data").write_bytes(recording.file(
        recording.comm("busy"), recording.mmap(start, 1 << 20, "//anon"),
        *(record[:24] + struct.pack("<QQ", 2000 + 250_000 * n, 500_000 + chance.getrandbits(19))
          + record[40:] for n, record in enumerate(chance.choices(records, k=count)))))
    jitlens("export", "--perf-map", "names.map", "-o", "a.html")
    assert Path("a.html").stat().st_size < 10 * count
    browser.open("a.html")
    assert samples_shown(browser) == count
    rows = report_rows("--perf-map", "names.map", "--sort", "function")[:20]
    shares = dict(browser.each("tbody tr", "[e.cells[4].title, parseFloat(e.textContent)]"))
    samples = table(browser)
    for row in rows:
        assert samples[row["function"]] == row["samples"]
        assert shares[row["function"]] == pytest.approx(row["percent"], abs=0.006)
