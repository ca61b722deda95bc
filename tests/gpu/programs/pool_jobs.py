"""Jobs that use TensorFlow's pools. `pool_jobs.py NAME` runs one, and prints JSON."""

import ctypes
import json
import sys
import time

import numpy as np
import tensorflow as tf

MIB = 2**20
kept = []


def shape(size):
    return [size // 4]


def leak(steps=100, size=MIB):
    """With a working set beside it, in sizes that do not fill their chunks."""
    for step in range(steps):
        batch = tf.identity(np.ones(shape(3 * MIB + 4 * step), "float32"))
        scratch = batch + batch
        kept.append(tf.fill(shape(size), 1.0))  # LEAK
        del batch, scratch
        time.sleep(0.06)


def memory_info():
    """TensorFlow's totals, and a mark that follows a flush of ours."""
    tf.test.experimental.sync_devices()
    time.sleep(1)
    ctypes.CDLL(None).tfmemtrace_mark(b"measured")
    time.sleep(1)
    return tf.config.experimental.get_memory_info("GPU:0")


def fails(action):
    try:
        action()
    except tf.errors.ResourceExhaustedError:
        return True
    return False


def gpu_leak():
    with tf.device("/GPU:0"):
        assert tf.identity(np.arange(5.0)).numpy()[-1] == 4
        leak()
        return memory_info()


def gpu_direct():
    with tf.device("/GPU:0"):
        leak(steps=10)
        return fails(lambda: tf.fill(shape(2000 * MIB), 1.0))


def gpu_taken():
    """Only the second device is visible, and something out of sight has most of it."""
    device = tf.config.list_physical_devices("GPU")[1]
    tf.config.set_visible_devices(device, "GPU")
    tf.config.experimental.set_memory_growth(device, True)
    with tf.device("/GPU:0"):
        kept.append(tf.fill(shape(MIB), 1.0))
        runtime = ctypes.CDLL("libcudart.so.12")
        runtime.cudaSetDevice(1)
        assert runtime.cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(950 * MIB)) == 0
        return fails(lambda: tf.fill(shape(200 * MIB), 1.0))  # TAKEN


def cpu_leak():
    leak()


def cpu_leak_until_full():
    return fails(lambda: leak(steps=1000))


def cpu_working_set():
    weights = tf.fill(shape(50 * MIB), 1.0)  # WEIGHTS
    time.sleep(6)
    return fails(lambda: weights + weights)  # TOO MUCH


def cpu_fragmented():
    pieces = [tf.fill(shape(MIB), 1.0) for _ in range(60)]  # PIECES
    del pieces[::2]
    return fails(lambda: tf.fill(shape(8 * MIB), 1.0))  # NO GAP


def cpu_lru_pool():
    """No setting selects PoolAllocator, so this does what ProcessState::EnableNUMA does."""
    state = ctypes.CDLL("libtensorflow_framework.so.2")._ZN10tensorflow12ProcessState9singletonEv
    state.restype = ctypes.c_void_p
    ctypes.c_bool.from_address(state() + 8).value = True
    leak(steps=20)
    time.sleep(1)
    ctypes.CDLL(None).tfmemtrace_mark(b"measured")
    time.sleep(1)


print(json.dumps(globals()[sys.argv[1]]()))
