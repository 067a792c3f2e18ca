"""Spends as many milliseconds of CPU time in hot() as the argument says."""

import sys
import time


def hot(count):
    total = 0
    for i in range(count):
        total = (total * 31 + i) & 0xffffff
    return total


while time.process_time() < int(sys.argv[1]) / 1000:
    hot(10000)
print("done")
