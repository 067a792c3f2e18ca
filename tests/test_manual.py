"""Help, manual pages and completions, under the real man formatter and shells."""

import functools
import os
import re
import shlex
from pathlib import Path

import pytest

from support.run import jitlens, run
from support.tools import lacking, program

BASH = """
    . /usr/share/bash-completion/bash_completion
    . "$0/share/bash-completion/completions/jitlens"
    for COMP_LINE; do
        read -ra COMP_WORDS <<<"$(sed 's/[=:]/ & /g' <<<"$COMP_LINE")"
        [[ $COMP_LINE != *' ' ]] || COMP_WORDS+=('')
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1)) COMP_POINT=${#COMP_LINE} COMPREPLY=()
        _jitlens 2>/dev/null
        echo "${COMPREPLY[@]}"
    done
"""
FISH = """
    set -p fish_complete_path $argv[1]/share/fish/vendor_completions.d
    for line in $argv[2..]
        echo (complete -C $line | string split -f 1 \\t)
    end
"""
# zsh completes only in its line editor, so one runs on a terminal and notes what it is offered.
ZSH_RC = """
    fpath=($INSTALLED/share/zsh/*(/) $fpath)
    autoload compinit && compinit -u -D
    compadd() {
        local -a found
        if ((!${@[(I)-[ODA]]})); then
            builtin compadd -O found "$@"
            offered+=($IPREFIX$^found)
        fi
        builtin compadd "$@"
    }
    note() { offered=(); zle complete-word; print -r -- $offered >>offered; BUFFER= }
    zle -N note; bindkey '^I' note; unsetopt autolist
"""
ZSH = """
    zmodload zsh/zpty
    export INSTALLED=$0
    zpty shell zsh -d -i
    touch offered
    for line; do
        zpty -w -n shell "$line"$'\\t'
        ((++sent))
        until (($(wc -l <offered) == sent)); do zpty -r -t shell >/dev/null; done
    done
    zpty -d shell
    cat offered
"""


@functools.cache
def helps():
    names = re.findall(r"^  (\w+) ", jitlens("--help").stdout, re.M)
    return {name: jitlens("help", name).stdout for name in names}


def options_of(text):
    heads = re.findall(r"^(?:  -(\w)(?:, --([\w-]+))?|      --([\w-]+))",
                       text.split("Options:")[1].split("Examples:")[0], re.M)
    return ({f"-{letter}" for letter, _, _ in heads if letter} |
            {f"--{first or second}" for _, first, second in heads if first or second})


@pytest.fixture(params=["bash", "zsh", "fish"])
def offered(request, installed, here):
    """For each line, the set of words that the shell offers at its end."""
    shell = request.param
    if not os.path.exists("/usr/share/bash-completion/bash_completion"):
        lacking("bash-completion")
    Path(".zshrc").write_text(ZSH_RC)
    script = {"bash": BASH, "zsh": ZSH, "fish": FISH}[shell]

    def complete(*lines):
        done = run(program(shell), "-c", script, installed, *(f"jitlens {line}" for line in lines),
                   env={"PATH": f"{installed}/bin:{os.defpath}", "HOME": here, "TERM": "xterm"})
        assert not done.stderr
        return dict(zip(lines, (set(line.split()) for line in done.stdout.splitlines()),
                        strict=True))
    return complete


def test_each_command_has_examples_that_use_its_options():
    assert len(helps()) > 10
    for name, text in helps().items():
        examples = re.findall(r"^  (\S.*)\n      \S", text.split("Examples:\n")[1], re.M)
        assert len(examples) >= 2
        for example in examples:
            used = re.search(rf"jitlens {name}\b(.*?)( -- | \| | > |$)", example)
            for word in shlex.split(used[1]) if used else []:
                option = word.split("=")[0].replace("--no-", "--") if "--" in word else word[:2]
                known = options_of(text) | options_of(text.replace("--no-", "--"))
                assert not word.startswith("-") or word == "-" or option in known, example


def test_a_slip_gets_the_nearest_command_or_option():
    assert "did you mean report?" in jitlens("reprot", status=2).stderr
    assert "did you mean --version?" in jitlens("--versoin", status=2).stderr
    assert "did you mean --no-children?" in jitlens("report", "--no-chidren", status=2).stderr
    assert "did you mean doctor?" in jitlens("help", "docter", status=2).stderr
    assert "did you mean --percent-limit?" in jitlens("report", "--precent-limit=1",
                                                      status=2).stderr


def test_manual_pages_say_what_the_help_says(installed):
    def words(page):
        text = run(program("mandoc"), "-W", "warning", "-T", "ascii", "-O", "width=1000",
                   installed / "share/man/man1" / page).stdout
        return " ".join(re.sub(".\b", "", text).split())

    overview = words("jitlens.1")
    for name, text in helps().items():
        page = words(f"jitlens-{name}.1")
        assert f"jitlens-{name}(1)" in overview
        assert page.count(f"/share/doc/jitlens/docs/commands/{name}.md") == 1
        assert (installed / f"share/doc/jitlens/docs/commands/{name}.md").exists()
        for part in re.split(r"Usage:|\n\n|Options:|Examples:", text.replace("`", "")):
            assert " ".join(part.split()) in page


def test_every_command_and_option_completes(offered):
    found = offered("", *(f"{name} --" for name in helps()), "record -")

    assert found[""] >= set(helps())
    assert found["record -"] >= options_of(helps()["record"])
    for name, text in helps().items():
        assert found[f"{name} --"] >= {word for word in options_of(text) if word[1] == "-"}
    assert "--no-children" in found["report --"] and "--freq" not in found["report --"]


def test_values_and_workloads_complete(offered):
    Path("some.data").touch()
    expected = {
        "help ann": "annotate",
        "report -i som": "some.data",
        "report --input=som": "some.data",
        "report --sort comm,ti": "comm,tier",
        "annotate -M in": "intel",
        "stat -e task-clock,page-f": "task-clock,page-faults",
        f"methods -p {os.getpid() // 10}": str(os.getpid()),
        "ftrace lat": "latency",
        "ftrace latency --use": "--use-nsec",
        "record -g mand": "mandoc",
        "record -o out --fre": "--freq",
        "record -e sched:sched_switch -- cat som": "some.data",
        "stat -r 3 jitlens rep": "report",
    }
    found = offered(*expected, "record -F 99 cat --fre")

    for line, word in expected.items():
        assert word in {offer.split("=")[-1] for offer in found[line]}, line
    assert not found["record -F 99 cat --fre"]


def test_each_offered_value_is_accepted(installed):
    script = (installed / "share/bash-completion/completions/jitlens").read_text()
    tried = 0
    for name, table in re.findall(r"^\t(\w+)\)\n\t\toptions(.*?);;", script, re.M | re.S):
        for option, choices in re.findall(r"values\[(--.*)\]='choices (.*)'", table):
            jitlens(name, *(f"{option}={choice}" for choice in choices.split()), "--help")
            tried += 1
    assert tried >= 10
