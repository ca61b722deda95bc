"""A session's loop builds an op at every step, and the graph keeps them all.

Pass --fixed to build it once.
"""

import sys
import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
inputs = tf.placeholder(tf.float32, [None, 64])
codes = tf.tanh(inputs @ tf.get_variable("weights", [64, 64]))
centres = np.random.rand(64, 1000).astype(np.float32)
nearest = tf.argmax(codes @ centres, axis=1)

with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(100):
        if "--fixed" not in sys.argv:
            nearest = tf.argmax(codes @ centres, axis=1)  # LEAK
        session.run(nearest, {inputs: np.random.rand(16, 64)})  # LEAK
        time.sleep(0.02)
