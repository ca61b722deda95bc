"""export: each format is read by its real consumer, and agrees with the report."""

import re
import sys
from types import ModuleType

import pytest
from command_jobs import SCRIPTS
from harness import MIB, execute, lines_marked, refusal, tfmemtrace


def pprof(profile, *arguments):
    done = execute(["go", "tool", "pprof", "-unit=B", *arguments, profile])
    assert done.stderr == ""
    return done.stdout


def folded(job, *arguments):
    lines = tfmemtrace("export", job.traces, "--format", "folded", *arguments).stdout.splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines)
    return [(stack.split(";"), int(size)) for stack, size in pairs]


def live_by_subsystem(job):
    return {total["subsystem"]: total["bytes"] for total in job.report()["subsystems"]}


def test_pprof(fit, tmp_path):
    profile = tmp_path / "heap.pb.gz"
    tfmemtrace("export", fit.traces, "--format", "pprof", "-o", profile)
    assert profile.read_bytes()[:2] == b"\x1f\x8b"
    live = live_by_subsystem(fit)
    top = pprof(profile, "-top", "-lines", "-sample_index=inuse_space")
    assert f"of {sum(live.values())}B total" in top
    (line,) = lines_marked(SCRIPTS / "fit.py")
    assert re.search(rf"on_train_batch_end \(fit.py\) \S+/fit.py:{line}\n", top)
    assert re.search(r"^ +0 .* <module> \(fit.py\)", top, re.M), "the script is a root, not a leaf"
    tags = pprof(profile, "-tags", "-tagshow=subsystem")
    assert {name: float(size) for size, name in re.findall(r"([\d.]+)B \(.*\): (.+)", tags)} == live


def test_folded_totals_are_the_reports(fit):
    assert sum(size for _, size in folded(fit)) == sum(live_by_subsystem(fit).values())
    peaks = fit.report()["peaks"]
    assert sum(size for _, size in folded(fit, "--view", "peak")) == sum(p["bytes"] for p in peaks)


def test_a_stack_goes_from_the_script_through_python_to_native_code(fit):
    stack, _ = max(folded(fit, "--view", "growth"), key=lambda pair: pair[1])
    (line,) = lines_marked(SCRIPTS / "fit.py")
    (leak,) = (i for i, frame in enumerate(stack) if frame.endswith(f"(fit.py:{line})"))
    assert stack[0].startswith("<module> (fit.py:") and stack[leak + 1].startswith("ones (")
    assert len(stack) > leak + 2 and not any(".py:" in frame for frame in stack[leak + 2 :])
    assert not any("_PyEval_EvalFrame" in frame for stack, _ in folded(fit) for frame in stack)
    assert any(
        frame.startswith("op ") for stack, _ in folded(fit, "--view", "peak") for frame in stack
    )


def test_a_name_cannot_add_frames_or_reach_the_terminal(runs):
    job = runs["renamed"]
    stack, _ = max(folded(job, "--view", "growth"), key=lambda pair: pair[1])
    assert stack[1] == f"load (a,b \\x1b[31m.py:{job.line('CACHE')})"


def test_tensorboard(fit, tmp_path, monkeypatch):
    # TensorBoard's own switch for reading without TensorFlow, which is slow to import.
    monkeypatch.setitem(sys.modules, "tensorboard.compat.notf", ModuleType("notf"))
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for _ in range(2):
        tfmemtrace("export", fit.traces, "--format", "tensorboard", "-o", tmp_path / "logs")
    (file,) = (tmp_path / "logs").glob("process-*/*")
    events = EventAccumulator(str(file), size_guidance={"scalars": 0}).Reload()
    scalars = {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}
    report = fit.report()
    live = {f"live_MiB/{name}": size / MIB for name, size in live_by_subsystem(fit).items()}
    moments = zip(*([event.value for event in scalars[tag]] for tag in live), strict=True)
    assert pytest.approx(tuple(live.values()), rel=1e-6) in moments
    (process,) = report["processes"]
    rss = scalars["process_MiB/rss"]
    assert rss[-1].step == round(1000 * process["seconds"])
    assert pytest.approx(process["rss"]["bytes"] / MIB, rel=1e-6) in [event.value for event in rss]
    (pool,) = {peak["memory"] for peak in report["peaks"]} - {"host"}
    in_use, reserved = (scalars[f"pools_MiB/{pool}/{name}"] for name in ("in_use", "reserved"))
    assert 0 < max(event.value for event in in_use) <= reserved[-1].value


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--format", "tensorboard"],
        ["--format", "tensorboard", "-o", "logs", "--view", "peak"],
        ["--format", "tensorboard", "-o", "train.py"],
        ["--format", "pprof", "-o", "no/such/folder"],
    ],
)
def test_bad_usage(runs, arguments):
    job = runs["fixed"]
    refusal(tfmemtrace("export", job.traces, *arguments, cwd=job.folder, status=2))
