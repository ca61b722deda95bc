"""Many eager scenarios in one process. Each keeps a known number of MiB, and marks its lines."""

import itertools
import os
import time

import numpy as np
import tensorflow as tf

Dataset = tf.data.Dataset
FLOATS = 2**15  # 128 KiB, so 8 elements make a MiB.
kept = []


def source(count=10**6):
    return Dataset.range(count).map(lambda i: tf.fill([FLOATS], tf.cast(i, tf.float32)))  # source


def read(dataset, count=1):
    iterator = iter(dataset)
    kept.append(iterator)
    for _ in range(count):
        next(iterator)


def buffers():
    read(source().shuffle(65))  # shuffle
    read(source().prefetch(64))  # prefetch
    read(source().shuffle(33))  # first twin
    read(source().shuffle(97))  # second twin
    read(source().shuffle(65).repeat())  # fused shuffle
    numbers = Dataset.range(10**6)
    read(numbers.map(lambda _: tf.random.uniform([FLOATS]), num_parallel_calls=64))  # parallel map

    @tf.autograph.experimental.do_not_convert
    def shard(_):
        return source().shuffle(17)  # inner shuffle

    read(Dataset.range(4).interleave(shard, cycle_length=4), 4)
    mixed = Dataset.range(8).interleave(lambda _: source(), 8, 4, 8)  # interleave
    read(mixed, 32)


def caches():
    cached = source(64).cache()  # cache
    cached = cached.map(lambda x: x + 0).prefetch(2)
    for _ in range(3):
        for _ in cached:
            pass
    kept.append(cached)
    passed_on = source(64).cache()  # cache before shuffle
    read(passed_on.repeat().shuffle(40).prefetch(4), 200)
    endless = source(4).repeat().cache()  # endless cache
    read(endless.batch(4), 16)
    scalars = Dataset.range(50000).cache()  # scalars
    kept.append(scalars)
    for _ in scalars.batch(5000):
        pass


def keras():
    model = tf.keras.Sequential([tf.keras.Input([FLOATS]), tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    examples = source(64).cache()  # keras cache
    kept.append(examples)
    model.fit(examples.map(lambda x: (x * 0, [0.0])).batch(16), epochs=2, verbose=0)  # fit


def rewrites():
    steps = Dataset.range(100)  # range
    steps = steps.map(lambda i: i + 1)  # first map
    steps = steps.take(-1)
    steps = steps.filter(lambda i: i > 0)  # filter
    steps = steps.map(lambda i: i * 2)  # fused map
    steps = steps.batch(2)
    other = Dataset.range(200)  # other range
    other = other.map(lambda i: i)  # dropped map
    other = other.map(lambda i: i + 3)
    read(Dataset.zip((steps, other)))  # zip


def payloads():
    def text(i):
        return tf.strings.join([tf.strings.as_string(i), "x" * 2**17])

    read(Dataset.range(10**6).map(text).shuffle(65))  # strings

    def ragged(_):
        return tf.RaggedTensor.from_row_lengths(tf.random.uniform([FLOATS]), [1, FLOATS - 1])

    read(Dataset.range(10**6).map(ragged).shuffle(65))  # ragged

    def arrays():
        for _ in itertools.count():
            array = np.ones(FLOATS, np.float32)
            yield array

    generated = Dataset.from_generator(arrays, output_signature=tf.TensorSpec([FLOATS]))
    read(generated.shuffle(65))  # generated


def user_code():
    for element in source(64):  # loop
        kept.append(element)
    table = tf.fill([8, 8 * FLOATS], 1.0)  # table
    read(Dataset.from_tensor_slices(table))  # slices
    constant = tf.fill([64 * FLOATS], 1.0)  # constant
    read(Dataset.from_tensors(constant).repeat(), 3)


def launches():
    @tf.function
    def fan_out(x):
        return [tf.math.cumsum(x + i, name=f"sum{i}") for i in range(8)]

    kept.append(fan_out(tf.ones([8 * FLOATS])))  # function

    @tf.function(jit_compile=True)
    def compiled(x):
        return tf.tile(x, [64]) + 1

    kept.append(compiled(tf.ones([FLOATS])))  # xla

    @tf.function(autograph=False)
    def pipeline():
        return iter(source().shuffle(65))  # in a function

    kept.append(pipeline())
    next(kept[-1])

    one = tf.ones([FLOATS])
    tf.config.experimental.set_synchronous_execution(False)
    kept.append(tf.tile(one, [64]))  # async
    tf.config.experimental.set_synchronous_execution(True)


def counts():
    @tf.function
    def scale(x, factor):
        return x * factor

    for factor in range(5):
        scale(tf.ones(2), factor)  # retraced
    for _ in range(7):
        scale(tf.ones(2), 0)  # steps
    numbers = Dataset.range(3)  # numbers
    kept.extend([iter(numbers) for _ in range(4)])  # kept iterators
    for _ in range(4):
        iter(numbers)  # dropped iterators


for scenario in (buffers, caches, keras, rewrites, payloads, user_code, launches, counts):
    scenario()
time.sleep(0.5)  # For the background threads to fill their buffers.
os._exit(0)
