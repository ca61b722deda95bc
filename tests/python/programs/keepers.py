"""Leaks in many ways at once, until stdin closes. With "fixed", each has the fix that we advise.

A comment gives the cause, if there is one, and the path that the report must show for its line.
"""

import collections
import functools
import gc
import itertools
import os
import queue
import select
import sys
import threading
import types
import weakref

FIXED = "fixed" in sys.argv
SIZE = 150_000
SECRET = "".join(["hunter", "2"])


def bounded():
    return collections.deque(maxlen=3) if FIXED else []


class Plain:
    shared = bounded()

    def __init__(self):
        self.first = None
        self.by_label = collections.defaultdict(bounded)

    def observe(self, label):
        self.by_label[label].append(bytes(SIZE))  # KEPT - subscribers[…].__self__.by_label[…][…]


class Slotted:
    __slots__ = ("items",)


class Link:
    def __init__(self, before):
        self.before = None if FIXED else before
        self.data = bytes(SIZE)  # KEPT - chain.before…


class Window:
    def __init__(self, clip):
        self.clip = weakref.proxy(clip) if FIXED else clip


class Clip:
    def __init__(self):
        self.frames = bytes(SIZE)  # KEPT reference-cycles <unreachable cycle>
        self.window = Window(self)


class Document:
    def __init__(self):
        self.text = bytes(SIZE)  # KEPT cache-of-arguments Document.size.<cache>.keys()[…][…].text

    def size(self):
        return len(self.text)

    size = functools.cached_property(size) if FIXED else functools.lru_cache(None)(size)


@functools.lru_cache(3 if FIXED else None)
def render(number):
    return bytes(SIZE)  # KEPT cache-of-results render.<cache>[…]


def fail():
    row = bytes(SIZE)  # KEPT exceptions-kept errors[…].__traceback__.tb_next.tb_frame.<locals>.row
    raise ValueError(len(row))


def make_callback():
    image = bytes(SIZE)  # KEPT closures-kept callbacks[…].<closure>.image
    size = len(image)
    return (lambda: size) if FIXED else (lambda: len(image))


def remember(seen=bounded()):  # noqa: B008
    seen.append(bytes(SIZE))  # KEPT - remember.__defaults__[…][…]


def stream():
    history = bounded()
    while True:
        history.append(bytes(SIZE))  # KEPT - batches.<locals>.history[…]
        yield


def samples():
    while True:
        yield bytes(SIZE // 10)  # KEPT - behind.<_tee_dataobject>…


def read_ahead(requests):
    # Far more than the thread's stack, which is in the same finding and has no keeper.
    ahead = bytes(4 * SIZE)  # KEPT threads-pile-up read_ahead.<locals>.ahead
    requests.get()
    return ahead


def open_log():
    file = open(os.devnull, "wb", SIZE)  # noqa: SIM115  # KEPT files-not-closed logs[…]
    if FIXED:
        file.close()
    return file


def record():
    return {
        "input": bytes(SIZE),  # PART
        "output": bytes(2 * SIZE),  # KEPT - records[…][…]
        SECRET: bytes(SIZE),  # PART
    }


def profile():
    fields = {f"{SECRET}_field": bytes(SIZE)}  # KEPT - profiles[…].__dict__[…]
    holder = types.SimpleNamespace()
    holder.__dict__.update(fields)
    return holder


subscribers = [Plain().observe]
slotted = Slotted()
slotted.items = bounded()
state = threading.local()
state.seen = bounded()
by_user, chain, batches = {}, None, stream()
ahead, behind = (samples(), None) if FIXED else itertools.tee(samples())
work = queue.Queue(3 if FIXED else 0)
errors, callbacks, logs, records, profiles = [], [], [], bounded(), bounded()


def step(number):
    global chain
    subscribers[0](number % 3)
    Plain.shared.append(bytes(SIZE))  # KEPT - Plain.shared[…]
    slotted.items.append(bytes(SIZE))  # KEPT - slotted.items[…]
    state.seen.append(bytes(SIZE))  # KEPT - state.seen[…]
    by_user[f"{SECRET}{0 if FIXED else number}"] = SECRET * (SIZE // 7)  # KEPT - by_user[…]
    chain = Link(chain)
    Clip()
    assert Document().size if FIXED else Document().size()
    render(number)
    try:
        fail()
    except ValueError as error:
        errors.append(str(error) if FIXED else error)
    callbacks.append(make_callback())
    if not work.full():  # Where a writer on another thread would wait.
        work.put(functools.partial(len, bytes(SIZE)))  # KEPT queue-filling work.queue[…].args[…]
    remember()
    next(batches)
    collections.deque(itertools.islice(ahead, 10), maxlen=0)
    requests = queue.SimpleQueue()
    reader = threading.Thread(target=read_ahead, args=[requests], daemon=True)
    reader.start()
    if FIXED:
        requests.put(None)
        reader.join()
    logs.append(open_log())
    records.append(record())
    profiles.append(profile())


def main():
    results = bounded()
    number = 0
    while not select.select([sys.stdin], [], [], 0.04)[0]:
        results.append(bytes(SIZE))  # KEPT - main.<locals>.results[…]
        step(number := number + 1)


gc.disable()
threading.stack_size(1 << 16)
main()
