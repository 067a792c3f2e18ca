"""A launched node is named with no flag from the user, and is left as it was."""

import glob
import json
import os
import re
from pathlib import Path

import pytest

from support.recordings import (CLOCK, annotated, as_nobody, code_of, counts, remove_maps,
                                report_rows)
from support.run import jitlens, jitlens_json, run
from support.tools import ROOT, conda_program, program

EXAMPLE = ROOT / "examples" / "checksum.js"
OUTPUT = "checksum b4fb7ce2\n"


@pytest.fixture(params=["node18", "node20", "node26"])
def any_node(request):
    return conda_program(request.param, "node")


def on_path(node):
    return {**os.environ, "PATH": f"{os.path.dirname(node)}:{os.environ['PATH']}"}


def assert_named(path="perf.data"):
    rows = report_rows("-i", path, "--sort", "dso,function,tier")
    generated = [row for row in rows if row["dso"] and row["dso"].startswith("[JIT]")]
    named = [row for row in generated if row["tier"]]
    assert sum(row["samples"] for row in named) >= 0.98 * sum(row["samples"] for row in generated)
    assert str(EXAMPLE) in generated[0]["function"] and generated[0]["tier"] == "turbofan"


def assert_nothing_left(folder, path="perf.data"):
    for pid in counts("tgid", "-i", path):
        assert not os.path.exists(f"/tmp/perf-{pid}.map")
    assert not glob.glob(f"{folder}/**/isolate-*", recursive=True)


def objdump_addresses(function):
    Path("code.bin").write_bytes(bytes.fromhex(code_of(function)))
    text = run(program("objdump"), "-D", "-z", "-b", "binary", "-mi386:x86-64",
               "--no-show-raw-insn", f"--adjust-vma={function['address']}", "code.bin").stdout
    return ["0x" + address for address in re.findall(r"^ *([0-9a-f]+):\t", text, re.MULTILINE)]


def test_the_main_job(any_node, here):
    done = jitlens("record", "-g", "--", any_node, EXAMPLE, 500)
    assert done.stdout == OUTPUT
    assert_nothing_left(here)
    assert_named()
    assert str(EXAMPLE) in jitlens("report").stdout

    symbol = report_rows("--sort", "symbol")[0]["symbol"]
    functions = annotated(symbol)
    assert sum(function["samples"] for function in functions) == counts("symbol")[symbol]
    for function in functions:
        rows = function["instructions"]
        assert sum(row["samples"] for row in rows) == function["samples"]
        # Tables follow the code, and two disassemblers need not misread those alike.
        last = max(index for index, row in enumerate(rows)
                   if row["text"].startswith(("ret", "call")) or row["samples"])
        assert [row["address"] for row in rows[:last + 1]] == objdump_addresses(function)[:last + 1]
    assert any(row["text"].startswith("imul") for row in functions[0]["instructions"])
    sampled = {"0x" + line.split()[0] for line in
               jitlens("script", "-G", "-F", "ip,sym", "-S", symbol).stdout.splitlines()}
    assert sampled == {row["address"] for function in functions for row in function["instructions"]
                       if row["samples"]}


@pytest.mark.parametrize("script", ["node {} 300", "cd sub && exec NODE {} 300",
                                    "cd /proc && node {} 300"])
def test_behind_a_shell_script(any_node, here, script):
    os.mkdir("sub")
    done = jitlens("record", *CLOCK, "--", "sh", "-c",
                   script.replace("NODE", any_node).format(EXAMPLE), env=on_path(any_node))
    assert done.stdout == OUTPUT
    assert_named()
    assert_nothing_left(here)


def test_behind_npm(here):
    Path("package.json").write_text(json.dumps({"scripts": {"start": f"node {EXAMPLE} 400"}}))
    environment = {**os.environ, "npm_config_update_notifier": "false", "npm_config_cache": "cache"}
    done = jitlens("record", *CLOCK, "--", program("npm"), "--silent", "start", env=environment)
    assert done.stdout == OUTPUT
    assert_named()
    assert_nothing_left(here)


@pytest.mark.parametrize("command", ["NODE {} 300", "sh -c node_{}_300"])
def test_in_a_folder_that_cannot_be_written(any_node, here, command):
    words = [word.replace("NODE", any_node).replace("node_{}_", "node {} ").format(EXAMPLE)
             for word in command.split()]
    done = jitlens("record", *CLOCK, "-o", here / "perf.data", "--", *words, cwd="/proc",
                   env=on_path(any_node))
    assert done.stdout == OUTPUT
    assert_named()
    assert_nothing_left(here)


def test_by_its_full_path_in_such_a_folder_it_keeps_its_output(here):
    done = jitlens("record", "-o", here / "perf.data", "--", "sh", "-c",
                   f"{program('node')} {EXAMPLE} 100", cwd="/proc")
    assert done.stdout == OUTPUT


def test_as_an_ordinary_user(here):
    Path("example.js").write_text(EXAMPLE.read_text())
    done = run(*as_nobody(here), "record", "-g", "--", "sh", "-c", "node example.js 300",
               env=on_path(conda_program("node20", "node")))
    assert done.stdout == OUTPUT
    assert jitlens_json("annotate")["functions"][0]["tier"] == "turbofan"
    assert_nothing_left(here)


def test_workers_and_forks_leave_nothing(here):
    Path("parent.js").write_text(f"""
        new (require('worker_threads').Worker)('1 + 1', {{eval: true}});
        require('child_process').fork('{EXAMPLE}', ['300']);
        require('child_process').execFileSync(process.execPath, ['-e', '1']);""")
    done = jitlens("record", *CLOCK, "--", "sh", "-c", f"{program('node')} parent.js")
    assert done.stdout == OUTPUT
    assert_named()
    assert_nothing_left(here)


@pytest.mark.parametrize("start", [[], ["env"]])
def test_a_worker_can_be_given_its_parents_flags(any_node, here, start):
    Path("parent.js").write_text(f"""
        new (require('worker_threads').Worker)('{EXAMPLE}',
            {{argv: [300], execArgv: process.execArgv, env: {{...process.env}}}});""")
    done = jitlens("record", *CLOCK, "--", *start, "node", "parent.js", env=on_path(any_node))
    assert done.stdout == OUTPUT
    assert_nothing_left(here)
    if "node18" not in any_node:  # where the threads write over each other's lines
        assert_named()


def test_a_wrapper_that_looks_for_node_on_the_path(here):
    os.mkdir("bin")
    Path("bin/node").write_text('''#!/bin/bash
        exec "$(type -ap node | grep -vx "$0" | head -n 1)" --no-warnings "$@"''')
    Path("bin/node").chmod(0o755)
    done = jitlens("record", *CLOCK, "--", "env", "node", EXAMPLE, 300,
                   env=on_path(here / "bin" / "node"))
    assert done.stdout == OUTPUT
    assert_named()


def test_the_users_options_stay():
    done = jitlens("record", "--", program("node"), "-p", "process.title",
                   env={**os.environ, "NODE_OPTIONS": "--title=mine"})
    assert done.stdout == "mine\n"


@pytest.mark.parametrize("flags, options", [(["--perf-basic-prof"], ""), ([], "--perf-basic-prof")])
def test_files_that_the_user_asked_for_stay(flags, options):
    done = jitlens("record", "--", program("node"), *flags, "-p", "process.pid",
                   env={**os.environ, "NODE_OPTIONS": options})
    assert os.path.exists(f"/tmp/perf-{int(done.stdout)}.map") and glob.glob("isolate-*")
    remove_maps([int(done.stdout)])


def test_a_log_that_the_user_asked_for_after_a_flag_with_a_value_stays():
    jitlens("record", "--", program("node"), "--title", "mine", "--prof", "-e", "1")
    assert glob.glob("isolate-*")


@pytest.mark.parametrize("through", ["launch", "stand-in"])
def test_the_users_log_stays_when_a_title_hides_the_flags_before_we_look(through):
    Path("app.js").write_text("process.kill(process.env.RECORDER, 'SIGCONT');"
                              "setTimeout(() => {}, 300)")
    wrapper, node = ("node", program("node")) if through == "launch" else ("start", "node")
    Path(wrapper).write_text(f'#!/bin/sh\nkill -STOP $PPID\nRECORDER=$PPID exec {node} "$@"\n')
    os.chmod(wrapper, 0o755)
    jitlens("record", "--", f"./{wrapper}", "--title", "mine", "--prof", "app.js")
    assert glob.glob("isolate-*")


def test_a_startup_snapshot_still_loads():
    node = conda_program("node20", "node")
    Path("app.js").write_text("require('v8').startupSnapshot"
                              ".setDeserializeMainFunction(() => console.log('loaded'))")
    run(node, "--build-snapshot", "app.js")
    for start in [], ["env"]:
        done = jitlens("record", "--", *start, "node", "--snapshot-blob", "snapshot.blob",
                       env=on_path(node))
        assert done.stdout == "loaded\n"


def test_a_jitdump_that_the_user_asked_for_gives_lines(any_node):
    jitlens("record", *CLOCK, "--", any_node, "--perf-prof", EXAMPLE, 400)
    assert glob.glob("jit-*.dump")
    hottest = jitlens_json("annotate")["functions"][0]
    busiest = max(hottest["instructions"], key=lambda row: row["samples"])
    assert (hottest["origin"], busiest["file"]) == ("jitdump", str(EXAMPLE))
    assert busiest["line"] in (7, 8)


def test_no_jit_env_changes_nothing():
    show = ["node", "-p", "JSON.stringify([process.execArgv[0], process.env])"]
    assert jitlens("record", "--no-jit-env", "--", *show).stdout == run(*show).stdout
