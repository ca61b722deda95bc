"""Real programs under the walk for keepers: a killed service, and jobs that must not notice."""

import functools
import os
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
from facts import Facts
from harness import (
    BUILD,
    ENV,
    FIXED_INTERVAL,
    PROGRAMS,
    PYTHON,
    execute,
    growing,
    lines_marked,
    wait_until,
)
from interpreter import needs_walks

SCRIPTS = Path(__file__).parent / "programs"
SLOW = {"timeout": 1800, "PYTHONHASHSEED": 0}


def walks_by_process(job):
    return [len(Facts(path).chunk.walks) for path in job.trace_files()]


@pytest.mark.heavy
def test_a_killed_gunicorn_service_has_its_keeper(job):
    def serve_until_both_workers_are_walked():
        for _ in range(50):
            direct.open(f"http://127.0.0.1:{listener.getsockname()[1]}/", b"x" * 200).close()
        return sum(count >= 2 for count in walks_by_process(job)) == 2

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    preload = {"LD_PRELOAD": str(job.library), "TFMEMTRACE_DIR": str(job.traces)}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--workers=2", f"--bind=fd://{listener.fileno()}", f"--pythonpath={SCRIPTS}"]
        with subprocess.Popen(
            [PYTHON, "-m", "gunicorn", *options, "service"],
            cwd=job.folder,
            env={**ENV, **FIXED_INTERVAL, **preload, "HOME": str(job.folder)},
            pass_fds=[listener.fileno()],
            start_new_session=True,
        ) as service:
            try:
                wait_until(serve_until_both_workers_are_walked)
            finally:
                os.killpg(service.pid, signal.SIGKILL)
    first = growing(job.report())[0]
    assert [first["location"]["line"]] == lines_marked(SCRIPTS / "service.py")
    assert first["kept_by"][0]["path"] == "service.AUDIT.requests[…][…]"


@needs_walks
@pytest.mark.parametrize("length", [150, 100_000])
def test_an_array_of_objects_is_a_keeper(job, length):
    script = job.script(f"""
        import time
        import numpy as np
        column = np.empty([2, {length}], object)[0]
        for step in range(150):
            column[step] = b"x" * (200_000 + step)
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    [finding] = growing(job.report())
    assert (finding["cause"], finding["kept_by"][0]["path"]) == (None, "column.base[…]")


@needs_walks
@pytest.mark.parametrize(("rows", "cause"), [(3, "views-kept"), (64, None)])
def test_views_are_the_cause_only_if_copies_would_save(job, rows, cause):
    script = job.script(f"""
        import time
        import numpy as np
        embeddings = []
        for step in range(150):
            embeddings.extend(np.ones([64, 512])[:{rows}])
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    [finding] = growing(job.report())
    assert (finding["cause"], finding["kept_by"][0]["path"]) == (cause, "embeddings[…].base")


@needs_walks
def test_an_array_of_objects_need_not_be_whole(job):
    # Python's debug allocator overwrites what is freed, so a stale pointer would crash the walk.
    options = {"PYTHONMALLOC": "debug", "_TFMEMTRACE_WALK_ALWAYS": 1, **FIXED_INTERVAL}
    assert job.run(PYTHON, SCRIPTS / "walked_arrays.py", **options).stdout == "whole\n"
    assert max(walks_by_process(job)) >= 2


@pytest.mark.heavy
def test_a_walk_starts_no_collection_though_traversing_a_tensor_allocates(job):
    script = job.script("""
        import gc, threading, time
        import tensorflow as tf
        collectors = set()
        gc.callbacks.append(lambda *_: collectors.add(threading.get_ident()))
        for _ in range(4):
            gc.disable()
            handles = [tf.Variable(1.0).handle for _ in range(400)]
            gc.enable()  # The next allocation of a container starts a collection.
            time.sleep(0.7)
        del handles
        gc.collect()
        print(collectors == {threading.get_ident()})
    """)
    done = job.run(PYTHON, script, _TFMEMTRACE_WALK_ALWAYS=1, **FIXED_INTERVAL)
    assert done.stdout == "True\n"
    assert max(walks_by_process(job)) >= 4


@functools.cache
def bare_output(script):
    output = execute([PYTHON, SCRIPTS / script], **SLOW).stdout
    assert len(output.splitlines()) >= 2
    return output


@pytest.mark.stress
@pytest.mark.parametrize("script", ["walked_keras.py", "walked_numpy.py"])
class TestAWalkEvery100Milliseconds:
    def test_changes_no_result(self, job, script):
        done = job.run(PYTHON, SCRIPTS / script, _TFMEMTRACE_WALK_ALWAYS=1, **SLOW)
        assert done.stdout == bare_output(script)
        assert max(walks_by_process(job)) >= 10

    def test_is_clean_under_the_sanitizers(self, script):
        execute(["cmake", "--build", BUILD, "--target", "sanitized_walk"], **SLOW)
        runtimes = [
            execute(["c++", f"-print-file-name={name}"]).stdout.strip()
            for name in ("libasan.so", "libstdc++.so")
        ]
        done = execute(
            [PYTHON, SCRIPTS / "sanitized.py", PROGRAMS / "libsanitized_walk.so", SCRIPTS / script],
            LD_PRELOAD=":".join(runtimes),
            # So that the sanitizer knows when each of Python's objects is freed.
            PYTHONMALLOC="malloc",
            # Python frees little at exit, and NumPy's tests ask for more than any machine has.
            ASAN_OPTIONS="detect_leaks=0:allocator_may_return_null=1",
            **SLOW,
        )
        assert done.stdout == bare_output(script)
