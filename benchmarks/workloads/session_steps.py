"""Trains a small MLP through tf.compat.v1.Session.run."""

import time

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
v1.disable_eager_execution()

x = v1.placeholder(tf.float32, (None, 128))
hidden = x
for _ in range(4):
    hidden = tf.nn.relu(hidden @ tf.Variable(tf.random.normal((128, 128), stddev=0.1)))
train = v1.train.AdamOptimizer().minimize(tf.reduce_mean(hidden * hidden))
batch: np.ndarray = np.ones((64, 128), np.float32)

with v1.Session() as session:
    session.run(v1.global_variables_initializer())
    session.run(train, {x: batch})
    start, cpu = time.perf_counter(), time.process_time()
    for _ in range(2500):
        session.run(train, {x: batch})
    print(f"steady wall={time.perf_counter() - start:.3f} cpu={time.process_time() - cpu:.3f}")
