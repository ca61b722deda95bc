"""Refills a large shuffle buffer in every epoch, from ever other threads."""

import ctypes
import sys
import time

import tensorflow as tf

rows = tf.data.Dataset.range(4000).map(lambda i: tf.fill([8000], tf.cast(i, tf.float32)))
batches = rows.shuffle(4000).batch(32).prefetch(2)
for _ in range(10):
    for batch in batches:
        tf.reduce_sum(batch)
        time.sleep(0.002)
    if "malloc_trim" in sys.argv:
        ctypes.CDLL("libc.so.6").malloc_trim(0)
