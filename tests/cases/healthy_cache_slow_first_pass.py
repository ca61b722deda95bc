"""Reads slow data once into a cache, so the later epochs are only the last moments of the run."""

import time

import numpy as np
import tensorflow as tf


def load(_index):
    time.sleep(0.01)
    return np.ones(50_000, np.float32)


data = tf.data.Dataset.range(300).map(lambda index: tf.numpy_function(load, [index], tf.float32))
data = data.cache().batch(10)
for _ in range(3):
    for _batch in data:
        pass
