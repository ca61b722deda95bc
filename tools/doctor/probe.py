"""What `tfmemtrace doctor` runs under the preload: probe.py basics|tensorflow FOLDER.

The trace says what was captured. What a trace cannot know goes to FOLDER/notes. Neither part makes
a CUDA context, so neither takes a GPU's memory.
"""

import contextlib
import os
import platform
import sys


def note(name: str, value: object) -> None:
    # No f-string: any Python 3 will do.
    line = "{} {}\n".format(name, " ".join(str(value).split()))
    with open(os.path.join(sys.argv[2], "notes"), "ab") as notes:
        notes.write(line.encode("utf-8", "backslashreplace"))


def start_driver() -> None:
    import ctypes

    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return note("no_gpu", "there is no NVIDIA driver here")
    # The preload looks for pip's CUPTI beside the packages that are loaded, as a job's would be.
    with contextlib.suppress(Exception):
        __import__("numpy")
    count = ctypes.c_int()
    error = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if error not in (0, 100):  # 100 is CUDA_ERROR_NO_DEVICE.
        return note("cuda_error", "the NVIDIA driver does not start: CUDA error {}".format(error))
    if count.value == 0:
        return note("no_gpu", "the NVIDIA driver sees no GPU")
    note("gpus", count.value)


def basics() -> None:
    note("python", "{}, {}".format(sys.executable, platform.python_version()))
    try:
        start_driver()
    except (ImportError, AttributeError) as error:
        note("cuda_error", "the NVIDIA driver could not be asked: {}".format(error))


def use_tensorflow() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    try:
        import tensorflow as tf
    except Exception as error:
        return note("no_tensorflow", "{}: {}".format(type(error).__name__, error))
    note("tensorflow", tf.__version__)
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        square = tf.function(lambda x: tf.matmul(x, x), autograph=False)
        data = tf.data.Dataset.range(8).map(lambda x: tf.fill([256, 256], tf.cast(x, tf.float32)))
        element = v1.data.make_one_shot_iterator(data.shuffle(4).prefetch(1)).get_next()
        step = [square(element), square(element + 1)]
        with v1.Session() as session:
            for _ in range(8):
                session.run(step)


def main() -> None:
    log = os.open(os.path.join(sys.argv[2], "log"), os.O_WRONLY | os.O_CREAT, 0o600)
    os.dup2(log, 1)
    os.dup2(log, 2)
    note("pid", os.getpid())
    {"basics": basics, "tensorflow": use_tensorflow}[sys.argv[1]]()


main()
