"""Fills a bounded buffer for half of the run, and then replaces its oldest entries."""

import collections
import time

import tensorflow as tf

replay = collections.deque((tf.zeros([200, 200]) + 1 for _ in range(100)), maxlen=400)
for _ in range(600):
    replay.append(tf.random.normal([200, 200]))
    time.sleep(0.008)
