"""Marks, and growth for each epoch and step."""

import sys

import pytest
from command_jobs import CACHE_STEP, HISTORY_STEP, PACKAGE, STEPS_PER_EPOCH
from harness import FIXED_INTERVAL, execute, growing, tfmemtrace


def test_an_untraced_job_is_left_alone(tmp_path):
    code = """
import sys, tfmemtrace
tfmemtrace.mark("epoch 1")
assert not {"keras", "tensorflow", "numpy"} & set(sys.modules)
"""
    done = execute([sys.executable, "-c", code], cwd=tmp_path, **PACKAGE)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("", "", [])


def test_growth_per_epoch(runs):
    job = runs["leaky"]
    assert [finding["bytes_per"] for finding in growing(job.report())] == [
        {"epoch": pytest.approx(STEPS_PER_EPOCH * step, rel=0.25)}
        for step in (CACHE_STEP, HISTORY_STEP)
    ]
    assert tfmemtrace("report", job.traces).stdout.count(" MiB per epoch\n") == 2


def test_the_keras_callback_gives_epochs_and_tensorflow_gives_steps(fit):
    (finding,) = growing(fit.report())
    assert finding["bytes_per"] == pytest.approx({"epoch": 20 << 19, "step": 1 << 19}, rel=0.25)


@pytest.mark.parametrize(
    ("marks", "expected"),
    [
        ('mark("start") if step == 0 else step < 20 and mark(f"warm-up {step}")', {}),
        ('[mark(f"batch_{step}/240") for _ in range(32)]', {"batch": 8 << 10}),
        ('mark(step), mark("\\x1b[J\\udcff")', {"mark": 256 << 10, "\\x1b[J\\udcff": 256 << 10}),
    ],
    ids=["not while it grows", "more than are kept", "odd labels"],
)
def test_which_marks_count(job, marks, expected):
    script = job.script(f"""\
        import time
        from tfmemtrace import mark
        kept = []
        for step in range(160):
            kept.append(bytearray(256 << 10))
            {marks}
            time.sleep(0.01)
    """)
    job.python("-S", script, **PACKAGE, **FIXED_INTERVAL)
    (finding,) = growing(job.report())
    assert finding["bytes_per"] == pytest.approx(expected, rel=0.25)
    assert "\x1b" not in tfmemtrace("report", job.traces).stdout
