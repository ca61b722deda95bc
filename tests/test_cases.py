"""Whole jobs on real TensorFlow, from the preload to the first finding.

TFMEMTRACE_TEST_PYTHON chooses another interpreter. The `stress` cases repeat a family.
"""

from pathlib import Path

import pytest
from harness import PYTHON, ROOT, growing, lines_marked

EXAMPLES = {
    "data_cache_after_repeat": "cache_after_repeat",
    "eager_kept_predictions": "kept_predictions",
    "function_retracing": "retracing",
    "session_ops_in_loop": "ops_in_loop",
}
# At the default interval these have so few samples that luck could now and then decide a verdict.
FEW_SAMPLES = [
    "eager_kernel_cache",
    "eager_tape",
    "function_retracing",
    "session_ops_in_loop",
    "healthy_data_autotune",
    "healthy_replay_buffer",
]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.stress)


def program(name):
    return ROOT / (
        f"examples/{EXAMPLES[name]}.py" if name in EXAMPLES else f"tests/cases/{name}.py"
    )


def report_on(job, name, *arguments, **env):
    job.run(PYTHON, program(name), *arguments, **env)
    return job.report()


def sampling_of(name):
    return {"TFMEMTRACE_SAMPLE": "64K"} if name in FEW_SAMPLES else {}


@pytest.mark.parametrize(
    ("name", "subsystem", "cause"),
    [
        ("data_cache_after_repeat", "tf.data", "cache-after-repeat"),
        ("data_iterators_kept", "tf.data", "iterators-kept"),
        ("data_prefetch_strings", "tf.data", "prefetch-buffer"),
        ("data_generator_state", "tf.data", "callback-state"),
        ("data_shuffled_again", "tf.data", "pipeline-extended-in-loop"),
        slow("data_shuffle_filling", "tf.data", "shuffle-buffer"),
        slow("data_parallel_map", "tf.data", "parallel-buffer"),
        slow("data_interleave", "tf.data", "interleave-buffer"),
        slow("data_cache_too_large", "tf.data", "cache-filling"),
        slow("data_datasets_kept", "tf.data", "datasets-kept"),
        slow("data_batches_kept", "tf.data", "elements-kept"),
        ("session_ops_in_loop", "session", "ops-added-in-loop"),
        ("session_not_closed", "session", "sessions-not-closed"),
        slow("session_fetch_sets", "session", "executor-per-fetch-set"),
        slow("session_writers", "session", "writers-not-closed"),
        ("function_retracing", "tf.function", "retracing"),
        slow("function_xla_shapes", "tf.function", "xla-recompiles"),
        slow("function_outputs_kept", "tf.function", "tensors-kept"),
        slow("function_models_loaded", "tf.function", "models-loaded-in-loop"),
        ("keras_models_built", "keras", "models-built-in-loop"),
        slow("keras_callback_history", "keras", None),
        slow("eager_kept_predictions", "eager", "tensors-kept"),
        slow("eager_tape", "eager", "gradient-tape"),
        ("eager_kernel_cache", "eager", "eager-kernel-cache"),
        slow("profiler_running", "tf.function", "profiler-running"),
        ("python_small_objects", "python", None),
    ],
)
def test_the_first_finding_is_the_leak(job, name, subsystem, cause):
    report = report_on(job, name, **sampling_of(name))
    assert report["verdict"] == "growing", report["summary"]
    first = report["findings"][0]
    assert Path(first["location"]["file"]) == program(name)
    assert first["location"]["line"] in lines_marked(program(name))
    assert (first["subsystem"], first["cause"]) == (subsystem, cause)
    assert first["advice"]
    # None of these starts a thread that it could join.
    assert "threads-pile-up" not in [each["cause"] for each in report["findings"]]


def test_fetched_arrays_that_are_kept_are_not_blamed_on_a_growing_graph(job):
    first = report_on(job, "fetches_kept")["findings"][0]
    assert first["location"]["line"] in lines_marked(program("fetches_kept"))
    assert (first["cause"], first["kept_by"][0]["path"]) == ("tensors-kept", "results[…]")


@pytest.mark.stress
@pytest.mark.parametrize("name", ["profiler_running", "data_shuffled_again"])
def test_the_advised_fix_stops_the_growth(job, name):
    assert growing(report_on(job, name, "--fixed")) == []


@pytest.mark.parametrize(
    "name",
    [
        "healthy_data_autotune",
        "healthy_replay_buffer",
        slow("healthy_keras_epochs"),
        slow("healthy_load_halfway"),
        slow("healthy_models_reloaded"),
        slow("healthy_function_buckets"),
        slow("healthy_session_per_trial"),
    ],
)
def test_a_healthy_job_is_not_growing(job, name):
    report = report_on(job, name, **sampling_of(name))
    assert report["verdict"] in ("steady", "fragmented"), report["findings"][:1]


def test_a_job_that_only_starts_up_has_no_leak(job):
    report = report_on(job, "healthy_keras_start_up", **sampling_of("healthy_keras_start_up"))
    assert growing(report) == []
    assert report["verdict"] == "steady" or "may be start-up" in report["summary"]


def test_a_cache_that_is_complete_is_not_growing(job):
    assert growing(report_on(job, "healthy_cache_slow_first_pass")) == []


@pytest.mark.stress
@pytest.mark.parametrize("name", FEW_SAMPLES)
def test_the_default_interval_gives_the_same_verdict(job, name):
    expected = ("steady", "fragmented") if name.startswith("healthy") else ("growing",)
    assert report_on(job, name)["verdict"] in expected


@pytest.mark.stress
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_cured_by_its_fix(job, name):
    assert report_on(job, name, "--fixed")["verdict"] == "steady"


@pytest.mark.stress
def test_fragmentation_is_its_own_verdict(job):
    report = report_on(job, "fragmentation")
    assert (report["verdict"], report["findings"][0]["subsystem"]) == ("fragmented", "allocator")
