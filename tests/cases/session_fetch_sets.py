"""Fetches another few outputs at every run."""

import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
inputs = tf.placeholder(tf.float32, [None, 16])
hidden = inputs
for _ in range(20):
    hidden = tf.tanh(hidden @ tf.Variable(tf.random.normal([16, 16])))
outputs = [tf.reduce_sum(hidden * scale) for scale in range(30)]
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(200):
        wanted = [outputs[index] for index in np.random.permutation(30)[:6]]
        session.run(wanted, {inputs: np.ones([1, 16])})  # LEAK
        time.sleep(0.005)
