"""Has a shuffle buffer that is far too large to fill."""

import time

import numpy as np
import tensorflow as tf


def read(index):
    time.sleep(0.003)
    return np.full([16384], index, np.float32)


records = tf.data.Dataset.range(1000).map(lambda i: tf.numpy_function(read, [i], tf.float32))
records = records.shuffle(10**6)  # LEAK
next(iter(records))
