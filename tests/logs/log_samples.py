"""The sample logs, their right readings, and a way to explain any text."""

import json
from pathlib import Path

from harness import MIB, tfmemtrace, words

HERE = Path(__file__).parent
SAMPLES = HERE / "samples"
CPU = "bfc_cpu_allocator_for_gpu"
FIGURES = ("requested_bytes", "in_use_bytes", "limit_bytes", "largest_free_bytes")
FIELDS = ("allocator", "op", *FIGURES, "diagnosis")
READINGS = {
    "tf114-bfc-oom": (CPU, None, 4194304, 66072576, 64 * MIB, 1036288, "exhausted"),
    "tf219-bfc-oom": (
        CPU, "rnd_15/RandomUniform", 4194304, 62926848, 64 * MIB, 2084864, "exhausted",
    ),
    "tf219-bfc-oom-fragmented": (CPU, "Fill", 8388608, 30408960, 64 * MIB, 3145728, "fragmented"),
    "tf222-bfc-oom-verbose": (CPU, "Fill", 4194304, 62914816, 64 * MIB, 2096896, "exhausted"),
    "tf214-gpu-oom": ("GPU_0_bfc", "Fill", 4994304, 64 * MIB, 64 * MIB, 0, "exhausted"),
    "tf214-gpu-driver-refuses": (
        "GPU_0_bfc", "Fill", 4994304, 44166656, 837812224, 1735424, "device-full",
    ),
    "tf214-gpu-async-oom": (
        "gpu_async_0", "Fill", 4994304, 1070433864, 64 * MIB, None, "exhausted",
    ),
    "tf214-gpu-cuda-malloc-oom": ("gpu_debug", "Fill", 4994304, None, None, None, "unknown"),
}  # fmt: skip
FRAGMENTED = "tf219-bfc-oom-fragmented"
STAMP = r"(?m)^\d{4}-\d\d-\d\d \S+ "


def sample(name):
    return (SAMPLES / f"{name}.log").read_text()


def reading(event):
    return tuple(event[field] for field in FIELDS)


class Explain:
    def __init__(self, folder):
        self.path = folder / "job.log"

    def text(self, log, *options, **env):
        self.path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return tfmemtrace("explain", self.path, *options, **env).stdout

    def prose(self, log):
        return words(self.text(log))

    def events(self, log, kind=None):
        document = json.loads(self.text(log, "--format", "json"))
        assert document["schema_version"] == 1
        return [event for event in document["events"] if kind in (None, event["kind"])]

    def one(self, log, kind=None):
        (event,) = self.events(log, kind)
        return event
