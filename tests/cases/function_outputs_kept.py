"""Keeps the outputs of a compiled function, which is compiled once."""

import time

import tensorflow as tf


@tf.function(jit_compile=True)
def embed(seed):
    return tf.fill([256, 256], seed) * 2


embeddings = []
for step in range(300):
    embeddings.append(embed(tf.constant(step, tf.float32)))  # LEAK
    time.sleep(0.01)
