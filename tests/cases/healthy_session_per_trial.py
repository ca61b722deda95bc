"""Builds a graph and a session for each trial, and closes both."""

import gc
import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
for _ in range(15):
    with tf.Graph().as_default(), tf.Session() as session:
        table = tf.Variable(tf.random.normal([1000, 1000]))
        session.run(table.initializer)
        np.asarray(session.run(tf.reduce_sum(table)))
    gc.collect()
    time.sleep(0.05)
