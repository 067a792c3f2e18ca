"""What recording at 999 Hz with -g costs the target, and the recorder itself."""

import contextlib
import random
import statistics
import subprocess
import time
from pathlib import Path

import workloads
from measure import cpu_seconds
from support.recordings import PERF_CACHE
from support.run import running
from support.runtimes import Commands
from support.tools import JITLENS

RECORD = ["record", "-q", "-F", 999, "-g", "-e", "cpu-clock"]
RECORDERS = {
    "alone": [],
    "perf": ["perf", "--buildid-dir", PERF_CACHE.name, *RECORD, "--no-bpf-event", "-N",
             "-o", "theirs.data", "--"],
    "jitlens": [JITLENS, *RECORD, "-o", "ours.data", "--"],
}
LAUNCHES = 15
WARM_UP_SECONDS = 2
TURNS = 20
TURN_SECONDS = 0.1


def targets() -> dict[str, list[object]]:
    return {"tsc": ["node", *workloads.COMPILE], "HTTP": ["node", workloads.PROGRAMS / "serve.js"],
            "JVM": workloads.java(),
            ".NET": Commands(Path.cwd()).dotnet("dotnet8", source=workloads.PROGRAMS / "Words.cs")}


def rate(process: subprocess.Popen[str], seconds: float) -> float:
    print(seconds, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def slowdowns(target: list[object]) -> dict[str, float]:
    """A machine's speed drifts by more than a recorder costs, so the copies work in short turns."""
    with contextlib.ExitStack() as stack:
        copies = {name: stack.enter_context(running(*command, *target, stdin=subprocess.PIPE,
                                                    stdout=subprocess.PIPE))
                  for name, command in RECORDERS.items()}
        for process in copies.values():
            rate(process, WARM_UP_SECONDS)
        turns = [{name: rate(copies[name], TURN_SECONDS)
                  for name in random.sample(list(copies), len(copies))} for _ in range(TURNS)]
        for process in copies.values():
            process.communicate()
    return {name: statistics.median(100 * (turn["alone"] / turn[name] - 1) for turn in turns)
            for name in ("perf", "jitlens")}


def slowdown() -> None:
    print(f"\nslowdown of the target, in percent: the mean of {LAUNCHES} launches, and its error")
    for name, target in targets().items():
        launches = [slowdowns(target) for _ in range(LAUNCHES)]
        for launch in launches:
            launch["difference"] = launch["jitlens"] - launch["perf"]
        for column in launches[0]:
            found = [launch[column] for launch in launches]
            print(f"  {name:6}{column:11}{statistics.mean(found):+6.1f}",
                  f"± {statistics.stdev(found) / LAUNCHES**0.5:.1f}", flush=True)


def recorder() -> None:
    print("\nthe recorder's share of a core, from the fifth second to the fifteenth")
    for name, target in targets().items():
        with running(*RECORDERS["jitlens"], *target, 16, stdout=subprocess.DEVNULL) as process:
            time.sleep(5)
            before, start = cpu_seconds(process.pid), time.monotonic()
            time.sleep(10)
            share = (cpu_seconds(process.pid) - before) / (time.monotonic() - start)
            process.wait()
        print(f"  {name:6}{100 * share:6.2f}%", flush=True)


PARTS = [slowdown, recorder]
