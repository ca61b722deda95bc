"""An evaluation keeps every prediction, 200 MiB in all, and needs one number from each.

The list is freed before the script ends, so nothing is "unfreed at exit". Pass --fixed to keep
only the numbers.
"""

import sys
import time

import tensorflow as tf


def evaluate() -> float:
    results = []
    bias = tf.random.normal([256, 256])
    for _ in range(200):
        masks = tf.sigmoid(tf.random.normal([4, 256, 256]) + bias)  # LEAK
        results.append(float(tf.reduce_max(masks)) if "--fixed" in sys.argv else masks)
        time.sleep(0.01)  # In place of a model.
    return max(float(tf.reduce_max(result)) for result in results)


print("highest confidence:", evaluate())
