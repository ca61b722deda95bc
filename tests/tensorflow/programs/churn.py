"""Makes more datasets, iterators, graphs and op names than the hooks' tables can hold."""

import ctypes

import tensorflow as tf
from scenarios import play, settle

Dataset = tf.data.Dataset
FLOATS = 2**15  # 128 KiB, so 8 elements make a MiB.
kept = []


def source():
    return Dataset.range(10**6).map(lambda i: tf.fill([FLOATS], tf.cast(i, tf.float32)))


def flood_pipelines(count=25000):
    """All are alive at once, so that each has an address of its own."""
    options = tf.data.Options()
    options.autotune.enabled = False  # It takes quadratic time.
    wide = Dataset.range(count).interleave(lambda _: Dataset.range(2), cycle_length=count)
    assert len(next(iter(wide.batch(count).with_options(options)))) == count


def flood_graphs(lap, count=1500):
    for number in range(count):
        kept.append(tf.Graph())
        with kept[-1].as_default():
            handle = tf.compat.v1.placeholder(tf.variant)
            for node in range(4):
                tf.raw_ops.DatasetCardinality(input_dataset=handle, name=f"n{lap}_{number}_{node}")


def churn():
    old = source().shuffle(65)  # before
    for lap in range(3):
        flood_pipelines()
        flood_graphs(lap)
        settle()
        ctypes.CDLL(None).tfmemtrace_mark(f"lap {lap}".encode())
    new = [source().shuffle(5) for _ in range(16)]  # after
    for dataset in [old, *new]:
        kept.append(iter(dataset))  # iterators
        next(kept[-1])

    with tf.Graph().as_default():
        shuffled = source().shuffle(65)  # graph after
        iterator = tf.compat.v1.data.make_initializable_iterator(shuffled)
        kept.append(tf.compat.v1.Session())
        kept[-1].run(iterator.initializer)
        kept[-1].run(iterator.get_next())


play(churn)
