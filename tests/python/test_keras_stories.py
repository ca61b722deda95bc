"""Leaks in Keras jobs: their causes and keepers, and the fixes that we advise."""

from pathlib import Path

import pytest
from harness import FIXED_INTERVAL, PYTHON, growing, lines_marked, python_with

SCRIPTS = Path(__file__).parent / "programs"


@pytest.mark.heavy
@pytest.mark.parametrize("new", ["optimizers", "models"])
def test_optimizers_in_a_loop_are_told_from_models(job, new):
    script = job.script("""
        import sys, time
        import keras
        model, runs = None, []
        for _ in range(80):
            if model is None or sys.argv[1] == "models":
                model = keras.Sequential([keras.Input([512]), keras.layers.Dense(256)])
            optimizer = keras.optimizers.Adam()
            optimizer.build(model.trainable_variables)
            runs.append((model, optimizer))
            time.sleep(0.04)
    """)
    job.run(PYTHON, script, new, **FIXED_INTERVAL)
    assert growing(job.report())[0]["title"] == f"Keras {new} built in a loop"


@pytest.mark.heavy
@pytest.mark.parametrize("clears", [False, pytest.param(True, marks=pytest.mark.stress)])
def test_models_that_are_dropped_leave_only_kernels_which_clear_session_frees(job, clears):
    script = job.script(f"""
        import gc, time
        import keras
        for _ in range(150):
            if {clears}:
                keras.backend.clear_session(free_memory=False)
            keras.Sequential([keras.Input([4]), keras.layers.Dense(4)])
            gc.collect(1)
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    found = [(each["cause"], "clear_session" in each["advice"]) for each in growing(job.report())]
    assert found == ([] if clears else [("eager-kernel-cache", True)])


@pytest.mark.heavy
def test_what_tensorflow_keeps_of_keras_layers_has_its_cause(job):
    script = job.script("""
        import time
        import keras
        import tensorflow as tf
        class Noise(keras.layers.Layer):
            def call(self, x):
                return x + tf.random.normal([4])  # eager-kernel-cache
        tf.random.set_seed(1)
        noise, words = Noise(), [f"word{number}" for number in range(5000)]
        for _ in range(100):
            keras.layers.StringLookup(vocabulary=words)  # tables-built-in-loop
            for _ in range(3):
                noise(tf.ones([4]))
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    found = {each["cause"]: [each["location"]["line"]] for each in growing(job.report())}
    causes = "eager-kernel-cache", "tables-built-in-loop"
    assert found == {cause: lines_marked(script, cause) for cause in causes}


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("model.predict(batches, verbose=0, callbacks=[pause])", "predictions-gathered"),
        pytest.param("predict()", None, marks=pytest.mark.stress),
    ],
    ids=["of Keras", "of the user"],
)
def test_predict_gathers_all_of_its_outputs(job, call, cause):
    script = job.script(f"""
        import os, time
        import keras
        import tensorflow as tf
        model = keras.Sequential([keras.Input([8]), keras.layers.Dense(512)])
        batches = tf.data.Dataset.from_tensors(tf.ones([32, 8])).repeat(10**6)
        def wait(number, logs=None):
            time.sleep(0.005)
            if number == 800:
                os._exit(0)
        pause = keras.callbacks.LambdaCallback(on_predict_batch_end=wait)
        def predict():
            outputs = []
            for number, batch in enumerate(batches):
                outputs.append(model.predict_on_batch(batch))
                wait(number)
        {call}
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    first = growing(job.report())[0]
    assert (first["cause"], first["kept_by"][0]["path"]) == (cause, "predict.<locals>.outputs[…]")


@pytest.mark.heavy
def test_what_a_callback_keeps_is_not_blamed_on_the_traces_of_each_fit(job):
    script = job.script("""
        import time
        import keras
        import numpy as np
        model = keras.Sequential([keras.Input([4]), keras.layers.Dense(4)])
        model.compile("sgd", "mse")
        x, kept = np.ones([8, 4], "float32"), []
        keep = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: kept.append(np.ones(10**5)))
        for _ in range(60):
            model.fit(x, x, verbose=0, callbacks=[keep])
            time.sleep(0.03)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    first = growing(job.report())[0]
    assert (first["cause"], first["kept_by"][0]["path"]) == (None, "kept[…]")


@pytest.mark.stress
@pytest.mark.parametrize(
    ("set_up", "step"),
    [
        ("model = keras.Sequential([keras.layers.Dense(8000)])", "model.predict(x, verbose=0)"),
        ("data = tf.data.Dataset.range(9)", "np.full(10**5, next(pile(iter(data))))"),
        (
            "v1.disable_eager_execution(); y = v1.random.normal([10**6])",
            "pile(v1.Session()).run(y)",
        ),
        ("table = lookup.MutableHashTable('int64', 'float32', 0.0); fill(table)", "table.export()"),
    ],
    ids=["traces", "iterators", "sessions", "table"],
)
def test_results_that_are_kept_are_not_blamed_on_what_made_them(job, set_up, step):
    script = job.script(f"""
        import time
        import keras
        import numpy as np
        import tensorflow as tf
        v1, lookup = tf.compat.v1, tf.lookup.experimental
        x, kept, others = np.ones([32, 4], "float32"), [], []
        def pile(other):
            others.append(other)
            return other
        def fill(table):
            table.insert(tf.range(50_000, dtype="int64"), tf.ones([50_000]))
        {set_up}
        for _ in range(80):
            kept.append({step})
            time.sleep(0.04)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    first = growing(job.report())[0]
    assert first["kept_by"][0]["path"].startswith("kept[…]")
    assert first["cause"] in (None, "tensors-kept")


@pytest.mark.heavy
def test_what_a_callback_of_fit_keeps_has_a_path_of_names(job):
    script = job.script("""
        import time
        import keras
        import numpy as np
        class Keep(keras.callbacks.Callback):
            def on_train_begin(self, logs):
                self.kept = []
            def on_train_batch_end(self, batch, logs):
                self.kept.append(b"x" * size)
        class Rest(keras.callbacks.Callback):
            def on_train_batch_end(self, batch, logs):
                time.sleep(0.01)
        size = 400_000
        model, x = keras.Sequential([keras.Input([4]), keras.layers.Dense(4)]), np.ones([400, 4])
        model.compile("sgd", "mse")
        model.fit(x, x, batch_size=1, verbose=0, callbacks=[Keep(), Rest()])
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    path = growing(job.report())[0]["kept_by"][0]["path"]
    # The second is for a walk that comes while the callback runs, which is brief.
    assert path in (
        "fit.<locals>.callbacks.callbacks[…].kept[…]",
        "on_train_batch_end.<locals>.self.kept[…]",
    )


@pytest.mark.stress
@pytest.mark.parametrize(
    ("package", "script", "cause"),
    [("torch", "torch_losses.py", "autograd-graph"), ("jax", "jax_shapes.py", "jax-recompiles")],
    scope="class",
)
class TestAnotherBackEndOfKeras:
    @pytest.fixture(scope="class")
    def python(self, tmp_path_factory, package, script, cause):
        return python_with(package, tmp_path_factory.mktemp("venv"))

    def test_has_its_cause(self, job, python, script, cause):
        job.run(python, SCRIPTS / script)
        first = growing(job.report())[0]
        assert [first["location"]["line"]] == lines_marked(SCRIPTS / script)
        assert first["cause"] == cause

    def test_is_cured_by_the_fix(self, job, python, script):
        job.run(python, SCRIPTS / script, "--fixed")
        assert growing(job.report()) == []


@pytest.mark.heavy
@pytest.mark.stress
@pytest.mark.parametrize("is_fixed", [False, True])
def test_the_kernels_that_saving_leaves_have_a_fix_that_works(job, is_fixed):
    """If a later Keras no longer leaks here, the docs should say from which version."""
    script = job.script(f"""
        import functools, sys
        import keras
        from keras.src.saving import saving_lib
        if {is_fixed}:
            saving_lib.get_attr_skipset = functools.cache(saving_lib.get_attr_skipset)
        model = keras.Sequential([keras.Input([4]), keras.layers.Dense(4)])
        model.compile(keras.optimizers.Adam(), "mse")
        for _ in range(300):
            keras.saving.save_model(model, sys.argv[1])
    """)
    job.run(PYTHON, script, script.with_suffix(".keras"), **FIXED_INTERVAL)
    found = [(each["cause"], "functools" in each["advice"]) for each in growing(job.report())]
    assert found == ([] if is_fixed else [("eager-kernel-cache", True)])
