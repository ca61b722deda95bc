"""A tf.function gets a Python float that changes at every step, so each step keeps a new graph.

Pass --fixed to give it a tensor.
"""

import sys
import time

import tensorflow as tf

layers = [tf.Variable(tf.random.normal([32, 32], stddev=0.1)) for _ in range(4)]


def train(inputs: tf.Tensor, learning_rate: float) -> None:
    with tf.GradientTape() as tape:
        outputs = inputs
        for weights in layers:
            outputs = tf.tanh(outputs @ weights)
        loss = tf.reduce_mean(tf.square(outputs - inputs))
    for weights, gradient in zip(layers, tape.gradient(loss, layers), strict=True):
        weights.assign_sub(learning_rate * gradient)


train_step = tf.function(train)
for step in range(80):
    rate = 0.1 / (1 + step)
    if "--fixed" in sys.argv:
        rate = tf.constant(rate)
    train_step(tf.random.normal([16, 32]), rate)  # LEAK
    time.sleep(0.02)
