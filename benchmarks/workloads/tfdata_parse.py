"""Parses small tf.Example records: many small allocations on TensorFlow's own threads."""

import time

import tensorflow as tf


def record(i: int) -> bytes:
    features = {
        "x": tf.train.Feature(float_list=tf.train.FloatList(value=[float(i)] * 64)),
        "text": tf.train.Feature(bytes_list=tf.train.BytesList(value=[b"a b c d e f g h"])),
    }
    return bytes(tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString())


def parse(serialized: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    spec = {
        "x": tf.io.FixedLenFeature([64], tf.float32),
        "text": tf.io.FixedLenFeature([], tf.string),
    }
    example = tf.io.parse_single_example(serialized, spec)
    return example["x"] * 2.0, tf.strings.length(example["text"])


data = tf.data.Dataset.from_tensor_slices([record(i) for i in range(1000)]).repeat(60)
data = data.shuffle(512).map(parse, num_parallel_calls=2).batch(128).prefetch(2)
next(iter(data))

start, cpu = time.perf_counter(), time.process_time()
for _ in data:
    pass
print(f"steady wall={time.perf_counter() - start:.3f} cpu={time.process_time() - cpu:.3f}")
