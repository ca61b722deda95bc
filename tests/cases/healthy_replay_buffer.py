"""Fills a bounded buffer for half of the run, and then replaces its oldest entries."""

import collections
import time

import tensorflow as tf


def step():
    replay.append(tf.random.normal([200, 200]))
    time.sleep(0.008)


start = time.monotonic()
replay = collections.deque((tf.zeros([200, 200]) + 1 for _ in range(100)), maxlen=400)
while len(replay) < replay.maxlen:
    step()
# By the clock, as a busy machine may slow one half more than the other.
end = 2 * time.monotonic() - start
while time.monotonic() < end:
    step()
