"""A program that knows its stack. Usage: known.py MILLISECONDS MODE...

Each mode spends that much CPU time in one chain of calls, but `idle` waits for a line. A call of a
function of this file has a comment with the caller, an arrow, and the callee.
"""
import asyncio
import ctypes
import os
import sys
import threading
import time
import warnings

SPAN = int(sys.argv[1]) / 1000


def spin(count=20000):
    total = 0
    for i in range(count):
        total += i * i
    return total


def repeat(work):
    end = time.thread_time() + SPAN
    while time.thread_time() < end:
        work()  # repeat -> *


def inner():
    return spin()  # inner -> spin


def plain():
    return inner()  # plain -> inner


def numbers():
    for _ in range(3):
        yield spin()  # numbers -> spin


def generator():
    return sum(numbers())  # generator -> numbers


async def fetch():
    await asyncio.sleep(0)
    return spin()  # fetch -> spin


async def handler():
    for _ in range(20):
        await fetch()  # handler -> fetch


async def serve():
    await asyncio.gather(handler(), handler())


def tasks():
    asyncio.run(serve())  # tasks -> serve handler


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(a, b):
    return spin() % 2  # compare -> spin


def callback(libc=ctypes.CDLL(None)):
    libc.qsort((ctypes.c_int * 4)(), 4, 4, compare)  # callback -> compare


def kernel(zeros=os.open("/dev/zero", os.O_RDONLY), room=[bytearray(1 << 20)]):
    os.readv(zeros, room)


class Größe:
    def __init__(self):
        self.value = self.計算()  # __init__ -> 計算

    def 計算(self):
        return spin()  # 計算 -> spin


def method():
    for _ in range(10):
        Größe()  # method -> __init__


def left_leaf(value):
    return value + 1


def right_leaf(value):
    return value - 1


def left(value):
    return left_leaf(value)  # left -> left_leaf


def right(value):
    return right_leaf(value)  # right -> right_leaf


def tiny():
    for i in range(2000):
        left(i)  # tiny -> left
        right(i)  # tiny -> right
        sorted((1, 2), key=left)  # tiny -> left
        sorted((1, 2), key=right)  # tiny -> right


def fleeting(serial=iter(range(100000, 999999))):
    """Each function is freed before the next is made, which then gets its addresses."""
    even = next(serial) % 2 == 0
    name, scope = "even" if even else "odd_", {"spin": spin}
    exec(compile(f"def {name}(): spin(5000)", f"<{name}>", "exec"), scope)
    if even:
        scope.pop(name)()  # fleeting -> even
    else:
        scope.pop(name)()  # fleeting -> odd_


def descend(depth):
    return descend(depth - 1) if depth else spin()  # descend -> descend spin


def deep():
    descend(400)  # deep -> descend


def waiting():
    spin(50000)  # waiting -> spin
    time.sleep(0.004)


def threads():
    started = [threading.Thread(target=repeat, args=[work]) for work in (plain, generator)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def forked():
    warnings.simplefilter("ignore")
    if os.fork() == 0:
        repeat(plain)  # forked -> repeat
        os._exit(0)
    os.wait()


def idle():
    print("idle", flush=True)
    if not sys.stdin.readline():
        sys.exit()


for mode in sys.argv[2:]:
    if mode in ("threads", "forked", "idle"):
        globals()[mode]()  # <module> -> threads forked idle
    else:
        repeat(globals()[mode])  # <module> -> repeat
