"""Prefetches lines of text far faster than it reads them."""

import time

import tensorflow as tf


def lines():
    while True:
        time.sleep(0.002)
        yield b"word " * 20000


text = tf.data.Dataset.from_generator(lines, output_signature=tf.TensorSpec([], tf.string))
text = text.prefetch(10**5)  # LEAK
for _, line in zip(range(60), text, strict=False):
    tf.strings.length(line)
    time.sleep(0.05)
