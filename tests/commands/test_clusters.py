"""Runs of many processes and hosts: one report, which says who grows."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from command_jobs import PACKAGE, SCRIPTS
from facts import Facts
from harness import (
    FIXED_INTERVAL,
    LIBRARY,
    MIB,
    PROGRAMS,
    as_json,
    growing,
    lines_marked,
    tfmemtrace,
)


def config(kind, index, workers=("localhost:1",)):
    return json.dumps({"cluster": {"worker": workers}, "task": {"type": kind, "index": index}})


def labels(job, *settings):
    """Traces a trivial process in each environment, as one run."""
    for env in settings:
        job.run("true", **{"TFMEMTRACE_SAMPLE": "exact", "TFMEMTRACE_RUN": "run", **env})
    return sorted(process["label"] for process in job.report()["processes"])


def on_host(name):
    return {"LD_PRELOAD": f"{LIBRARY} {PROGRAMS}/libhost_name.so", "TEST_HOST": name}


@pytest.fixture
def addresses():
    """Two ports that a server may ask for, and that the kernel gives to nobody meanwhile."""
    with socket.socket() as first, socket.socket() as second:
        for holder in (first, second):
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        yield [f"127.0.0.1:{holder.getsockname()[1]}" for holder in (first, second)]


@pytest.mark.parametrize(
    ("env", "label"),
    [
        ({"TF_CONFIG": config("ps", 2), "SLURM_PROCID": 5}, "ps 2"),
        ({"TF_CONFIG": config("worker", "7")}, "worker 7"),
        ({"TF_CONFIG": '{"task" : {"type": "chief"}, "cluster": {}}'}, "chief 0"),
        ({"TF_CONFIG": config("worker", 900, ["localhost:2222"] * 1000)}, "worker 900"),
        ({"TF_CONFIG": config("\x1b[2J", 0)}, "\\x1b[2J 0"),
        ({"TF_CONFIG": '{"task": [}', "SLURM_PROCID": 5}, "rank 5"),
        ({"TF_CONFIG": '{"task": {"type": 1}}', "PMI_RANK": 4}, "rank 4"),
        ({"OMPI_COMM_WORLD_RANK": 3, "SLURM_PROCID": 0}, "rank 3"),
        ({"PMIX_RANK": 6}, "rank 6"),
    ],
)
def test_labels(job, env, label):
    assert labels(job, env) == [label]


def test_only_the_task_of_tf_config_is_recorded(job):
    labels(job, {"TF_CONFIG": '{"task": {"type": "worker"}, "job": {"args": ["--key=private"]}}'})
    notes = str(Facts(*job.trace_files()).chunk.notes)
    assert "worker" in notes and "private" not in notes


def test_slurms_job_id_joins_hosts_and_a_restart_is_told_apart(job):
    slurm = {"TFMEMTRACE_RUN": "", "SLURM_JOB_ID": 42, "SLURM_NTASKS": 2}
    tasks = [{**slurm, "SLURM_PROCID": rank, **on_host(f"node{rank}")} for rank in (0, 1, 1)]
    assert labels(job, *tasks) == [
        "rank 0 on node0",
        "rank 1 on node1 (#1)",
        "rank 1 on node1 (#2)",
    ]
    assert job.report()["run"] == "slurm-42"


def test_a_label_cannot_choose_where_an_export_goes(job):
    labels(job, {"TF_CONFIG": config("../up", 0)}, {"TF_CONFIG": config("worker", 1)})
    tfmemtrace("export", job.traces, "--format", "tensorboard", "-o", job.folder / "logs")
    folders = {file.parent for file in job.folder.rglob("*tfevents*")}
    assert folders == {job.folder / "logs" / name for name in ("---up-0", "worker-1")}


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_loaders_children_answer_for_their_own_leak_only(job, method):
    job.python("-S", SCRIPTS / "loader.py", method, SLURM_PROCID=3, **FIXED_INTERVAL)
    report = job.report()
    (line,) = lines_marked(SCRIPTS / "loader.py")
    names = {process["label"]: process["pid"] for process in report["processes"]}
    findings = growing(report)
    assert [finding["location"]["line"] for finding in findings] == [line, line]
    assert all(f["process"] == f"child {names[f['process']]} of rank 3" for f in findings)
    assert [peak["process"] for peak in report["peaks"] if peak["bytes"] > 150 * MIB] == ["rank 3"]
    # The pool may end its children with a signal, which is no reason to fail.
    assert as_json("check", job.traces, "--suppress", "loader.py:load")["passed"]
    (change,) = as_json("diff", job.traces, job.traces)["changes"]
    assert (change["status"], len(change["after"]["findings"])) == ("remains", 2)


def test_a_leak_in_one_of_two_tensorflow_workers(job, addresses):
    script = SCRIPTS / "worker.py"

    def run_worker(index):
        env = {"TF_CONFIG": config("worker", index, addresses), "no_proxy": "127.0.0.1"}
        preload = f"{LIBRARY} {PROGRAMS}/libloopback.so"
        job.python(
            script, TFMEMTRACE_RUN="job", LD_PRELOAD=preload, **env, **PACKAGE, **FIXED_INTERVAL
        )

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run_worker, (0, 1)))
    report = job.report()
    (finding,) = growing(report)
    assert (finding["process"], [finding["location"]["line"]]) == ("worker 1", lines_marked(script))
    assert "most of all in worker 1" in job.text()

    (first,) = (p["trace"] for p in report["processes"] if p["label"] == "worker 0")
    assert as_json("diff", job.traces, first)["summary"] == "AFTER has no trace of worker 1."
