"""Runs one of programs/ under the preload, and answers questions by the marks on its lines."""

import functools
from collections import Counter
from pathlib import Path

from facts import Facts
from harness import MIB, PYTHON, Job, lines_marked

marked = functools.cache(lines_marked)


def run(folder, name, python=PYTHON, **env):
    """Returns the program's traces, the largest first."""
    program = Path(__file__).parent / "programs" / name
    job = Job(folder)
    job.run(python, program, TFMEMTRACE_SAMPLE="64K", **env)
    paths = sorted(job.trace_files(), key=lambda path: -path.stat().st_size)
    return [Traced(path, program) for path in paths]


class Traced(Facts):
    def __init__(self, path, program):
        super().__init__(path)
        self.program = program
        self.live_sites = self.live()

    def is_at(self, frame, mark):
        lines = marked(self.program, mark)
        assert lines, mark
        return self.line_in(frame, self.program) in lines

    def lost_capabilities(self):
        return [name for name in self.notes("UNAVAILABLE") if name.startswith("tensorflow")]

    def kind(self, stage):
        return self.texts[self.stages[stage].kind]

    def kinds_built_at(self, mark):
        return {self.kind(s.id) for s in self.stages.values() if self.is_at(s.built_at, mark)}

    def is_stage(self, stage, kind, mark):
        if not stage or not self.kind(stage).startswith(kind):
            return False
        return self.is_at(self.stages[stage].built_at, mark)

    def mib(self, wanted):
        return sum(size for site, size in self.live_sites if wanted(site)) / MIB

    def mib_kept(self, kind, mark):
        """What a stage was handed, and what it made and has not handed on."""
        return self.mib(
            lambda site: not site.receiver and self.is_stage(site.holder or site.maker, kind, mark)
        )

    def mib_by_op(self, mark):
        """What the ops that a line launched have allocated, by their type."""
        sizes = Counter()
        for site, size in self.live_sites:
            if site.op and self.is_at(site.launch or site.python, mark):
                sizes[self.texts[self.ops[site.op].type]] += size / MIB
        return sizes

    def count(self, kind, mark):
        return sum(n for (frame, _), n in self.counts(kind).items() if self.is_at(frame, mark))

    def passes(self, kind, mark):
        counts = self.counts("STAGE_PASSES").items()
        return sum(n for (_, stage), n in counts if self.is_stage(stage, kind, mark))
