"""Names and bytes of generated code, against a JIT that knows the truth."""

import os
import shutil
import subprocess
import time

import pytest

from support.recordings import (CLOCK, annotated, as_nobody, code_of, counts, perf_record,
                                record_jit, remove_maps, report_rows, share, truths)
from support.run import jitlens, jitlens_json, run, running

NAMES = ["first", "second", "third", "fourth"]
TURNS = [f"run:{name}:200" for name in NAMES]


def assert_true_shares(names, ran):
    """A sample in a row with several names may be that of any of them."""
    found = counts("symbol")
    rows = {name: [row for row in found if name in (row or "").split(" | ")] for name in names}
    total_samples = sum(found[row] for row in set().union(*rows.values()))
    total_cpu = sum(truth["cpu"] for truth in ran)
    assert share(found, *names) > 80 and total_samples > 0.9 * found.total()
    for name, truth in zip(names, ran, strict=True):
        least, most = found[name], sum(found[row] for row in rows[name])
        assert least / total_samples - 0.02 < truth["cpu"] / total_cpu \
            < most / total_samples + 0.02, name


def assert_true_bytes(names, ran):
    for name, truth in zip(names, ran, strict=True):
        [function] = annotated(name)
        assert (function["address"], function["pid"]) == (truth["address"], truth["pid"])
        assert code_of(function) == truth["bytes"]
        assert sum(row["samples"] for row in function["instructions"]) == function["samples"]


@pytest.mark.parametrize("setup", ["anon map", "memfd map", "zero map", "anon dump",
                                   "memfd cycles"])
def test_functions_that_take_turns_at_one_address(tinyjit, setup):
    ran = record_jit(tinyjit, *setup.split(), *TURNS)
    assert len({truth["address"] for truth in ran}) == 1
    assert_true_shares(NAMES, ran)
    assert_true_bytes(NAMES, ran)


def test_a_look_in_the_middle_of_a_write_does_not_start_the_map_again(tinyjit):
    record_jit(tinyjit, "run:first:50", "run:second:50", "stall:30", "run:third:50")
    assert sorted(row["symbol"] for row in jitlens_json("methods")["methods"]) == NAMES[:3]


@pytest.mark.parametrize("options", [["-k", "realtime"], ["-z"]])
def test_turns_with_other_options(tinyjit, options):
    ran = record_jit(tinyjit, *TURNS, options=options)
    assert_true_shares(NAMES, ran)
    assert_true_bytes(NAMES, ran)


def test_a_short_program_that_dies_by_sigkill(tinyjit):
    ran = record_jit(tinyjit, "run:brief:200", "kill", status=128 + 9)
    assert_true_bytes(["brief"], ran)


def test_a_patch_makes_a_new_version(tinyjit):
    ran = record_jit(tinyjit, "run:patched:200", "patch:200")
    versions = sorted(annotated("patched"), key=lambda function: function["version"])
    assert [code_of(version) for version in versions] == [truth["bytes"] for truth in ran]
    assert [version["bytes_state"] for version in versions] == ["captured", "patched"]
    assert versions[0]["end_time"] == versions[1]["start_time"]
    assert versions[0]["samples"] == pytest.approx(versions[1]["samples"], rel=0.25)


def test_a_map_that_is_written_at_exit(tinyjit):
    ran = record_jit(tinyjit, "late", "run:buffered:200")
    assert share(counts("symbol"), "buffered") > 90
    assert_true_bytes(["buffered"], ran)


def test_a_late_name_does_not_reach_back_to_other_code(tinyjit):
    record_jit(tinyjit, "nameless", "run:secret:200", "map", "run:known:200")
    assert share(counts("symbol"), "known") == pytest.approx(50, abs=6)


def test_code_with_no_name_is_listed_by_its_range(tinyjit):
    [truth] = record_jit(tinyjit, "nameless", "run:secret:200")
    start = int(truth["address"], 16)
    hottest = report_rows("--sort", "symbol")[0]
    assert hottest["symbol"] == f"{start:#x}-{start + len(truth['bytes']) // 2:#x}"
    assert hottest["percent"] > 90
    [function] = annotated(hex(start + 7))
    assert (code_of(function), function["origin"]) == (truth["bytes"], "anonymous")


def test_a_child_has_its_parents_names_and_then_its_own(tinyjit):
    ran = record_jit(tinyjit, "run:inherited:150", "fork", "again:150", "run:childs:150")
    assert {(function["pid"], code_of(function)) for function in annotated("inherited")} == {
        (truth["pid"], truth["bytes"]) for truth in ran[:2]}
    assert_true_bytes(["childs"], ran[2:])
    assert share(counts("symbol"), "inherited") == pytest.approx(66, abs=6)


def test_names_end_with_an_exec(tinyjit):
    """Without randomization, the new program has its code at the same address."""
    ran = record_jit("setarch", "-R", tinyjit, "run:before:200", "exec", "nameless", "run:x:200",
                     "exec", "run:after:200")
    assert len({(truth["pid"], truth["address"]) for truth in ran}) == 1
    found = counts("symbol")
    assert share(found, "before") == pytest.approx(33, abs=5)
    assert share(found, "after") == pytest.approx(33, abs=5)


def test_a_map_from_an_earlier_process_is_not_used(tinyjit):
    [earlier] = truths(run("setarch", "-R", tinyjit, "nameless", "run:x:1").stdout)
    script = (f"echo '{earlier['address']} 100 stale' >/tmp/perf-$$.map; "
              f"touch -d '1 hour ago' /tmp/perf-$$.map; "
              f"exec setarch -R {tinyjit} nameless run:x:100")
    [truth] = record_jit("sh", "-c", script)
    assert truth["address"] == earlier["address"]
    assert "stale" not in counts("symbol")


def test_a_jitdump_gives_moves_and_lines(tinyjit):
    ran = record_jit(tinyjit, "dump", "run:mover:100", "move:100")
    functions = sorted(annotated("mover"), key=lambda function: function["start_time"])
    assert [(function["address"], code_of(function), function["origin"]) for function in functions
            ] == [(truth["address"], truth["bytes"], "jitdump") for truth in ran]
    for function in functions:
        assert [(row["file"], row["line"]) for row in function["instructions"][:2]] == [
            ("tiny.src", 10), ("tiny.src", 11)]
    assert "tiny.src:11" in jitlens("annotate", "-s", "mover").stdout


def test_delay_skips_warm_up_but_not_its_names(tinyjit):
    record_jit("sh", "-c", f"{tinyjit} run:warm:20; sleep 0.7; {tinyjit} run:steady:100",
               options=["-D", 600])
    found = counts("symbol")
    assert found["steady"] > 200 and "warm" not in found
    ran = record_jit(tinyjit, "run:early:1", "again:500", options=["-D", 200])
    assert_true_bytes(["early"], ran[1:])


def test_attaching_to_a_running_jit(tinyjit):
    with running(tinyjit, "run:old:1", "run:current:1", "ready", "again:60000",
                 stdout=subprocess.PIPE) as jit:
        ran = truths("".join(iter(jit.stdout.readline, "ready\n")))
        start = time.monotonic()
        jitlens("record", *CLOCK, "-p", jit.pid, "--", "sleep", "0.4")
        assert time.monotonic() - start > 0.4 and jit.poll() is None
    assert os.path.exists(f"/tmp/perf-{jit.pid}.map")
    remove_maps([jit.pid])
    assert share(counts("symbol"), "current") > 90
    assert_true_bytes(["current"], ran[1:])


def test_names_work_where_memory_may_not_be_read(tinyjit, here):
    done = run(*as_nobody(here), "record", *CLOCK, "--", tinyjit, "hide", "run:one:100",
               "run:two:100")
    remove_maps(truth["pid"] for truth in truths(done.stdout))
    assert done.stderr.count("may not read the memory") == 1 and "root" in done.stderr
    assert share(counts("symbol"), "one", "two") > 90
    [function] = annotated("one")
    assert (function["bytes_state"], function["instructions"]) == ("missing", [])
    assert "not caught" in jitlens("annotate", "-s", "one").stdout


def test_data_among_code_is_shown_and_passed(tinyjit):
    [truth] = record_jit(tinyjit, "data:100")
    [function] = annotated("with_data")
    texts = [row["text"].split()[0] for row in function["instructions"]]
    assert texts == ["mov", "jmp", ".byte", ".byte", "imul", "imul", "dec", "jne", "ret"]
    assert code_of(function) == truth["bytes"]


def test_a_recording_needs_nothing_else(tinyjit, here):
    copy = shutil.copy(tinyjit, here / "gone")
    record_jit(copy, "calls:150", options=["-g"])
    views = [["report", "--json"], ["annotate", "-s", "caller"], ["script"]]
    before = [jitlens(*view).stdout for view in views]
    os.unlink(copy)
    assert [jitlens(*view, "--symfs", here).stdout for view in views] == before
    assert " main+0x" in before[2] or " __libc_start_call_main+0x" in before[2]
    for named in ["<callee>", "<native_helper>", "<caller+0x5>"]:
        assert named in before[1]


def test_loops_are_drawn_and_syntax_is_chosen(tinyjit):
    record_jit(tinyjit, "run:looping:100")

    def lines(*options, locale="C.UTF-8"):
        return jitlens("annotate", "looping", *options, env={"LC_ALL": locale}).stdout

    assert "┌> imul   %rax,%rax" in lines() and "└─ jne" in lines()
    assert ",> imul   rax,rax" in lines("-M", "intel", locale="C")
    assert "48 0f af c0 " in lines("--asm-raw")
    shares = [float(line.split(":")[0]) for line in lines().splitlines() if line[4:8].strip(" -")
              and line[9] == ":"]
    assert sum(shares) == pytest.approx(100, abs=0.1)


def test_hostile_names_stay_text(tinyjit):
    name = os.fsdecode(b'a\x1b[2J"b;\xff\xe6\x97\xa5')
    record_jit(tinyjit, f"run:{name}:100", options=["-g"])
    for view in [["report"], ["report", "-g", "folded"], ["script"], ["annotate"]]:
        text = jitlens(*view).stdout
        assert "\x1b" not in text and "\\x1b[2J" in text and "\\xff日" in text
    assert report_rows("--sort", "symbol")[0]["symbol"] == 'a\x1b[2J"b;\\xff日'


def test_perfs_recording_of_a_map_has_names_but_no_code(tinyjit):
    ran = truths(perf_record(*CLOCK, "--", tinyjit, "run:only:100").stdout)
    found = counts("symbol")
    reason = jitlens("annotate", "-s", "only").stdout
    remove_maps([ran[0]["pid"]])
    assert share(found, "only") > 90
    assert "perf does not keep generated code" in reason


def test_perfs_recording_with_a_jitdump_needs_no_inject(tinyjit):
    ran = truths(perf_record(*CLOCK, "-k", "mono", "--", tinyjit, "dump", *TURNS).stdout)
    assert_true_shares(NAMES, ran)
    assert_true_bytes(NAMES, ran)


def test_annotate_takes_the_hottest_first(tinyjit):
    record_jit(tinyjit, "run:light:50", "run:heavy:150")
    functions = jitlens_json("annotate")["functions"]
    assert [function["symbol"] for function in functions[:2]] == ["heavy", "light"]
    assert "no function with samples" in jitlens("annotate", "-s", "absent", status=1).stderr
