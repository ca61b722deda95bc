"""Writes first inputs for tests/fuzz/trace_fuzzer.cc into a folder. See docs/trace-format.md."""

import sys
from pathlib import Path

from facts import Chunk
from handwritten import definitions, leaky, levels, named_everywhere, run_of, text, write
from harness import MIB

PACKAGES = "/lib/python3.11/site-packages/tensorflow/python/"
CALLERS = ["client/session.py", "eager/function.py", "keras/layer.py", "ops/random_ops.py"]
STAGES = ["Range", "ForeverRepeat", "MemoryCache", "Shuffle", "ParallelMapV2", "Prefetch"]
FUNCTIONS = ["GetOrCreateKernelAndDevice", "RecordOperation", "TensorHandle", "xla::Compile"]


def in_tensorflow(number):
    """A leak with counts, a pipeline and one of the stacks that the diagnosis looks for."""
    first = definitions()
    first.frames.add(id=4, caller=1, file=text(first, PACKAGES + CALLERS[number % 4]))
    for id, kind in enumerate(STAGES, 1):
        first.stages.add(id=id, consumer=id + 1, kind=text(first, kind), built_at=2)
    first.modules.add(id=1, path=b"libtensorflow_framework.so")
    symbol = dict(function=FUNCTIONS[number % 4].encode())
    first.symbols.add(module=1, addresses=[dict(address=1, symbols=[symbol])])
    first.sites[0].python = 4
    first.sites[0].holder = max(number - 3, 0)
    first.sites[0].modules[:], first.sites[0].addresses[:] = [1], [1]
    first.notes.add(kind="SETTING", name=b"TF_CONFIG", value=b'"task":{"type":"a","index":1}')
    chunks = leaky(first, exits=number % 2)
    for chunk in chunks[1:-1]:
        chunk.ticks[0].counts.add(kind=1 + number % 6, frame=4, stage=3, change=1)
    return chunks


def fragmented():
    chunks = run_of(lambda number: {1: number % 16 * MIB, 2: 50 * MIB})
    for number, chunk in enumerate(chunks[1:-1]):
        tick = chunk.ticks[0]
        tick.system.heap_free = number << 12
        tick.system.rss += tick.system.heap_free
        tick.levels.variance[:], tick.levels.allocated_kib[:] = [9, 9], [1024, 0]
        tick.peaks.add(time=tick.time, levels=levels({1: 20 * MIB}))
        chunk.pulse.time = tick.time + 50
    return chunks


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write(folder / "file", [*leaky()[:5], Chunk(end={})])
    runs = [named_everywhere(b"name"), fragmented(), *map(in_tensorflow, range(10))]
    for number, chunks in enumerate(runs):
        few = [chunks[0], *chunks[1:-1:4], chunks[-1]]
        (folder / str(number)).write_bytes(b"".join(chunk.SerializeToString() for chunk in few))
