"""Several leaks at once, each with its own story. Pass --fixed for the fixes that we advise."""

import collections
import sys
import time

import numpy as np
import tensorflow as tf

FIXED = "--fixed" in sys.argv
queue = tf.queue.FIFOQueue(8 if FIXED else 100_000, [tf.float32])
table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, tf.zeros([40_000]))
pairs = tf.data.Dataset.range(10**9).map(lambda n: (n, tf.random.uniform([20_000])))
key = (lambda n, _: n % 2) if FIXED else (lambda n, _: tf.where(n % 2 == 0, -n - 1, 0))
groups = pairs.group_by_window(key, lambda _, window: window.batch(2), 2)  # open-groups
pixels = collections.defaultdict(list)


def evaluate():
    results, old = [], collections.deque(maxlen=3 if FIXED else None)
    for step, _ in zip(range(160), groups, strict=False):
        masks = tf.random.uniform([50_000])  # tensors-kept evaluate.<locals>.results[…]
        results.append(float(masks[0]) if FIXED else masks)
        old.append(tf.Variable(tf.ones([45_000])))  # tensors-kept evaluate.<locals>.old[…]._handle
        image = np.ones([128, 128, 3], "float32")  # views-kept pixels[…][…].base
        pixels[step % 3].append(image[0, 0].copy() if FIXED else image[0, 0])
        if not FIXED or queue.size() < 8:  # Where a writer on another thread would wait.
            queue.enqueue(tf.random.normal([50_000]))  # queue-filling
        table.insert(np.int64([step]), np.ones([1, 40_000], "float32"))  # table-growing
        if FIXED:
            table.remove(np.int64([step - 4]))
        time.sleep(0.03)


evaluate()
