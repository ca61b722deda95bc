"""Loads a validation set in the middle of the run."""

import time

import numpy as np
import tensorflow as tf

validation = []
for step in range(300):
    if step == 170:
        validation = [np.random.rand(500, 500) for _ in range(100)]
    tf.reduce_sum(tf.random.normal([200, 200]))
    time.sleep(0.01)
