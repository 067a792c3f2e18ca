"""libjitlens and its examples, against the installed files."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.methods import methods
from support.run import NOBODY, jitlens_json, run, running, wait_until
from support.runtimes import DOTNET_TIERS, DOTNETS, SOURCES, dotnet_home, idling, work_again
from support.tools import PROGRAMS, SANITIZED, need_root, program


@pytest.fixture(scope="module")
def library(installed):
    return next(installed.glob("lib*/**/libjitlens.so.0"))


@pytest.fixture(scope="module")
def linked(installed, library, compiled):
    flags = run(program("pkg-config"), "--cflags", "--libs",
                f"--define-variable=prefix={installed}", "jitlens",
                env={"PKG_CONFIG_PATH": library.parent / "pkgconfig"}).stdout.split()
    sanitize = ["-fsanitize=address,undefined"] if SANITIZED else []
    return lambda source, *more: compiled(source, *flags, f"-Wl,-rpath,{library.parent}",
                                          *sanitize, *more)


@pytest.fixture(scope="module")
def list_bodies(installed, linked):
    return linked(f"{installed}/share/doc/jitlens/examples/list_bodies.c")


def symbols(library, which):
    return set(re.findall(r" (\w+)(?:@\S+)?$", run(program("nm"), "-D", which, library).stdout,
                          re.M))


def test_it_exports_what_the_header_declares(installed, library):
    header = installed / "include/jitlens.h"
    declared = set(re.findall(r"^\w.*\b(jitlens_\w+)\(", header.read_text(), re.M))

    assert symbols(library, "--defined-only") == declared
    assert "jitlens_open@@JITLENS_0.1" in run(program("nm"), "-D", library).stdout
    assert "soname: [libjitlens.so.0]" in run(program("readelf"), "-d", library).stdout
    for compiler, standard, language in ("gcc", "c99", "c"), ("g++", "c++11", "c++"):
        run(program(compiler), f"-std={standard}", "-pedantic", "-Wall", "-Wextra", "-Werror",
            "-fsyntax-only", "-x", language, header)


def test_it_cannot_print_exit_or_take_signals(library):
    unwanted = re.compile(r"_*(std(out|err)|v?f?printf(_chk)?|puts|perror|exit|abort|assert_fail|"
                          r"signal|sigaction|kill|fork|pthread_create|mmap(64)?|"
                          r"g_(log.*|print.*|assertion.*|return_if.*|thread.*|main.*|mapped.*))")

    assert not list(filter(unwanted.fullmatch, symbols(library, "--undefined-only")))


def test_each_call_keeps_its_promise(linked):
    done = run(linked("library/calls.c", "-lcmocka"), status=None)

    assert done.returncode == 0 and "PASSED" in done.stderr, done.stdout + done.stderr


def test_the_c_example_lists_what_methods_lists(list_bodies, commands):
    with idling(*commands.java("jdk17"), "-XX:-BackgroundCompilation", "Hot") as process:
        listed = run(list_bodies, process.pid)
        rows = methods("-p", process.pid)
        code = run(list_bodies, process.pid, "Hot.hot(").stdout
        bodies = jitlens_json("disasm", "-p", process.pid, "-s", "Hot.hot(int)")["functions"]

    assert len(rows) > 100 and not listed.stderr
    assert [line.split(None, 3) for line in listed.stdout.splitlines()] == [
        [row["address"], str(row["size"]), row["tier"], row["function"]] for row in rows]
    assert re.findall(r"^(0x\w+)\t(.*)$", code, re.M) == [
        (line["address"], line["text"]) for body in bodies for line in body["instructions"]]


def test_the_c_example_lists_a_default_node(list_bodies):
    with idling(program("node"), SOURCES / "running.js", "outer") as process:
        work_again(process)
        listed = run(list_bodies, process.pid)

    assert re.search(r" turbofan +hot .*running\.js:", listed.stdout) and not listed.stderr


def test_the_c_example_gets_warnings_and_errors_as_values(list_bodies, commands):
    need_root()
    with running(*commands.luajit(), 60000) as process:
        said = wait_until(lambda: run(list_bodies, process.pid).stderr, "its JIT")
        refused = run(*NOBODY, list_bodies, process.pid, status=1).stderr

    assert said.startswith(f"LuaJIT (process {process.pid}) does not name its code")
    assert refused.startswith(f"may not look into process {process.pid}")
    assert run(list_bodies, process.pid, status=1).stderr == f"no such process: {process.pid}\n"


@pytest.fixture(scope="module")
def method_size(installed, library, session_folder):
    """The C# example, built by its own project file, with a listener around it."""
    if SANITIZED:
        pytest.skip("the runtime cannot load a library that was built with AddressSanitizer")
    folder = Path(shutil.copytree(installed / "share/doc/jitlens/examples/MethodSize",
                                  session_folder / "MethodSize"))
    shutil.copy(PROGRAMS / "library/Check.cs", folder)
    shutil.copy(SOURCES / "Hot.cs", folder)
    (folder / "nuget.config").write_text(
        "<configuration><packageSources><clear/></packageSources></configuration>")
    run(dotnet_home("dotnet8") / "dotnet", "build", "--disable-build-servers", "-c", "Release",
        "-o", "out", "-p:StartupObject=Check", "-p:RollForward=LatestMajor", cwd=folder,
        env={"PATH": os.defpath, "HOME": folder, "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
             "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
             "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
             "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    # In place of a folder that the loader searches.
    (folder / "out" / library.name).symlink_to(library)
    return folder / "out/MethodSize.dll"


@pytest.mark.parametrize("version", DOTNETS)
@pytest.mark.matrix
def test_the_csharp_example_agrees_with_the_runtimes_events(method_size, version):
    done = run(dotnet_home(version) / "dotnet", method_size, env={})
    events = {(int(start), int(size), DOTNET_TIERS[int(flags) >> 7 & 7]) for start, size, flags
              in re.findall(r"^(\d+) (\d+) (\d+) Program\.Mix$", done.stdout, re.M)}
    answers = re.findall(r"^Program\.Mix\(int, int\): pointer (\w+), start (\w+), (\d+) bytes, "
                         r"(\S+)\n((?:0x\w+\t.*\n)+)", done.stdout, re.M)

    assert len(answers) == 2 and answers[0][3] == "tier0" and not done.stderr
    for pointer, start, size, tier, code in answers:
        assert pointer != start and (int(start, 16), int(size), tier) in events
        assert code.startswith(f"{start}\t")
        assert code.endswith(f"{int(start, 16) + int(size) - 1:#x}\tret\n")
    assert re.search("^refused: .* may not be compiled yet", done.stdout, re.M)
