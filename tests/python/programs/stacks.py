"""Leaks blocks from many kinds of stack, and prints those stacks as Python itself sees them."""

import asyncio
import ctypes
import fractions
import json
import signal
import sys
import textwrap
import threading

import greenlet

BLOCK = 1009
MAX_DEPTH = 512
malloc = ctypes.CDLL(None).malloc  # Called without the GIL.
stacks = []


def describe(frame):
    stack = []
    while frame and len(stack) < MAX_DEPTH:
        stack.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return stack


def probe(*_):
    stacks.append((describe(sys._getframe()), malloc(BLOCK))[0])


def recurse(depth):
    return recurse(depth - 1) if depth else probe()


def inner_generator():
    try:
        yield probe()
    finally:
        probe()


def outer_generator():
    yield from inner_generator()


async def task():
    await asyncio.sleep(0)
    probe()


async def tasks():
    await asyncio.gather(task(), task())


def in_greenlet():
    probe()
    greenlet.getcurrent().parent.switch()
    recurse(3)


class Special:
    def __init__(self):
        probe()

    def __del__(self):
        probe()


class Name(str):
    pass


def run_as(file, function="f", blank_lines=0):
    gap = "\n" * blank_lines
    source = f"def {function}():\n  for _ in 1, 2:\n    probe({gap}len('')\n)\n{function}()"
    exec(compile(source, file, "exec"), {"probe": probe})


sys.setrecursionlimit(20000)
for depth in (0, 30, 31, 32, 33, 64, 508, 509, 510, 10000):
    recurse(depth)

list(outer_generator())
next(outer_generator())
asyncio.run(tasks())
Special()
sorted([1], key=probe)
[probe() for _ in range(2)]

worker = greenlet.greenlet(in_greenlet)
worker.switch()
probe()
worker.switch()

threading.stack_size(64 << 10)
thread = threading.Thread(target=run_as, args=("small stack \xe9.py",))
thread.start()
thread.join()

signal.signal(signal.SIGUSR1, probe)
getattr(ctypes.CDLL(None), "raise")(signal.SIGUSR1)

for file in ("caf\xe9.py", "\u6a21\u578b.py", "\U0001f600.py", "\udcff\udc80.py", Name("sub.py")):
    run_as(file, "gr\xf6\xdfe")
for gap in (127, 128, 300, 5000):
    run_as("long jumps.py", blank_lines=gap)

# Each code object dies before the next is made, at the same address.
for number in range(100):
    run_as(f"made {number % 10}.py", f"f{number % 7}", number % 3)

# Every call in some real code, for the forms that its line tables take.
sys.setprofile(probe)
textwrap.fill(str(fractions.Fraction("3/7") + 1) * 5, 10)
json.dumps({"a": [1, {"b": None}]}, indent=1)
sys.setprofile(None)

print(json.dumps(stacks))
