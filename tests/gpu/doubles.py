"""What the GPU tests share."""

from collections import Counter
from pathlib import Path

from facts import Facts

SCRIPTS = Path(__file__).parent / "programs"


def facts_of(job):
    """Of the process that recorded the most."""
    return Facts(max(job.trace_files(), key=lambda path: path.stat().st_size))


def totals(facts, name, until=None):
    """The latest totals of a memory."""
    ticks = facts.ticks(until)
    return [t for tick in ticks for t in tick.totals if facts.memories[t.memory] == name][-1]


def failures(facts):
    return [tick.failure for tick in facts.ticks() if tick.HasField("failure")]


def live_by_label(facts):
    """Live bytes outside the heap, by memory and by the file of the innermost Python frame."""
    live = Counter()
    for site, size in facts.live():
        if site.memory:
            live[facts.memories[site.memory], facts.stack(site.python)[0].file] += size
    return dict(live)
