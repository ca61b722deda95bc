"""Opens a session for each request, and keeps it."""

import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
table = tf.Variable(tf.random.normal([1000, 1000]))
total = tf.reduce_sum(table)
sessions = []
for _ in range(30):
    sessions.append(tf.Session())  # LEAK
    sessions[-1].run(table.initializer)
    np.asarray(sessions[-1].run(total))
    time.sleep(0.1)
