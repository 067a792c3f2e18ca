"""A program that knows its stack. Usage: known.py MILLISECONDS MODE...

Each mode spends that much CPU time in one chain of calls. A comment marks each line that calls on.
"""
import asyncio
import ctypes
import os
import sys
import threading
import time

SPAN = int(sys.argv[1]) / 1000


def spin(count=20000):
    total = 0
    for i in range(count):  # spin
        total += i * i  # spin
    return total


def repeat(work):
    end = time.thread_time() + SPAN
    while time.thread_time() < end:
        work()  # repeat


def inner():
    return spin()  # inner


def plain():
    return inner()  # plain


def numbers():
    for _ in range(3):
        yield spin()  # numbers


def generator():
    return sum(numbers())  # generator


async def fetch():
    await asyncio.sleep(0)
    return spin()  # fetch


async def handler():
    for _ in range(20):
        await fetch()  # handler


async def serve():
    await asyncio.gather(handler(), handler())


def tasks():
    asyncio.run(serve())  # tasks


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
def compare(a, b):
    return spin() % 2  # compare


def callback(libc=ctypes.CDLL(None)):
    libc.qsort((ctypes.c_int * 4)(), 4, 4, compare)  # callback


def kernel(zeros=os.open("/dev/zero", os.O_RDONLY), room=[bytearray(1 << 20)]):
    os.readv(zeros, room)  # kernel


class Größe:
    def __init__(self):
        self.value = self.計算()  # __init__

    def 計算(self):
        return spin()  # 計算


def method():
    for _ in range(10):
        Größe()  # method


def left_leaf(value):
    return value + 1


def right_leaf(value):
    return value - 1


def left(value):
    return left_leaf(value)  # left


def right(value):
    return right_leaf(value)  # right


def tiny():
    for i in range(2000):
        left(i)  # tiny left
        right(i)  # tiny right
        sorted((1, 2), key=left)  # tiny left
        sorted((1, 2), key=right)  # tiny right


def fleeting(serial=iter(range(100000, 999999))):
    """Each function is freed before the next is made, which then gets its addresses."""
    even = next(serial) % 2 == 0
    name, scope = "even" if even else "odd_", {"spin": spin}
    exec(compile(f"def {name}(): spin(5000)", f"<{name}>", "exec"), scope)
    if even:
        scope.pop(name)()  # fleeting even
    else:
        scope.pop(name)()  # fleeting odd_


def descend(depth):
    return descend(depth - 1) if depth else spin()  # descend


def deep():
    descend(400)  # deep


def waiting():
    spin(50000)  # waiting
    time.sleep(0.004)


def threads():
    started = [threading.Thread(target=repeat, args=[work]) for work in (plain, generator)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def forked():
    if os.fork() == 0:
        repeat(plain)  # forked
        os._exit(0)
    os.wait()


print("ready", flush=True)
for mode in sys.argv[2:]:
    if mode in ("threads", "forked"):
        globals()[mode]()
    else:
        repeat(globals()[mode])
