"""outer calls middle through C, and middle calls leaf."""

import sys
import time


def leaf(seed):
    for i in range(2000):
        seed = (seed * 31 + i) & 0xffff
    return seed


def middle(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        for i in range(20):
            leaf(i)


def outer():
    return list(map(middle, [int(sys.argv[1]) / 1000]))


outer()
