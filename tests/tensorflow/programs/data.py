"""Many tf.data scenarios in one process. Each keeps a known number of MiB, and marks its lines.

Where the number depends on how far a pipeline reads ahead, that ends in a prefetch of its own. The
one that TensorFlow would add is tuned to the machine's speed.
"""

import itertools

import numpy as np
import tensorflow as tf
from scenarios import play

Dataset = tf.data.Dataset
FLOATS = 2**15  # 128 KiB, so 8 elements make a MiB.
kept = []


def source(count=10**6):
    return Dataset.range(count).map(lambda i: tf.fill([FLOATS], tf.cast(i, tf.float32)))  # source


def read(dataset, count=1):
    iterator = iter(dataset)
    kept.append(iterator)
    for _ in range(count):
        next(iterator)


def buffers():
    read(source().shuffle(65))  # shuffle
    read(source().prefetch(64))  # prefetch
    read(source().shuffle(33))  # first twin
    read(source().shuffle(97))  # second twin
    read(source().shuffle(65).repeat())  # fused shuffle
    numbers = Dataset.range(10**6)
    read(numbers.map(lambda _: tf.random.uniform([FLOATS]), num_parallel_calls=64))  # parallel map

    @tf.autograph.experimental.do_not_convert
    def shard(_):
        return source().shuffle(17)  # inner shuffle

    read(Dataset.range(4).interleave(shard, cycle_length=4), 4)
    mixed = Dataset.range(8).interleave(lambda _: source(), 8, 4, 8)  # interleave
    read(mixed, 32)


def caches():
    cached = source(64).cache()  # cache
    cached = cached.map(lambda x: x + 0).prefetch(2)
    for _ in range(3):
        for _ in cached:
            pass
    kept.append(cached)
    passed_on = source(64).cache()  # cache before shuffle
    read(passed_on.repeat().shuffle(40).prefetch(4), 200)
    endless = source(4).repeat().cache()  # endless cache
    read(endless.batch(4).prefetch(2), 16)
    scalars = Dataset.range(50000).cache()  # scalars
    kept.append(scalars)
    for _ in scalars.batch(5000):
        pass


def keras():
    model = tf.keras.Sequential([tf.keras.Input([FLOATS]), tf.keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    examples = source(64).cache()  # keras cache
    kept.append(examples)
    model.fit(examples.map(lambda x: (x * 0, [0.0])).batch(16), epochs=2, verbose=0)  # fit


def rewrites():
    steps = Dataset.range(100)  # range
    steps = steps.map(lambda i: i + 1)  # first map
    steps = steps.take(-1)
    steps = steps.filter(lambda i: i > 0)  # filter
    steps = steps.map(lambda i: i * 2)  # fused map
    steps = steps.batch(2)
    other = Dataset.range(200)  # other range
    other = other.map(lambda i: i)  # dropped map
    other = other.map(lambda i: i + 3)
    read(Dataset.zip((steps, other)))  # zip


def payloads():
    def text(i):
        return tf.strings.join([tf.strings.as_string(i), "x" * 2**17])

    read(Dataset.range(10**6).map(text).shuffle(65))  # strings

    def ragged(_):
        return tf.RaggedTensor.from_row_lengths(tf.random.uniform([FLOATS]), [1, FLOATS - 1])

    read(Dataset.range(10**6).map(ragged).shuffle(65))  # ragged

    def sparse(_):
        """Indices and values take 64 KiB each, so that neither is left to sampling."""
        return tf.sparse.from_dense(tf.random.uniform([FLOATS // 4], 1, 2, tf.float64))

    read(Dataset.range(10**6).map(sparse).shuffle(65))  # sparse

    def arrays():
        for _ in itertools.count():
            array = np.ones(FLOATS, np.float32)
            yield array

    generated = Dataset.from_generator(arrays, output_signature=tf.TensorSpec([FLOATS]))
    read(generated.shuffle(65))  # generated


def user_code():
    for element in source(64):  # loop
        kept.append(element)
    batched = iter(source(64).batch(4).prefetch(2))
    take = tf.function(lambda: next(batched))
    kept.extend([take() for _ in range(16)])  # taken by a function
    table = tf.fill([8, 8 * FLOATS], 1.0)  # table
    read(Dataset.from_tensor_slices(table))  # slices
    constant = tf.fill([64 * FLOATS], 1.0)  # constant
    read(Dataset.from_tensors(constant).repeat(), 3)


def batches():
    joined = source().map(lambda x: x[: FLOATS // 4] + 1).take(10**5)
    joined = joined.batch(4)  # batch
    read(joined.shuffle(65))  # shuffled batches
    padded = source().padded_batch(4)  # padded batch
    read(padded.prefetch(16))  # prefetched batches
    named = source().map(lambda x: {"x": x, "again": x, "label": 1})
    read(named.shuffle(65))  # dictionaries
    groups = Dataset.zip((Dataset.range(10**6), source()))
    groups = groups.group_by_window(lambda i, _: i % 64, lambda _, w: w.batch(2), 2)  # groups
    read(groups.prefetch(1))


def autotune():
    auto = tf.data.AUTOTUNE
    shard = Dataset.range(32)
    shards = Dataset.range(2)
    shards = shards.interleave(lambda _: shard, 2, 1, auto)  # tuned interleave
    tuned = shards.map(lambda _: tf.random.uniform([FLOATS]), auto)  # tuned map
    tuned = tuned.cache()  # tuned cache
    kept.append(tuned)
    tuned = tuned.batch(4, num_parallel_calls=auto)  # tuned batch
    for _ in tuned.prefetch(auto):  # tuned prefetch
        pass


def files():
    with tf.io.TFRecordWriter("records") as writer:
        for _ in range(16):
            writer.write(bytes(2**17))
    records = Dataset.list_files("records").repeat(4).flat_map(tf.data.TFRecordDataset)
    read(records.cache(), 64)  # records


def callbacks():
    def remember(_):
        kept.append(np.ones(FLOATS, np.float32))  # callback
        return np.float32(0)

    def generate():
        while True:
            yield remember(0)

    numbers = Dataset.range(64)
    with_numpy = numbers.map(lambda i: tf.numpy_function(remember, [i], tf.float32), 2)  # numpy
    with_eager = numbers.map(lambda i: tf.py_function(remember, [i], tf.float32), 2)  # py_function
    generated = Dataset.from_generator(generate, output_signature=tf.TensorSpec([]))  # generator
    for dataset in (with_numpy, with_eager, generated.take(64)):
        read(dataset.prefetch(2), 64)


def functions():
    @tf.function(autograph=False)
    def pipeline():
        return iter(source().shuffle(65))  # in a function

    kept.append(pipeline())
    next(kept[-1])

    @tf.function
    def total(dataset):
        result = 0.0
        for element in dataset:
            result += element[0]
        return result

    looped = source(64).cache()  # looped in a function
    reduced = source(64).cache()  # reduced
    kept.extend([looped, reduced])
    total(looped)
    reduced.reduce(0, lambda count, _: count + 1)


def iterators():
    numbers = Dataset.range(3)  # numbers
    kept.extend([iter(numbers) for _ in range(4)])  # kept iterators
    for _ in range(4):
        iter(numbers)  # dropped iterators
    kept.append(numbers.as_numpy_iterator())  # numpy iterator


play(
    *(buffers, caches, keras, rewrites, payloads, user_code),
    *(batches, autotune, files, callbacks, functions, iterators),
)
