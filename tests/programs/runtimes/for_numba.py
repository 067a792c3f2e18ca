"""Python calls a function that Numba has compiled."""
import time

import numba


@numba.njit
def hot(count):
    total = 0
    for i in range(count):
        total = total * 31 + i // (total | 1)
    return total


def outer():
    hot(1)
    end = time.thread_time() + 0.4
    while time.thread_time() < end:
        hot(1000000)


outer()
