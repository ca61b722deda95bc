"""Adds a small op at every step, but what grows most is the list of the arrays that it fetches."""

import time

import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
table = tf.Variable(tf.random.normal([1000, 500]))
results = []
with tf.Session() as session:
    session.run(table.initializer)
    for _ in range(60):
        results.append(session.run(table * 2))  # LEAK
        time.sleep(0.04)
