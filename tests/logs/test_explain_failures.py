"""tfmemtrace explain on real failures, on parts of them, and on what pasting does to them."""

import gzip
import itertools
import json
import re
import sys
import textwrap

import pytest
from harness import MIB, execute
from log_samples import CPU, FIGURES, FRAGMENTED, HERE, READINGS, STAMP, reading, sample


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
