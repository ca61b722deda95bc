"""The raw facts of a trace, for tests of capture. `python tests/facts.py FILE` prints some."""

import itertools
import os
import subprocess
import sys
from collections import Counter, namedtuple

from google.protobuf import descriptor_pb2, message_factory
from harness import PROGRAMS

_files = descriptor_pb2.FileDescriptorSet.FromString((PROGRAMS / "trace.descriptor").read_bytes())
MESSAGES = message_factory.GetMessages(_files.file)
Chunk = MESSAGES["tfmemtrace.proto.Chunk"]

Frame = namedtuple("Frame", "file line function")


def _name(message, field="kind"):
    values = message.DESCRIPTOR.fields_by_name[field].enum_type.values_by_number
    return values[getattr(message, field)].name


class Facts:
    def __init__(self, path):
        dump = subprocess.run([PROGRAMS / "trace_dump", path], capture_output=True, check=True)
        self.chunk = Chunk.FromString(dump.stdout)
        self.texts = {0: ""} | {text.id: os.fsdecode(text.value) for text in self.chunk.texts}
        self.frames = {frame.id: frame for frame in self.chunk.frames}
        self.ops = {op.id: op for op in self.chunk.ops}
        self.stages = {stage.id: stage for stage in self.chunk.stages}
        self.sites = {site.id: site for site in self.chunk.sites}
        self.memories = {0: "host"} | {m.id: self.texts[m.name] for m in self.chunk.memories}

    def stack(self, frame_id):
        """A Python stack, innermost first."""
        stack = []
        while frame := self.frames.get(frame_id):
            file, function = (self.texts.get(text, "?") for text in (frame.file, frame.function))
            stack.append(Frame(file, frame.line, function))
            frame_id = frame.caller
        return stack

    def line_in(self, frame_id, file):
        """The innermost line of a stack that is in `file`, or None."""
        return next((f.line for f in self.stack(frame_id) if f.file.endswith(str(file))), None)

    def notes(self, kind):
        """The values of the MARK, SETTING, AVAILABLE or UNAVAILABLE notes, by name."""
        notes = (note for note in self.chunk.notes if _name(note) == kind)
        return {os.fsdecode(note.name): os.fsdecode(note.value) for note in notes}

    def time_of(self, mark):
        return next(note.time for note in self.chunk.notes if note.name == mark.encode())

    def ticks(self, until=None):
        return [tick for tick in self.chunk.ticks if until is None or tick.time <= until]

    def live(self, until=None, field="bytes"):
        """Pairs of a site and its live bytes, at the end or at a time, largest first."""
        levels = {}
        for tick in self.ticks(until):
            ids = itertools.accumulate(tick.levels.site_steps)
            levels.update(zip(ids, getattr(tick.levels, field), strict=True))
        return [(self.sites[site], size) for site, size in Counter(levels).most_common() if size]

    def counts(self, kind, until=None):
        """The sums of one kind of count, by (frame, stage)."""
        sums = Counter()
        for tick in self.ticks(until):
            for count in tick.counts:
                if _name(count) == kind:
                    sums[count.frame, count.stage] += count.change
        return sums

    def describe(self, site):
        def line(frame_id):
            stack = self.stack(frame_id)
            own = [f for f in stack if "/lib/python" not in f.file and f.file[:1] != "<"] + stack
            return f"{os.path.basename(own[0].file)}:{own[0].line}" if own else "?"

        def stage(stage_id):
            found = self.stages.get(stage_id)
            return f"{self.texts.get(found.kind)}@{line(found.built_at)}" if found else "?"

        def op(op_id):
            return self.texts.get(self.ops[op_id].type) if op_id in self.ops else "?"

        shown = dict(python=line, launch=line, receiver=line, op=op, maker=stage, holder=stage)
        parts = [f"{k}={show(getattr(site, k))}" for k, show in shown.items() if getattr(site, k)]
        return " ".join([self.memories.get(site.memory, "?"), *parts])


if __name__ == "__main__":
    facts = Facts(sys.argv[1])
    print(facts.notes("AVAILABLE"), facts.notes("UNAVAILABLE"))
    sizes = Counter()
    for site, size in facts.live(int(sys.argv[2]) if sys.argv[2:] else None):
        sizes[facts.describe(site)] += size
    for description, size in sizes.most_common(25):
        print(f"{size / 2**20:9.2f} MiB  {description}")
