"""Builds a cached dataset for each fold, and keeps them all."""

import time

import tensorflow as tf

folds = []
for _ in range(25):
    rows = tf.data.Dataset.range(40).map(lambda i: tf.random.uniform([30000]))
    folds.append(rows.cache())  # LEAK
    for row in folds[-1]:
        tf.reduce_sum(row)
    time.sleep(0.08)
