"""Eager ops and functions, and what else a job may do around them."""

import os
import threading

import tensorflow as tf
from scenarios import play, settle

FLOATS = 2**15  # 128 KiB, so 8 elements make a MiB.
kept = []
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


def source():
    return tf.data.Dataset.range(10**6).map(lambda i: tf.fill([FLOATS], tf.cast(i, tf.float32)))


def launches():
    @tf.function
    def fan_out(x):
        return [tf.math.cumsum(x + i, name=f"sum{i}") for i in range(8)]

    kept.append(fan_out(tf.ones([8 * FLOATS])))  # function

    @tf.function(jit_compile=True)
    def compiled(x):
        return tf.tile(x, [64]) + 1

    kept.append(compiled(tf.ones([FLOATS])))  # xla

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


def threads():
    @tf.function
    def spread(count):
        return [tf.random.uniform([count * FLOATS]) for _ in range(4)]

    def first():
        kept.append(spread(tf.constant(16)))  # first thread

    def second():
        kept.append(spread(tf.constant(8)))  # second thread

    pair = [threading.Thread(target=target) for target in (first, second)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in pair:
            action(thread)
    for _ in range(1600):
        threading.Thread(target=threading.Event().wait).start()  # idle threads


def errors():
    checked = source().map(lambda x: tf.debugging.check_numerics(x / 0, "as planned"))
    try:
        next(iter(checked.prefetch(2)))
    except tf.errors.InvalidArgumentError as error:
        assert "as planned" in error.message
        kept.append(bytearray(8 * 2**20))  # after an error


def profiler():
    with tf.profiler.experimental.Profile("profile"):
        kept.append(iter(source().shuffle(65)))  # profiled
        next(kept[-1])


def distribute():
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    shuffled = source().shuffle(65)  # distributed
    kept.append(iter(strategy.experimental_distribute_dataset(shuffled.batch(2))))

    @tf.function
    def step(batch):
        ones = strategy.run(lambda x: tf.cast(tf.size(x), tf.float32), [batch])
        return strategy.reduce("SUM", ones, None)

    for _ in range(3):
        assert step(next(kept[-1])) == 2 * FLOATS  # distributed steps


def fork():
    iterator = iter(tf.data.Dataset.range(3))  # inherited iterator
    kept.append(iterator)
    settle()  # Or the child could inherit a lock that some thread holds.
    if os.fork() == 0:  # TensorFlow's pools are gone, so only the smallest ops can run.
        kept.extend([tf.zeros([FLOATS // 64]) + 1 for _ in range(16384)])  # child
        kept.append(bytearray(2**27))  # Enough to be worth a trace.
        os._exit(0)
    assert os.wait()[1] == 0
    assert next(iterator) == 0


play(launches, counts, errors, profiler, distribute, fork, threads)
