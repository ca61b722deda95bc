"""Shuffles eagerly under a global seed."""

import time

import tensorflow as tf

tf.random.set_seed(1)
deck = tf.range(52)
for _ in range(2000):
    deck = tf.random.shuffle(deck)  # LEAK
    time.sleep(0.001)
