"""Parses, prints and compares Python source: for the given seconds, or for those of each line."""
import ast
import difflib
import sys
import textwrap
import time

SOURCE = open(textwrap.__file__).read()


def rate(seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        printed = ast.unparse(ast.parse(SOURCE))
        list(difflib.unified_diff(SOURCE.splitlines(), printed.splitlines()))
        count += 1
    return count / (time.perf_counter() - start)


for line in sys.argv[1:] or sys.stdin:
    print(rate(float(line)), flush=True)
