"""Caches a dataset whose first pass never gets to its end."""

import time

import tensorflow as tf

frames = tf.data.Dataset.range(10**7).map(lambda i: tf.random.uniform([100, 100]))
small = frames.take(50).cache().repeat().batch(8)
large = frames.cache().batch(8)  # LEAK
for _, one, other in zip(range(300), small, large, strict=False):
    tf.reduce_sum(one - other[: len(one)])
    time.sleep(0.01)
