"""Leaks whose cause and keeper matter as much as their line, and the fixes that we advise."""

import re
from pathlib import Path

import pytest
from facts import Facts
from harness import FIXED_INTERVAL, PYTHON, growing
from interpreter import MINOR, needs_walks

TENSORS = Path(__file__).parent / "programs" / "keepers_of_tensors.py"


def stories_marked(script):
    """By line. A comment has a cause or "-", and maybe the keeper's path."""
    stories = {}
    for number, line in enumerate(script.read_text().splitlines(), 1):
        if marked := re.search(r"  # (-|[a-z]+-[a-z-]+)(?: (.+))?$", line):
            stories[number] = (marked[1], [marked[2]] if marked[2] else [])
    assert stories
    return stories


def stories_told(job, script):
    job.run(PYTHON, script, **FIXED_INTERVAL)
    return {
        each["location"]["line"]: (each["cause"] or "-", [kept["path"] for kept in each["kept_by"]])
        for each in growing(job.report())
    }


@pytest.mark.heavy
def test_each_leak_has_its_own_story_and_keeper(job):
    expected = stories_marked(TENSORS)
    assert len(expected) == 6
    assert stories_told(job, TENSORS) == expected


@pytest.mark.heavy
def test_a_set_of_strings_from_tensors_is_one_finding_and_no_tensors(job):
    script = job.script("""
        import time
        import tensorflow as tf
        words = set()
        for start in range(0, 450_000, 1500):
            words.update(tf.strings.as_string(tf.range(start, start + 1500)).numpy())
            time.sleep(0.015)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    [finding] = growing(job.report())
    assert finding["cause"] is None
    assert finding["kept_by"][0]["path"] in ("words[…]", "words")  # Its table is about as large.


@needs_walks
def test_an_lru_cache_with_too_large_a_maxsize_has_its_cause(job):
    script = job.script("""
        import functools, time
        from types import SimpleNamespace as Sample
        cached, size = functools.lru_cache(10_000), 200_000
        @cached
        def load(number):
            return b"x" * size  # cache-of-results load.<cache>
        @cached
        def pair(number):
            return b"x" * size, number  # cache-of-results pair.<cache>[…]
        @cached
        def sample(number):
            return Sample(x=b"x" * size)  # cache-of-results sample.<cache>.x
        @cached
        def shelf(number):
            return []
        class Document:
            def __init__(self):
                self.text = b"x" * size  # cache-of-arguments Document.size.<cache>[…].text
            @cached
            def size(self):
                return len(self.text)
        for number in range(150):
            load(number), pair(number), sample(number), Document().size()
            shelf(number % 3).append(b"x" * size)  # - shelf.<cache>[…]
            time.sleep(0.02)
    """)
    assert stories_told(job, script) == stories_marked(script)


@needs_walks
def test_a_class_that_no_global_names_is_searched_too(job):
    script = job.script("""
        import time
        def make(size):
            class Config:
                table = b"x" * size  # - registry[…].table
                values = []
            return Config
        registry, meter = [], make(0)()
        for _ in range(150):
            registry.append(make(200_000))
            meter.values.append(b"y" * 200_000)  # - meter.__class__.values[…]
            time.sleep(0.02)
    """)
    assert stories_told(job, script) == stories_marked(script)


@needs_walks
def test_what_atexit_keeps_has_its_cause(job):
    script = job.script("""
        import atexit, time
        class Writer:
            def __init__(self, size):
                self.data = b"x" * size  # closures-kept <unnamed method>.__self__.data
                atexit.register(self.close)
            def close(self):
                pass
        def start(size):
            data = b"x" * size  # closures-kept <unnamed function>.<closure>.data
            atexit.register(lambda: data)
        for _ in range(150):
            Writer(200_000), start(200_000)
            time.sleep(0.02)
    """)
    told = stories_told(job, script)
    assert {cause for cause, _ in told.values()} == {"closures-kept"}
    if 10 <= MINOR <= 13:  # Before, the module had the callbacks, and since then a list has.
        assert told == stories_marked(script)


def test_what_c_returns_through_ctypes_is_not_blamed_on_a_reference(job):
    script = job.script("""
        import ctypes, time
        libc, text = ctypes.CDLL(None), b"x" * 200_000
        for _ in range(150):
            libc.strdup(text)
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    (finding,) = growing(job.report())
    assert "calls C through ctypes" in finding["advice"]


@pytest.mark.heavy
def test_a_tape_also_keeps_what_functions_return_and_no_callback_is_to_blame(job):
    script = job.script("""
        import time
        import tensorflow as tf
        weights = tf.Variable(tf.ones([128, 128]))
        layer = tf.function(lambda x: tf.tanh(x @ weights))
        with tf.GradientTape(persistent=True):
            for _ in range(1000):
                layer(weights * 2)
                time.sleep(0.003)
    """)
    job.run(PYTHON, script, TFMEMTRACE_SAMPLE="16K")  # The tape's records are under 1 MiB.
    found = growing(job.report())
    assert {(each["cause"], len(each["kept_by"])) for each in found} == {("gradient-tape", 0)}


@pytest.mark.heavy
def test_eager_calls_that_leave_something_each_have_their_own_fix(job):
    script = job.script("""
        import time
        import tensorflow as tf
        data = tf.data.Dataset.from_tensors(tf.ones([30_000]))
        for _ in range(300):
            tf.py_function(lambda: 1.0, [], tf.float32)
            data = data.concatenate(tf.data.Dataset.from_tensors(tf.ones([30_000])))
            time.sleep(0.01)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    advice = {each["cause"]: each["advice"] for each in growing(job.report())}
    assert advice.keys() == {"eager-kernel-cache", "pipeline-extended-in-loop"}
    assert "tf.py_function()" in advice["eager-kernel-cache"]


@pytest.mark.stress
def test_summary_writers_that_are_kept_have_their_cause(job):
    script = job.script("""
        import time
        import tensorflow as tf
        writers = []
        for number in range(800):
            writers.append(tf.summary.create_file_writer("logs", filename_suffix=str(number)))
            time.sleep(0.005)
    """)
    job.run(PYTHON, script, TFMEMTRACE_SAMPLE="16K")
    assert growing(job.report())[0]["cause"] == "writers-not-closed"


@needs_walks
def test_results_of_imap_wait_in_a_queue(job):
    script = job.script("""
        import time
        from multiprocessing.pool import ThreadPool
        def load(number):
            time.sleep(0.01)
            return b"x" * 200_000
        batches = ThreadPool(1).imap(load, range(10_000))
        for _ in range(30):
            next(batches)
            time.sleep(0.1)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    (finding,) = growing(job.report())
    assert finding["cause"] == "queue-filling" and "imap()" in finding["advice"]


@pytest.mark.stress
def test_open_record_writers_are_not_called_eager_memory(job):
    script = job.script("""
        import time
        import tensorflow as tf
        shards = []
        for number in range(150):
            shards.append(tf.io.TFRecordWriter(f"shard{number}", "GZIP"))
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    assert growing(job.report())[0]["title"].startswith("memory of TensorFlow objects, kept")


@pytest.mark.stress
def test_one_large_table_that_is_being_loaded_was_not_built_in_a_loop(job):
    with open(job.folder / "words", "w") as file:
        file.writelines(f"one_of_the_words_of_the_vocabulary_{n}\n" for n in range(10**7))
    script = job.script("""
        import tensorflow as tf
        index = tf.lookup.TextFileIndex
        columns = tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
        table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer("words", *columns), -1)
    """)
    job.run(PYTHON, script)
    assert [finding["cause"] for finding in growing(job.report())] == [None]


@pytest.mark.stress
def test_anonymous_tables_do_not_pile_up(job):
    script = job.script("""
        import time
        import tensorflow as tf
        keys = tf.range(5000, dtype=tf.int64)
        for _ in range(200):
            pairs = tf.lookup.KeyValueTensorInitializer(keys, keys)
            tf.lookup.StaticHashTable(pairs, -1, experimental_is_anonymous=True)
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    assert growing(job.report()) == []


@pytest.mark.heavy
@pytest.mark.parametrize("assign", ["scores = ", "scores.assign"], ids=["tensor", "variable"])
def test_a_tensor_that_is_extended_does_not_pile_up(job, assign):
    script = job.script(f"""
        import time
        import tensorflow as tf
        scores = tf.Variable(tf.zeros([0, 1000]), shape=[None, 1000])
        for _ in range(250):
            {assign}(tf.concat([scores, tf.ones([32, 1000])], 0))
            time.sleep(0.015)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    assert [finding["cause"] for finding in growing(job.report())] == ["ever-larger-blocks"]


@pytest.mark.heavy
def test_what_a_tape_holds_in_the_frames_of_kept_exceptions_is_part_of_their_finding(job):
    script = job.script("""
        import time
        import tensorflow as tf
        weights, errors = tf.Variable(tf.ones([256, 256])), []
        def step():
            batch = tf.ones([256, 256])
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.square(weights + 1))
                loss += tf.reduce_sum(tf.square(weights + 2))
                for _ in range(10):
                    loss = tf.sin(tf.cos(loss))
            raise ValueError(float(loss))
        for _ in range(200):
            try:
                step()
            except ValueError as error:
                errors.append(error)
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    first, *others = growing(job.report())
    assert first["cause"] == "exceptions-kept"
    assert first["bytes"] == pytest.approx(200 * 5 * 256 * 256 * 4, rel=0.2)
    assert first["memory"] not in [finding["memory"] for finding in others]
    # The tape's own records are in the heap, which is another memory if tensors are in a pool.
    expected = set() if first["memory"] == "host" else {"exceptions-kept"}
    assert {finding["cause"] for finding in others} == expected


@pytest.mark.heavy
def test_what_fills_a_queue_is_in_the_trace_without_a_sample(job):
    script = job.script("""
        import tensorflow as tf
        tf.queue.FIFOQueue(1, [tf.float32]).enqueue(1.0)
        @tf.function
        def stage():
            tf.raw_ops.Stage(values=[1.0])
        stage()
    """)
    job.run(PYTHON, script, TFMEMTRACE_SAMPLE="8M")
    traces = map(Facts, job.trace_files())
    types = {facts.texts[op.type] for facts in traces for op in facts.ops.values()}
    assert {"QueueEnqueueV2", "Stage"} <= types


@pytest.mark.stress
def test_the_advised_fixes_stop_the_growth(job):
    job.run(PYTHON, TENSORS, "--fixed")
    assert growing(job.report()) == []


def test_the_title_says_whose_blocks_they_are(job):
    script = job.script("""
        import sqlite3, time
        import numpy as np
        rows, arrays, texts = sqlite3.connect(":memory:"), [], []
        rows.execute("create table features(data)")
        for step in range(150):
            rows.execute("insert into features values(zeroblob(400000))")
            arrays.append(np.ones(200_000, "uint8"))
            texts.append("x" * (100_000 + step))
            time.sleep(0.02)
    """)
    job.run(PYTHON, script, **FIXED_INTERVAL)
    findings = growing(job.report())
    titles = [finding["title"].split(",")[0] for finding in findings]
    assert titles == ["native memory", "NumPy arrays", "Python objects"]
    assert re.search(r"sqlite3\S* allocated the blocks", findings[0]["advice"])
