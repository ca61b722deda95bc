"""Allows so many parallel calls that their results pile up."""

import time

import numpy as np
import tensorflow as tf


def slowly(index):
    time.sleep(0.005)
    return index


def decode(index):
    return tf.fill([50000], tf.cast(index, tf.float32))


indices = tf.data.Dataset.range(10**5).map(lambda i: tf.numpy_function(slowly, [i], np.int64))
images = indices.map(decode, num_parallel_calls=5000)  # LEAK
for _, image in zip(range(40), images, strict=False):
    tf.reduce_sum(image)
    time.sleep(0.08)
