"""The jobs of scripts/check-gpu that need tensorflow, torch or jax. `framework_jobs.py JOB`

A job prints, as JSON, where its leak is, and the framework's own count of its bytes if it has one.
"""

import importlib.util
import inspect
import json
import os
import sys
import time

FLOATS = 2**20  # 4 MiB.
STEPS = 100
BEGAN = time.monotonic()
kept = []


def skip(why):
    print(why)
    sys.exit(77)


def leak(make, memory):
    """It goes on for as long as the start-up took, so as not to pass for part of that."""
    kept.append(make())
    seconds = min(max(time.monotonic() - BEGAN, 6), 20)
    for _ in range(STEPS):
        kept.append(make())
        time.sleep(seconds / STEPS)
    return {"memory": memory, "line": inspect.getsourcelines(make)[1]}


def tensorflow():
    import tensorflow as tf

    if not tf.config.list_physical_devices("GPU"):
        skip("it sees no GPU")
    with tf.device("/GPU:0"):
        grows = leak(lambda: tf.fill([FLOATS], 1.0), "GPU_0_bfc")
    info = tf.config.experimental.get_memory_info("GPU:0")
    return {"grows": grows, "bytes": {"GPU_0_bfc": [info["current"], info["peak"]]}}


def import_torch():
    import torch

    if not torch.cuda.is_available():
        skip("it sees no GPU")
    return torch


def torch():
    torch = import_torch()
    grows = leak(lambda: torch.empty(FLOATS, device="cuda"), "cuda:0")
    reserved = [torch.cuda.memory_reserved(), torch.cuda.max_memory_reserved()]
    return {"grows": grows, "bytes": {"cuda:0": reserved}}


def torch_training():
    """Healthy. It loads cuBLAS and cuDNN, pins its batches, and forks workers for each epoch."""
    torch = import_torch()
    nn, data = torch.nn, torch.utils.data
    images = data.TensorDataset(torch.randn(1024, 3, 64, 64), torch.randint(10, [1024]))
    batches = data.DataLoader(images, 64, num_workers=2, pin_memory=True)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Flatten(), nn.Linear(8 * 62 * 62, 10)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    end = None
    while end is None or time.monotonic() < end:
        for batch, labels in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch.cuda()), labels.cuda()).backward()
            optimizer.step()
        end = end or 2 * time.monotonic() - BEGAN  # As long again as the start-up took.
    return {"verdict": "steady"}


def leak_with_jax():
    import jax

    if jax.default_backend() != "gpu":
        skip("it sees no GPU")
    leak(lambda: jax.numpy.full(FLOATS, 1.0).block_until_ready(), "cuda:0")


def jax():
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
    leak_with_jax()
    return {"grows": {"memory": "cuda:0"}}  # Another thread may allocate, for no line.


def jax_pool():
    """Its pool hides the growth."""
    leak_with_jax()
    return {"verdict": "inconclusive"}


if importlib.util.find_spec(sys.argv[1].partition("_")[0]) is None:
    skip("it is not installed")
print(json.dumps(globals()[sys.argv[1]]()), flush=True)
os._exit(0)  # With no teardown, the trace ends on the state that was printed.
