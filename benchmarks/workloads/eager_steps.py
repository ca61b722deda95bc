"""Runs an eager training loop of tiny ops: deep Python stacks and the highest malloc rate."""

import time

import tensorflow as tf

weights = [tf.Variable(tf.random.normal((32, 32), stddev=0.1)) for _ in range(4)]
batch = tf.random.normal((16, 32))


def step() -> None:
    with tf.GradientTape() as tape:
        x = batch
        for w in weights:
            x = tf.nn.relu(x @ w)
        loss = tf.reduce_mean(x * x)
    for w, g in zip(weights, tape.gradient(loss, weights), strict=True):
        w.assign_sub(0.01 * g)


step()
start, cpu = time.perf_counter(), time.process_time()
for _ in range(1500):
    step()
print(f"steady wall={time.perf_counter() - start:.3f} cpu={time.process_time() - cpu:.3f}")
