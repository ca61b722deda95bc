"""The walk for keepers, on one interpreter. scripts/python-matrix tries the others."""

import re
import statistics
import subprocess
import time
from pathlib import Path

import pytest
from facts import Facts
from harness import (
    CHECKED_LIBRARY,
    ENV,
    FIXED_INTERVAL,
    PYTHON,
    Job,
    growing,
    lines_marked,
    wait_until,
)
from interpreter import MINOR, needs_walks

SCRIPTS = Path(__file__).parent / "programs"
LEAKS = SCRIPTS / "keepers.py"
ALWAYS = {"_TFMEMTRACE_WALK_ALWAYS": "1"}

STEADY_LEAK = """
    import time
    kept = []
    for _ in range(150):
        kept.append(b"x" * 200_000)
        time.sleep(0.02)
"""


def walks(job):
    return [walk for path in job.trace_files() for walk in Facts(path).chunk.walks]


def start(job, *arguments):
    """A job that runs until its stdin is closed."""
    preload = {"LD_PRELOAD": str(job.library), "TFMEMTRACE_DIR": str(job.traces)}
    environment = {**ENV, **FIXED_INTERVAL, **preload}
    return subprocess.Popen([PYTHON, *arguments], stdin=subprocess.PIPE, env=environment)


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    job = Job(tmp_path_factory.mktemp("keepers"), CHECKED_LIBRARY)
    with start(job, LEAKS) as process:
        try:
            time.sleep(4)
            wait_until(lambda: time.sleep(0.3) or len(walks(job)) >= 2)
        finally:
            process.kill()
    return job


@pytest.fixture(scope="module")
def findings(killed):
    return {finding["location"]["line"]: finding for finding in growing(killed.report())}


def marked_paths():
    for number, line in enumerate(LEAKS.read_text().splitlines(), 1):
        if marked := re.search(r"# KEPT (\S+) (.+)$", line):
            yield pytest.param(
                number, None if marked[1] == "-" else marked[1], marked[2], id=marked[2]
            )


@needs_walks
@pytest.mark.parametrize(("line", "cause", "path"), list(marked_paths()))
def test_a_killed_job_has_each_keeper_and_cause(findings, line, cause, path):
    finding = findings[line]
    (keeper,) = finding["kept_by"]
    assert (finding["cause"], keeper["path"]) == (cause, path)
    assert 0.8 * finding["bytes"] <= keeper["bytes"] <= finding["bytes"]
    assert f"kept by: {path}" in finding["evidence"][0]


@needs_walks
def test_the_length_is_that_of_the_container_that_grows(findings):
    lengths = {f["kept_by"][0]["path"]: f["kept_by"][0]["length"] for f in findings.values()}
    steps = lengths["Plain.shared[…]"]
    assert steps > 10
    # Not that of a record, of the list of subscribers, or of one label's list.
    assert lengths["records[…][…]"] == pytest.approx(steps, abs=1)
    assert lengths["subscribers[…].__self__.by_label[…][…]"] == pytest.approx(steps, abs=1)
    assert lengths["<unreachable cycle>"] is None


@needs_walks
def test_records_from_several_lines_are_one_finding(findings):
    assert len(findings) == len(list(marked_paths()))
    by_path = {finding["kept_by"][0]["path"]: finding for finding in findings.values()}
    records = by_path["records[…][…]"]
    assert records["bytes"] == pytest.approx(4 * by_path["Plain.shared[…]"]["bytes"], rel=0.1)
    (lines,) = [row for row in records["evidence"] if row.startswith("made at")]
    assert all(f"keepers.py:{line} (" in lines for line in lines_marked(LEAKS, "PART"))


@needs_walks
def test_no_key_or_value_reaches_the_trace(killed):
    (path,) = killed.trace_files()
    content = Facts(path).chunk.SerializeToString()
    assert b"by_user" in content
    assert b"hunter" not in content


@needs_walks
def test_with_the_fixes_nothing_grows_and_nothing_is_walked(job):
    with start(job, LEAKS, "fixed") as process:
        time.sleep(4)
        process.stdin.close()
    assert process.returncode == 0
    assert growing(job.report()) == []
    assert walks(job) == []


def test_it_can_be_turned_off(job):
    job.run(PYTHON, job.script(STEADY_LEAK), TFMEMTRACE_KEEPERS=0, **ALWAYS)
    assert walks(job) == []
    assert growing(job.report())[0]["kept_by"] == []


def test_it_says_why_it_cannot_walk(job):
    job.run(PYTHON, "-X", "tracemalloc", job.script(STEADY_LEAK), **ALWAYS)
    assert walks(job) == []
    why = "tracemalloc, or another hook" if MINOR >= 9 else "that needs Python 3.9"
    assert f"the references that keep memory ({why}" in job.text()


@needs_walks
@pytest.mark.parametrize(
    ("case", "result"),
    [
        ("teardown", "torn down"),
        ("liars", "([], True)"),
        ("threads", "{1999000}"),
        ("forks", "{1792}"),
        ("subinterpreters", "destroyed"),
        ("exit_while_waiting", "exiting"),
    ],
)
def test_constant_walks_change_nothing(tmp_path, case, result):
    job = Job(tmp_path, CHECKED_LIBRARY)
    # Python's debug allocator overwrites what is freed, so a stale pointer would crash the walk.
    options = {"PYTHONMALLOC": "debug", "PYTHONWARNINGS": "ignore", "_TFMEMTRACE_QUIET": 1}
    done = job.run(PYTHON, SCRIPTS / "walked.py", case, **options, **ALWAYS, **FIXED_INTERVAL)
    assert (done.stdout, done.stderr) == (result + "\n", "")
    assert walks(job)


@needs_walks
def test_a_list_and_what_a_comprehension_puts_in_it_are_one_finding(job):
    script = job.script("""
        import random, time
        scores = []
        for _ in range(150):
            scores.extend([random.random() for _ in range(10_000)])
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    [finding] = growing(job.report())
    assert finding["kept_by"][0]["path"] == "scores[…]"
    assert "called by" not in job.text()


@needs_walks
def test_a_walk_does_not_go_on_for_what_start_up_left(job):
    script = job.script("""
        import ctypes, time
        kept, malloc = [], ctypes.CDLL(None).malloc
        for step in range(150):
            kept.append(b"x" * 200_000)
            if step < 12:
                malloc(1 << 20)  # No reference leads to it.
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    assert 0 in walks(job)[0].holders
    assert max(walk.objects for walk in walks(job)) < 1000  # Python alone has over 5,000.


@needs_walks
def test_a_list_that_is_garbage_once_the_work_is_done_keeps_its_name(job):
    script = job.script("""
        import time
        class Trainer:
            def __init__(self):
                self.history, self.step = [], self.run_step
            def run_step(self):
                self.history.append(b"x" * size)
        def train():
            trainer = Trainer()
            for _ in range(150):
                trainer.step()
                time.sleep(0.02)
        size = 200_000
        train()
        time.sleep(1)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL, **ALWAYS)
    [finding] = growing(job.report())
    assert finding["kept_by"][0]["path"] == "train.<locals>.trainer.history[…]"


@needs_walks
@pytest.mark.parametrize(("kept", "of_users"), [("kept", True), ("time.kept", False)])
def test_a_walk_says_whether_a_holder_is_in_the_users_part(job, kept, of_users):
    job.run(PYTHON, job.script(STEADY_LEAK.replace("kept", kept)), **FIXED_INTERVAL)
    walk = walks(job)[-1]
    found = [own for own, holder in zip(walk.of_users, walk.holders, strict=True) if holder]
    assert statistics.mode(found) == of_users


@needs_walks
def test_shared_memory_has_the_keeper_of_its_mapping(job):
    script = job.script("""
        import mmap, time
        batches = []
        for _ in range(150):
            batches.append(mmap.mmap(-1, 1 << 20))
            batches[-1].write(bytes(1 << 20))
            time.sleep(0.02)
    """)
    job.run(PYTHON, script)
    [finding] = growing(job.report())
    assert (finding["memory"], finding["kept_by"][0]["path"]) == ("shared", "batches[…]")


@needs_walks
@pytest.mark.parametrize(
    ("sharers", "paths"),
    [
        ("[logs, logs]", ["logs[…][…]"]),
        ("[logs, other]", []),
        ("[logs, logs, logs]", []),  # So does every tensor share TensorFlow's context.
    ],
)
def test_a_shared_native_block_is_kept_only_by_two_like_items(job, sharers, paths):
    script = job.script(f"""
        import ctypes, time
        logs, other, calloc = [], [], ctypes.CDLL(None).calloc
        calloc.restype = ctypes.c_void_p
        for _ in range(150):
            handle, data = calloc(1, 64), calloc(1, 100_000)
            ctypes.memset(data, 1, 100_000)
            ctypes.c_void_p.from_address(handle).value = data
            for records in {sharers}:
                records.append({{"loss": ctypes.c_void_p(handle)}})
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    [finding] = growing(job.report())
    assert walks(job)
    assert [keeper["path"] for keeper in finding["kept_by"]] == paths
