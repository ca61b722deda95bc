"""One run of a job in programs/pool_jobs.py, and questions about it by the marks on its lines."""

import json

from doubles import SCRIPTS, facts_of
from harness import FIXED_INTERVAL, MIB, ON_DOUBLES, Job, lines_marked

PROGRAM = SCRIPTS / "pool_jobs.py"
NO_GPU = {"CUDA_VISIBLE_DEVICES": "-1"}


def onednn(limit):
    return {"TF_ENABLE_ONEDNN_OPTS": 1, "TF_MKL_ALLOC_MAX_BYTES": limit}


SETTINGS = {
    "gpu_leak": {**ON_DOUBLES, "TFMEMTRACE_CUPTI": 1},
    "gpu_large": {**ON_DOUBLES, "CUDA_DOUBLE_GIB": 12},
    "gpu_async_leak": {**ON_DOUBLES, "TF_GPU_ALLOCATOR": "cuda_malloc_async"},
    "gpu_async": {
        **ON_DOUBLES,
        "TF_GPU_ALLOCATOR": "cuda_malloc_async",
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
        "TF_CPU_BFC_MEM_LIMIT_IN_MB": 64,
        "TF_ENABLE_ONEDNN_OPTS": 0,
    },
    "gpu_direct_and_lru": {
        **ON_DOUBLES,
        "TF_GPU_ALLOCATOR": "cuda_malloc",
        "TF_ENABLE_ONEDNN_OPTS": 0,
    },
    "cpu_leak_until_full": {**NO_GPU, **onednn(128 * MIB)},
    "three_failures": {**ON_DOUBLES, "CUDA_DOUBLE_DEVICES": 3, **onednn(64 * MIB)},
}


def line(mark):
    [number] = lines_marked(PROGRAM, mark)
    return number


class PoolRun(Job):
    def __init__(self, folder, name):
        super().__init__(folder)
        done = self.python(PROGRAM, name, **SETTINGS[name], **FIXED_INTERVAL)
        self.printed = json.loads(done.stdout)
        self.facts = facts_of(self)

    def line_of(self, site):
        return self.facts.line_in(site.launch or site.python, PROGRAM)

    def op_of(self, site):
        return self.facts.texts[self.facts.ops[site.op].type]

    def live_at(self, mark):
        """What a line holds at the end, by memory."""
        sizes = dict.fromkeys(self.facts.memories.values(), 0)
        for site, size in self.facts.live():
            if self.line_of(site) == line(mark):
                sizes[self.facts.memories[site.memory]] += size
        return sizes
