"""Opens a summary writer at every step."""

import time

import numpy as np
import tensorflow.compat.v1 as tf

tf.disable_eager_execution()
loss = tf.placeholder(tf.float32, [])
summary = tf.summary.scalar("loss", loss)
with tf.Session() as session:
    for step in range(600):
        writer = tf.summary.FileWriter("logs", filename_suffix=str(step))  # LEAK
        writer.add_summary(session.run(summary, {loss: np.random.rand()}), step)
        time.sleep(0.004)
