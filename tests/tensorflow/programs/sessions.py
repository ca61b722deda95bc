"""Many graph-mode scenarios in one process, on TensorFlow 1 or 2."""

import gc
import os

import numpy as np
import tensorflow.compat.v1 as tf
from scenarios import play
from tensorflow.core.protobuf.config_pb2 import CallableOptions

os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
tf.disable_eager_execution()
FLOATS = 2**15  # 128 KiB, so 8 elements make a MiB.
kept = []


def source(count=10**6):
    return tf.data.Dataset.range(count).map(lambda i: tf.fill([FLOATS], tf.cast(i, tf.float32)))


def open_session():
    kept.append(tf.Session())
    return kept[-1]


def read(dataset, count=1):
    iterator = tf.data.make_initializable_iterator(dataset)  # initializer
    element = iterator.get_next()
    session = open_session()
    session.run(iterator.initializer)
    for _ in range(count):
        session.run(element)


def first_graph():
    read(source().shuffle(33))  # first twin


def second_graph():
    read(source().shuffle(97))  # second twin


def pipelines():
    read(source(64).cache().repeat().prefetch(2), 200)  # cache
    read(source().prefetch(64))  # prefetch
    text = tf.data.Dataset.range(10**6).map(lambda i: tf.as_string(i) + "x" * 2**17)
    read(text.shuffle(65))  # strings
    shuffled = source().shuffle(65, seed=1)  # one shot
    element = tf.data.make_one_shot_iterator(shuffled).get_next()
    open_session().run(element)


def launches():
    size = tf.placeholder(tf.int32, [])
    a, b, c = (tf.random.uniform([size], name=name) for name in "abc")
    session = open_session()
    kept.append(session.run([a, b * 0], {size: 64 * FLOATS})[0])  # run
    fetch = CallableOptions(feed=[size.name], fetch=[b.name, c.name])
    call = session._make_callable_from_options(fetch)
    kept.append(call(np.array(32 * FLOATS, np.int32)))  # callable
    handle = session.partial_run_setup([c], [size])  # partial run
    kept.append(session.partial_run(handle, c, {size: 64 * FLOATS}))  # partial run


def counts():
    one = tf.constant(1.0)
    for _ in range(3):
        kept.append(tf.Session())  # kept sessions
    for _ in range(3):
        kept.append(tf.Session())  # closed sessions
        kept[-1].close()
    early = tf.negative(one)  # early node
    session = open_session()
    for _ in range(7):
        session.run(early)  # steps
    for _ in range(5):
        tf.negative(one)  # late nodes
    with tf.Graph().as_default() as other:
        tf.negative(tf.constant(2.0))  # other graph
    tf.import_graph_def(other.as_graph_def())  # import
    with tf.Graph().as_default(), tf.Session() as brief:
        brief.run(tf.constant(3.0))
        for _ in range(3):
            tf.negative(tf.constant(4.0))  # deleted graph
    del brief
    gc.collect()


def in_own_graphs():
    for scenario in (first_graph, second_graph, pipelines, launches, counts):
        with tf.Graph().as_default():
            scenario()


play(in_own_graphs)
