"""What recording at 999 Hz with -g costs the target, and the recorder itself."""

import statistics
import subprocess
import time
from pathlib import Path

import workloads
from measure import cpu_seconds
from support.recordings import PERF_CACHE
from support.run import run, running
from support.runtimes import Commands
from support.tools import JITLENS

RECORD = ["record", "-q", "-F", 999, "-g", "-e", "cpu-clock", "-o", "overhead.data"]
RECORDERS = {
    "alone": [],
    "perf": ["perf", "--buildid-dir", PERF_CACHE.name, *RECORD, "--no-bpf-event", "-N", "--"],
    "jitlens": [JITLENS, *RECORD, "--"],
}
ROUNDS = 9
SECONDS = 3


def targets() -> dict[str, list[object]]:
    """Each takes a number of seconds, and prints how fast it was in their second half."""
    return {"node": ["node", *workloads.PARSE], "JVM": workloads.java(),
            ".NET": Commands(Path.cwd()).dotnet("dotnet8", source=workloads.PROGRAMS / "Words.cs")}


def slowdown() -> None:
    print(f"\nslowdown of the target: medians of {ROUNDS} runs, and their quartiles")
    for name, target in targets().items():
        rates: dict[str, list[float]] = {recorder: [] for recorder in RECORDERS}
        for _ in range(ROUNDS):
            for recorder, command in RECORDERS.items():
                rates[recorder].append(float(run(*command, *target, SECONDS).stdout))
        alone = statistics.median(rates["alone"])
        for recorder, found in rates.items():
            low, middle, high = statistics.quantiles(100 * (alone / rate - 1) for rate in found)
            print(f"  {name:6}{recorder:9}{middle:+6.1f}%  ({low:+.1f} to {high:+.1f})", flush=True)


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
