"""Records every step on one persistent tape."""

import time

import tensorflow as tf

weights = tf.Variable(tf.random.normal([200, 200]))
inputs = tf.random.normal([200, 200])
tape = tf.GradientTape(persistent=True)
for _ in range(300):
    with tape:
        loss = tf.reduce_mean(tf.square(tf.tanh(inputs @ weights)))  # LEAK
    weights.assign_sub(tape.gradient(loss, weights))
    time.sleep(0.008)
