"""How much of node's code has a name, from its memory alone and with its perf map as well."""

import collections
import json

import workloads
from support.recordings import remove_maps
from support.run import jitlens

RUNS = 5
MAP = ["--perf-basic-prof", "--interpreted-frames-native-stack", *workloads.NODE_FLAGS]


def targets() -> dict[str, list[object]]:
    typescript = workloads.ACORN.with_name("typescript")
    return {
        "the TypeScript compiler": [typescript / "lib" / "tsc.js", "--noEmit", "--allowJs",
                                    "--target", "es2022", workloads.ACORN / "dist" / "acorn.js"],
        "one parse of 240 KB": [*workloads.PARSE, 0.001],
        "functions that live for 5 ms": [workloads.PROGRAMS / "brief.js", "functions"],
        "workers that run for 25 ms": [workloads.PROGRAMS / "brief.js", "workers"],
    }


def is_unnamed(frame: dict[str, object]) -> bool:
    """The interpreter's own frame stands for a function that has no name."""
    symbol = str(frame["symbol"])
    return symbol.startswith("0x") or "unknown)" in symbol or "EntryTrampoline" in symbol


def is_javascript(frame: dict[str, object]) -> bool:
    return "/perf-" in str(frame["dso"]) or "InterpreterEntryTrampoline" in str(frame["symbol"])


def count_names(*arguments: object) -> collections.Counter[tuple[str, bool]]:
    jitlens("record", "-q", "-g", "-F", 999, "-o", "names.data", "--", "node", *arguments)
    lines = jitlens("script", "--json", "--no-inline", "-i", "names.data").stdout.splitlines()
    counts: collections.Counter[tuple[str, bool]] = collections.Counter()
    for sample in map(json.loads, lines):
        if "/perf-" in str(sample["dso"]):
            counts["samples", is_unnamed(sample)] += 1
        counts.update(("callers", is_unnamed(frame)) for frame in sample["stack"][1:]
                      if is_javascript(frame))
    remove_maps([json.loads(lines[0])["pid"]])
    return counts


def percent_named(counts: collections.Counter[tuple[str, bool]], kind: str) -> float:
    return 100 * counts[kind, False] / (counts[kind, False] + counts[kind, True])


def naming() -> None:
    print(f"\npercent named in node's generated code and interpreter, over {RUNS} launches")
    for name, target in targets().items():
        for source, flags in ("memory", []), ("and map", MAP):
            counts = sum((count_names(*flags, *target) for _ in range(RUNS)), collections.Counter())
            print(f"  {name:30}{source:9}", *(
                f"{percent_named(counts, kind):6.1f} {kind}"
                for kind in ("samples", "callers")), flush=True)


PARTS = [naming]
