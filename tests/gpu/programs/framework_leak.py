"""Leaks GPU memory with tensorflow, jax or torch, for scripts/check-gpu."""

import importlib.util
import os
import sys
import time

FLOATS = 2**20  # 4 MiB.
kept = []


def skip(why):
    print(why)
    sys.exit(77)


def steps():
    for step in range(100):
        yield step
        time.sleep(0.06)


def tensorflow():
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU"):
        skip("it sees no GPU")
    with tf.device("/GPU:0"):
        for _ in steps():
            kept.append(tf.fill([FLOATS], 1.0))  # LEAK tensorflow
    print(tf.config.experimental.get_memory_info("GPU:0")["peak"])


def jax():
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"  # Its pool would hide the growth.
    import jax

    if jax.default_backend() != "gpu":
        skip("it sees no GPU")
    for step in steps():
        kept.append(jax.numpy.full(FLOATS, float(step)).block_until_ready())


def torch():
    import torch

    if not torch.cuda.is_available():
        skip("it sees no GPU")
    for _ in steps():
        kept.append(torch.empty(FLOATS, device="cuda"))  # LEAK torch


if importlib.util.find_spec(sys.argv[1]) is None:
    skip("it is not installed")
globals()[sys.argv[1]]()
