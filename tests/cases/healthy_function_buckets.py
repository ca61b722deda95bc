"""Traces a function for each of a few lengths, which then come again."""

import time

import tensorflow as tf


@tf.function
def encode(tokens):
    for _ in range(10):
        tokens = tf.tanh(tokens @ tf.ones([64, 64]))
    return tf.reduce_sum(tokens)


for step in range(400):
    encode(tf.ones([8 * (1 + step % 12), 64]))
    time.sleep(0.008)
