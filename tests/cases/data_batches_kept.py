"""Keeps each batch that leaves the pipeline."""

import time

import tensorflow as tf

batches = tf.data.Dataset.range(2400).map(lambda i: tf.random.uniform([10000])).batch(8)
seen = []
for batch in batches.prefetch(2):  # LEAK
    seen.append(batch)
    time.sleep(0.01)
