"""Jobs that use TensorFlow's pools. `pool_jobs.py NAME` runs one, and prints JSON.

BFC waits ten seconds before it gives up, so requests that are meant to fail wait side by side.
"""

import ctypes
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

MIB = 2**20
FRAMEWORK = "libtensorflow_framework.so.2"
RUNTIME = "libcudart.so.12"
kept = []


def shape(size):
    return [size // 4]


def leak(device, steps, pause=0.03):
    """With a working set beside it, in sizes that do not fill their chunks."""
    with tf.device(device):
        for step in range(steps):
            batch = tf.identity(np.ones(shape(3 * MIB + 4 * step), "float32"))
            scratch = batch + batch
            kept.append(tf.fill(shape(MIB), 1.0))  # LEAK
            del batch, scratch
            time.sleep(pause)


def fails(device, action):
    try:
        with tf.device(device):
            action()
    except tf.errors.ResourceExhaustedError:
        return True
    return False


def memory_info():
    tf.test.experimental.sync_devices()
    return tf.config.experimental.get_memory_info("GPU:0")


def cuda_malloc(size, library=None):
    """Through a library's own handle, the call is out of a preload's sight."""
    block = ctypes.c_void_p()
    return ctypes.CDLL(library).cudaMalloc(ctypes.byref(block), ctypes.c_size_t(size)) == 0  # CUDA


def process_state():
    state = ctypes.CDLL(FRAMEWORK)._ZN10tensorflow12ProcessState9singletonEv
    state.restype = ctypes.c_void_p
    return state()


def ask_for_scratch_space(size):
    """As cuDNN's autotuning does: AllocateRaw, with retry_on_failure off."""
    word = ctypes.c_void_p
    get = ctypes.CDLL(FRAMEWORK)._ZN10tensorflow12ProcessState15GetCPUAllocatorEi
    get.restype = word
    allocator = get(word(process_state()), 0)
    methods = ctypes.cast(word.from_address(allocator), ctypes.POINTER(word))
    allocate = ctypes.CFUNCTYPE(*[word] * 5)(methods[4])
    return allocate(allocator, 64, size, ctypes.create_string_buffer(64))


@tf.function
def send_a_large_batch(value):
    """What the host makes for a GPU is pinned."""
    with tf.device("/CPU:0"):
        batch = tf.fill(shape(32 * MIB), value)
    with tf.device("/GPU:1"):
        return tf.negative(batch)


def gpu_leak():
    ctypes.CDLL("libcupti.so.12")  # The double, which would otherwise come after pip's.
    with tf.device("/GPU:0"):
        assert tf.identity(np.arange(5.0)).numpy()[-1] == 4
    leak("/GPU:0", 100)
    assert not cuda_malloc(300 * MIB, RUNTIME)
    return memory_info()


def gpu_large():
    leak("/GPU:0", 30)


def gpu_async_leak():
    ctypes.CDLL("libcuda.so.1").CudaDoubleSetOthers(0, ctypes.c_size_t(800 * MIB))
    leak("/GPU:0", 100)


def gpu_async():
    leak("/GPU:0", 10, pause=0)
    for _ in range(3):
        assert fails("/GPU:0", lambda: tf.fill(shape(2000 * MIB), 1.0))  # HUGE
    assert cuda_malloc(900 * MIB)
    assert fails("/GPU:0", lambda: tf.fill(shape(200 * MIB), 1.0))  # CROWDED OUT
    assert not any(ask_for_scratch_space(size * MIB) for size in range(100, 150))
    return memory_info()


def gpu_direct_and_lru():
    """No setting selects PoolAllocator, so this does what ProcessState::EnableNUMA does."""
    ctypes.c_bool.from_address(process_state() + 8).value = True
    leak("/GPU:0", 10, pause=0)
    leak("/CPU:0", 20, pause=0)
    with tf.device("/CPU:0"):
        batches = tf.data.Dataset.range(4).map(lambda n: tf.fill([MIB // 2], n))
    assert len(list(batches.apply(tf.data.experimental.prefetch_to_device("/GPU:0")))) == 4


def cpu_leak_until_full():
    assert fails("/CPU:0", lambda: leak("/CPU:0", 1000))


def three_failures():
    """CUDA's first device is not visible, and something out of sight has most of its second."""
    devices = tf.config.list_physical_devices("GPU")[1:]
    tf.config.set_visible_devices(devices, "GPU")
    for device in devices:
        tf.config.experimental.set_memory_growth(device, True)
    with tf.device("/GPU:0"):
        kept.append(tf.fill(shape(2 * MIB), 1.0))
    ctypes.CDLL(RUNTIME).cudaSetDevice(1)
    assert cuda_malloc(950 * MIB, RUNTIME)
    ctypes.CDLL("libcuda.so.1").CudaDoubleSetOthers(-1, ctypes.c_size_t(1000 * MIB))  # Pinned.
    with tf.device("/GPU:1"):
        kept.append(tf.fill(shape(512 * MIB), 1.0))  # WEIGHTS
    with tf.device("/CPU:0"):
        pieces = [tf.fill(shape(MIB), 1.0) for _ in range(60)]  # PIECES
    del pieces[::2]
    for _ in range(50):  # Steps that show that nothing grows.
        np.ones(MIB)
        time.sleep(0.04)
    requests = [
        ("/CPU:0", lambda: tf.fill(shape(8 * MIB), 1.0)),  # NO GAP
        ("/GPU:0", lambda: tf.fill(shape(200 * MIB), 1.0)),  # TAKEN
        ("/GPU:1", lambda: tf.fill(shape(400 * MIB), 1.0)),  # TOO MUCH
        ("/CPU:0", lambda: send_a_large_batch(tf.constant(1.0))),
    ]
    with ThreadPoolExecutor(len(requests)) as threads:
        assert all(threads.map(lambda request: fails(*request), requests))


print(json.dumps(globals()[sys.argv[1]]()), flush=True)
os._exit(0)  # With no teardown, the trace ends on the state that was printed.
