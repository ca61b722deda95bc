"""Lets interleave read far ahead in each of its files."""

import time

import numpy as np
import tensorflow as tf


def read(index):
    time.sleep(0.01)
    return np.full([40000], index, np.float32)


def shard(_):
    return tf.data.Dataset.range(10**4).map(lambda i: tf.numpy_function(read, [i], tf.float32))


shards = tf.data.Dataset.range(2)
records = shards.interleave(shard, 2, block_length=4000, num_parallel_calls=2)  # LEAK
for _, record in zip(range(40), records, strict=False):
    tf.reduce_sum(record)
    time.sleep(0.08)
