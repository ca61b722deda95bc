"""tfmemtrace explain on real logs, on parts of them, and on what pasting does to them."""

import gzip
import itertools
import json
import random
import re
import sys
import textwrap
from pathlib import Path

import pytest
from harness import COMMAND, MIB, execute, tfmemtrace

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
        return " ".join(self.text(log).split())

    def events(self, log, kind=None):
        document = json.loads(self.text(log, "--format", "json"))
        assert document["schema_version"] == 1
        return [event for event in document["events"] if kind in (None, event["kind"])]

    def one(self, log, kind=None):
        (event,) = self.events(log, kind)
        return event


@pytest.fixture
def explain(tmp_path):
    return Explain(tmp_path)


@pytest.mark.parametrize("name", READINGS)
def test_real_failures(explain, name):
    event = explain.one(sample(name), "oom")
    assert reading(event) == READINGS[name]
    assert event["count"] == 1
    assert event["approximate"] == (["limit_bytes"] if name.startswith("tf222") else [])
    lines = explain.text(sample(name)).split("\n\n")[0].splitlines()
    assert len(lines) <= 11 and max(map(len, lines)) <= 100
    gpu_advice = re.search("mixed_float16|nvidia-smi|cuda_malloc", " ".join(event["advice"]))
    assert bool(gpu_advice) == ("gpu" in name)


def test_the_whole_page(explain):
    assert explain.text(sample(FRAGMENTED), COLUMNS=100) == textwrap.dedent("""\
        OUT OF MEMORY  bfc_cpu_allocator_for_gpu could not allocate 8.0 MiB for op Fill (line 1)
          tensor       [2097152] float = 8.0 MiB; 4.0 MiB as float16
          pool         in use 29 MiB, reserved 62 MiB, limit 64 MiB, largest free block 3.0 MiB
          layout       █▐▌████▌█▐▌███▐▌█▐████▐▌·▐██▌█▐▌████▌█▐████▐▌█▐█··  █ used  · free
          chunks       29 × 1.0 MiB = 29 MiB
          why          Fragmented. 33 MiB of the pool is free, but in pieces too small for the 8.0 MiB
                       request: the largest is 3.0 MiB.
          fix          Keep tensor shapes the same from step to step: pad or bucket the inputs.
                       Do without the pool: set TF_CPU_ALLOCATOR_USE_BFC=false.
        """)  # noqa: E501


def test_current_tensorflow(explain):
    done = execute(
        [sys.executable, HERE / "programs/fill_pool.py"],
        CUDA_VISIBLE_DEVICES="",
        TF_CPP_MIN_LOG_LEVEL=0,
        TF_CPP_VMODULE="bfc_allocator=3",
        TF_ENABLE_ONEDNN_OPTS=0,
        TF_CPU_ALLOCATOR_USE_BFC="true",
        TF_CPU_BFC_MEM_LIMIT_IN_MB=64,
    )
    kept = int(done.stdout)
    failure, allocations = explain.events(done.stderr)
    assert (failure["allocator"], failure["op"], failure["diagnosis"]) == (CPU, "Fill", "exhausted")
    assert (failure["requested_bytes"], failure["limit_bytes"]) == (4 * MIB, 64 * MIB)
    assert failure["chunks"][0] == {"bytes": 4 * MIB, "count": kept}
    assert 0 <= failure["in_use_bytes"] - kept * 4 * MIB < 4096
    assert 0 < failure["largest_free_bytes"] < 4 * MIB
    assert allocations["largest"][0]["count"] == kept


def prefixed(prefix):
    return lambda log: "".join(prefix.format(n) + s for n, s in enumerate(log.splitlines(True)))


def as_powershell_wraps(log):
    lines = [textwrap.wrap(line, 119, break_on_hyphens=False) for line in log.splitlines()]
    return "\r\n".join(" \r\n".join(parts) for parts in lines).encode("utf-16")


PASTED = {
    "quoted": prefixed("> "),
    "fenced": lambda log: f"It says:\n```\n{log}```\nWhy?",
    "spaces": lambda log: re.sub(r"[ \t]+", " ", log),
    "no-break-spaces": lambda log: log.replace(" ", "\xa0"),
    "one-line": lambda log: log.replace("\n", " "),
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "utf-16": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda log: log.encode("utf-16-be"),
    "powershell": as_powershell_wraps,
    "gzip": lambda log: gzip.compress(log.encode()),
    "colour": lambda log: re.sub(r"\d+", "\x1b[1;31m\\g<0>\x1b[0m", log),
    "keras-2": prefixed("{}/900 [==>.......] - ETA: 9s - loss: 0.21\b\b\b"),
    "keras-3": prefixed("\r\x1b[1m {}/900\x1b[0m ━━━━━━━━ 2s 9ms/step - loss: 0.21"),
    "tqdm": prefixed("\r 45%|████▌     | {}/900 [00:04<00:05, 9.1it/s]"),
    "slurm": prefixed(" 3: "),
    "slurm-and-keras": lambda log: prefixed("3: ")(re.sub(STAMP, "\r 7/900 - 2s", log, count=6)),
    "mpi": prefixed("[1,3]<stderr>:"),
    "kubectl": prefixed("[pod/trainer-0/tf] 2026-12-25T04:11:22.{:09}Z "),
    "containerd": prefixed("2026-12-25T04:11:22.{:09}Z stderr F "),
    "ray": prefixed("\x1b[36m(Worker pid=812, ip=10.0.0.4)\x1b[0m "),
    "docker-json": lambda log: "\n".join(json.dumps({"log": s}) for s in log.splitlines(True)),
    "no-stamp": lambda log: re.sub(STAMP, "", log),
    "chunk-at": lambda log: re.sub(r" next \d+", "", log.replace("InUse at ", "Chunk at 0x")),
    "old-bins": lambda log: log.replace("chunks. ", "chunks. 0B client-requested for chunks. "),
    "windows": lambda log: re.sub(r" at (?:0x)?(\w+) ", lambda m: f" at {m[1].upper():0>16} ", log),
}


@pytest.mark.parametrize("form", PASTED)
@pytest.mark.parametrize("name", ["tf114-bfc-oom", FRAGMENTED, "tf214-gpu-async-oom"])
def test_pasted_forms(explain, name, form):
    assert reading(explain.one(PASTED[form](sample(name)))) == READINGS[name]


def interleaved(*logs):
    rows = itertools.zip_longest(*(log.splitlines(True) for log in logs), fillvalue="")
    return "".join(itertools.chain.from_iterable(rows))


@pytest.mark.parametrize(
    "tag", ["{}: ", "[1,{}]<stderr>:", "(Worker pid={}) ", "[pod/w-{}/tf] ", "w_{}  | ", "w-{} tf "]
)
def test_interleaved_workers(explain, tag):
    logs = [prefixed(tag.format(n))(sample(name)) for n, name in enumerate(READINGS)]
    events = sorted(explain.events(interleaved(*logs), "oom"), key=lambda event: event["worker"])
    assert [reading(event) for event in events] == list(READINGS.values())


def test_mixed_dumps_with_no_prefix_give_only_shared_figures(explain):
    log = interleaved(sample(FRAGMENTED), sample("tf214-gpu-oom"))
    events = explain.events(log)
    assert [event["requested_bytes"] for event in events] == [8388608, 4994304]
    assert {event[field] for event in events for field in FIGURES[1:]} == {None}
    assert "Several dumps are mixed" in explain.prose(log)

    twins = explain.one(interleaved(sample("tf214-gpu-oom"), sample("tf214-gpu-oom")))
    assert (twins["count"], twins["in_use_bytes"], twins["diagnosis"]) == (2, 64 * MIB, "exhausted")


def test_repeats_are_folded_and_different_failures_are_not(explain):
    events = explain.events((sample(FRAGMENTED) + sample("tf219-bfc-oom")) * 3)
    assert [event["count"] for event in events] == [3, 3]
    assert [reading(event) for event in events] == [READINGS[FRAGMENTED], READINGS["tf219-bfc-oom"]]


def test_root_errors_are_one_failure(explain):
    log = sample("tf214-gpu-oom")
    error = re.search("OOM when.*GPU_0_bfc", log)[0]
    log += f"2 root error(s) found.\n  (0) RESOURCE_EXHAUSTED:  {error}\n  (1) {error}\n"
    assert explain.one(log)["count"] == 1


def test_parts_of_a_dump(explain):
    log = sample(FRAGMENTED)
    head = explain.one(log[: log.index("Free  at") + 400])
    assert reading(head) == (CPU, "Fill", 8388608, None, None, None, "unknown")
    tail = explain.one(log[log.rindex("Free  at") :])
    assert reading(tail) == (CPU, "Fill", 8388608, 30408960, 64 * MIB, None, "fragmented")
    stats = explain.one(log[log.index("Limit:") : log.index("NumAllocs")])
    assert reading(stats) == (None, None, None, 30408960, 64 * MIB, None, "unknown")
    for cut in ["(rounded to 83", "to allocate 8", "memory_limit_: 671", "30408"]:
        event = explain.one(log[: log.index(cut) + len(cut)])
        for field, right in zip(FIGURES, READINGS[FRAGMENTED][2:], strict=False):
            assert event[field] in (None, right), cut


def test_the_format_before_1_2_with_the_request_last(explain):
    event = explain.one("""
I tensorflow/core/common_runtime/bfc_allocator.cc:660] Bin for 3.00MiB was 2.00MiB, Chunk State:
I tensorflow/core/common_runtime/bfc_allocator.cc:678] Chunk at 0x7f9300200000 of size 4194304
I tensorflow/core/common_runtime/bfc_allocator.cc:687] Free at 0x7f9300000000 of size 2097152
I tensorflow/core/common_runtime/bfc_allocator.cc:687] Free at 0x7f9300600000 of size 2097152
I tensorflow/core/common_runtime/bfc_allocator.cc:693]      Summary of in-use Chunks by size:
I tensorflow/core/common_runtime/bfc_allocator.cc:696] 1 Chunks of size 4194304 totalling 4.00MiB
I tensorflow/core/common_runtime/bfc_allocator.cc:700] Sum Total of in-use chunks: 4.00MiB
I tensorflow/core/common_runtime/bfc_allocator.cc:702] Stats:
Limit:                     8388608
InUse:                     4194304
W bfc_allocator.cc:275] Ran out of memory trying to allocate 3.00MiB.  See logs for memory state.
W op_kernel.cc:993] Resource exhausted: OOM when allocating tensor with shape[768,1024]
""")
    assert reading(event) == (None, None, 3 * MIB, 4 * MIB, 8 * MIB, 2 * MIB, "fragmented")
    assert event["approximate"] == ["requested_bytes"]
    assert event["tensor"] == {"shape": [768, 1024], "type": None, "bytes": None}


def test_a_request_above_the_limit(explain):
    log = sample(FRAGMENTED).replace("8388608)", "1073741824)").replace("[2097152]", "[268435456]")
    assert explain.one(log)["diagnosis"] == "request-too-large"


def test_equal_chunks_suggest_accumulation(explain):
    log = sample(FRAGMENTED)
    many = log.replace("29 Chunks of size 1048576", "464 Chunks of size 65536")
    assert "464 equal chunks suggest" in explain.prose(many)
    assert "equal chunks" not in explain.prose(log)


@pytest.mark.parametrize(
    ("shape", "size"),
    [
        ("[64,224,224,3] and type float", 64 * 224 * 224 * 3 * 4),
        ("[3, 5] and type half", 30),
        ("[] and type complex128", 16),
        ("[1000] and type string", None),
        ("[4294967296,4294967296] and type double", None),
    ],
)
def test_an_error_alone(explain, shape, size):
    event = explain.one(
        f"ResourceExhaustedError: OOM when allocating tensor with shape{shape} on /device:GPU:0 "
        "by allocator GPU_0_bfc\n\t [[{{node model/conv/Conv2D}}]]\n\t [[{{node loss/mul}}]]\n"
    )
    assert reading(event) == ("GPU_0_bfc", "model/conv/Conv2D", size, None, None, None, "unknown")


def test_what_a_smaller_tensor_would_take(explain):
    text = explain.prose("OOM when allocating tensor of shape [64,512,512] and type double")
    assert "= 128 MiB; 64 MiB at half the batch (axis 0), 32 MiB as float16" in text
    assert "float16" not in explain.prose("OOM when allocating tensor of shape [9] and type int32")


@pytest.mark.parametrize(
    ("log", "op", "size"),
    [
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 4096 bytes.", None, 4096),
        ("ResourceExhaustedError: failed to allocate memory [Op:AddV2]", "AddV2", None),
        ("Failed to allocate 1048576 bytes for tensor conv1/kernel", "conv1/kernel", MIB),
    ],
)
def test_other_errors(explain, log, op, size):
    assert reading(explain.one(log)) == (None, op, size, None, None, None, "unknown")


@pytest.mark.parametrize("middle", [" with freed_by_count=0. ", ". ", ". \n"])
def test_the_harmless_warning(explain, middle):
    log = "".join(
        f"W bfc_allocator.cc:239] Allocator (GPU_0_bfc) ran out of memory trying to allocate {size}"
        f"{middle}The caller indicates that this is not a failure, but may mean that there could\n"
        for size in ["2.50GiB", "1.00GiB"]
    )
    event = explain.one(log)
    assert (event["kind"], event["count"], event["requested_bytes"]) == ("oom-warning", 2, 5 << 29)
    assert explain.text(log).startswith("NOT A FAILURE")
    assert reading(explain.one(log + sample(FRAGMENTED), "oom")) == READINGS[FRAGMENTED]
    assert "Nothing is needed" not in explain.text(log + sample(FRAGMENTED))


def test_refusals_that_the_pool_survived(explain):
    log = sample("tf214-gpu-driver-refuses")
    event = explain.one(log[: log.index("Allocator (")])
    assert (event["kind"], event["count"]) == ("driver-refusal", 12)
    assert event["requested_bytes"] == 64 * MIB


@pytest.mark.parametrize(
    ("rates", "trend"),
    [([0.5, 0.2, 0.04], "settling"), ([0.3, 0.35, 0.3], "churning"), ([0.3], "unknown")],
)
def test_pool_allocator(explain, rates, trend):
    report = (
        "{} pool_allocator.cc:247] PoolAllocator: After {} get requests, put_count=4331 "
        "evicted_count=1000 eviction_rate=0.230894 and unsatisfied allocation rate={}\n"
    )
    log = report.format("W", 0, 0)
    for n, rate in enumerate(rates):
        log += report.format("I", 3_000_000_000, rate)
        log += f"I pool_allocator.cc:259] Raising pool_size_limit_ from {100 + n} to {101 + n}\n"
    event = explain.one(log)
    assert (event["kind"], event["trend"], event["count"]) == ("pool-churn", trend, len(rates) + 1)
    assert (event["get_requests"], event["unsatisfied_rate"]) == (3_000_000_000, rates[-1])
    assert (event["raises"], event["limit_buffers"]) == (len(rates), 100 + len(rates))
    assert "not a leak" in explain.prose(log)


@pytest.mark.parametrize(
    ("name", "count"),
    [("tf114-bfc-vmodule", 32), ("tf211-bfc-vmodule", 20), ("tf219-bfc-vmodule", 16)],
)
def test_bfc_vmodule(explain, name, count):
    log = sample(name)
    event = explain.one(log)
    sizes = [int(size) for size in re.findall(r"DeallocateRaw \S+ (\d+)", log)]
    assert (event["allocator"], event["count"], event["frees"]) == (CPU, count, count)
    assert (event["total_bytes"], event["unmatched_frees"]) == (sum(sizes), 0)
    assert (event["largest"][0]["largest_bytes"], event["final_bytes"]) == (4 * MIB, 0)
    assert event["peak_bytes"] == max(point["bytes"] for point in event["usage"])
    # BFC's own peak includes its padding.
    if peaks := re.findall(r"New Peak memory usage of (\d+)", log):
        assert 0.9 * int(peaks[-1]) < event["peak_bytes"] <= int(peaks[-1]) < event["pool_bytes"]


@pytest.mark.parametrize("name", ["tf114-log-memory", "tf219-log-memory", "tf219-log-memory-bfc"])
def test_log_memory(explain, name):
    log = sample(name)
    events = explain.events(log)
    tensors = re.findall(r'TensorAllocation.*name: "(.*)" tensor.*requested_bytes: (\d+)', log)
    without_id = len(re.findall(r"TensorDeallocation(?!.*allocation_id)", log))
    assert sum(event["count"] for event in events) == len(tensors)
    assert sum(event["total_bytes"] for event in events) == sum(int(size) for _, size in tensors)
    assert sum(event["unmatched_frees"] for event in events) == without_id
    fill = next(op for op in events[-1]["busiest"] if op["name"] == "myfill")
    assert fill["total_bytes"] == sum(int(size) for op, size in tensors if op == "myfill")
    assert f"cannot match {without_id} of" in explain.prose(log)


def test_the_short_forms(explain):
    log = """
2026-01-31 23:59:59.000000: I Allocating 1024 bytes for tensor bias
2026-01-31 23:59:59.500000: I Pool usage: 1024 of 8388608
2026-02-01 00:00:00.000000: I Allocating 2,097,152 bytes for tensor conv1/weights:0
2026-02-01 00:00:00.500000: I Allocating 1024 bytes for tensor bias
2026-02-01 00:00:01.000000: I Pool usage: 2 MiB of 8 MiB
"""
    event = explain.one(log)
    assert (event["count"], event["per_second"], event["pool_bytes"]) == (3, 1.5, 8 * MIB)
    assert [(n["name"], n["count"]) for n in event["largest"]] == [
        ("conv1/weights:0", 1),
        ("bias", 2),
    ]
    assert [(p["seconds"], p["bytes"]) for p in event["usage"]] == [(0.5, 1024), (2, 2 * MIB)]
    assert "25% of the 8.0 MiB pool" in explain.prose(log)
    assert "no frees" in explain.prose(log)


KILLED = "Killed process 812 (python3) total-vm:9000kB, anon-rss:4096kB, file-rss:0kB"


@pytest.mark.parametrize(
    ("log", "fields"),
    [
        (f"[ 91.2] Out of memory: {KILLED}", {"killer": "kernel", "anon_rss_bytes": 4 * MIB}),
        (f"Memory cgroup out of memory: {KILLED}", {"killer": "cgroup", "process": "python3"}),
        ("slurmstepd: error: Detected 1 oom-kill event(s) in step 7.batch", {"killer": "slurm"}),
        ("error: Detected 1 oom_kill event in StepId=7.0. Some of the", {"killer": "slurm"}),
        ("slurmstepd: error: Exceeded job memory limit", {"killer": "slurm"}),
        ("srun: error: node3: task 0: Out Of Memory", {"killer": "slurm"}),
        ("      Reason:       OOMKilled", {"killer": "container"}),
        ("Allocation of 99 exceeds 10% of free system memory.", {"requested_bytes": 99}),
        ("Allocation of 99 exceeds 10% of system memory.", {"kind": "large-allocation"}),
    ],
)
def test_host_memory(explain, log, fields):
    assert fields.items() <= explain.one(log).items()
    assert "tfmemtrace run -- " in explain.prose(log)


UNRELATED = f"""
Rate Limit: 100 requests
HeapAlloc: 5
Allocating 4 workers
Failed to allocate 2 ports
except tf.errors.ResourceExhaustedError:
InvalidArgumentError: Incompatible shapes [Op:AddV2]
"OOMKilled": false,
Killed process 12 at the user's request
{"*" * 120}
"""


@pytest.mark.parametrize(
    "log", ["", UNRELATED, random.Random(1).randbytes(MIB)], ids=["empty", "unrelated", "binary"]
)
def test_a_log_with_no_messages(explain, log):
    assert explain.events(log) == []
    assert re.fullmatch("No allocator messages.*TF_CPP_VMODULE.*\n", explain.text(log))


def test_a_huge_line_in_little_memory(explain):
    explain.path.write_bytes(gzip.compress(b"loss 0.5 " * 12_000_000, 1))
    with explain.path.open("ab") as file:
        file.write(gzip.compress(sample(FRAGMENTED).encode()))
    command = ["prlimit", f"--data={64 * MIB}", COMMAND, "explain", explain.path, "--format=json"]
    (event,) = json.loads(execute(command).stdout)["events"]
    assert reading(event) == READINGS[FRAGMENTED]


def test_too_many_events_are_counted(explain):
    log = "".join(f"Failed to allocate {n} bytes for tensor t{n}\n" for n in range(250))
    document = json.loads(explain.text(log, "--format", "json"))
    assert (len(document["events"]), document["omitted_messages"]) == (200, 50)
    assert len(explain.text(log).splitlines()) < 30


def test_a_log_cannot_drive_the_terminal(explain):
    text = explain.text("Out of memory: Killed process 1 (a\x1b]0;b\x07\x9b\u202ec) total-vm:1kB")
    assert text.startswith("KILLED") and text.isascii() and text.replace("\n", "").isprintable()


def test_a_pipe():
    assert "Fragmented" in tfmemtrace("explain", "-", stdin=sample(FRAGMENTED)).stdout


@pytest.mark.parametrize(
    ("name", "reason"),
    [("gone.log", "No such file"), (".", "Is a directory"), ("1.tfmt", "tfmemtrace report")],
)
def test_unreadable_input(tmp_path, name, reason):
    done = tfmemtrace("explain", tmp_path / name, status=2)
    assert reason in done.stderr and not done.stdout
