"""The jobs of scripts/check-gpu that need only the driver. `hardware_jobs.py hooks|hidden JOB`

With `hooks` the calls bind as a linked program's do. With `hidden` they come from cuGetProcAddress,
as those of a static runtime do. A job prints, as JSON, what it knows to be true of itself.
"""

import ctypes
import glob
import json
import os
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

MIB = 2**20
OUT_OF_MEMORY = 2
NOT_SUPPORTED = 801
API_VERSION = 12000
IS_HIDDEN = sys.argv[1] == "hidden"

driver = ctypes.CDLL("libcuda.so.1", ctypes.RTLD_GLOBAL)
everywhere = ctypes.CDLL(None)
kept = []


def skip(why):
    print(why)
    sys.exit(77)


def find(name):
    if not IS_HIDDEN:
        return getattr(everywhere, name)
    address, plain = c_void_p(), name.removesuffix("_v2").encode()
    assert driver.cuGetProcAddress_v2(plain, byref(address), API_VERSION, c_uint64(0), None) == 0
    return ctypes.CFUNCTYPE(c_int)(address.value)


def call(name, *arguments, expected=0):
    status = find(name)(*arguments)
    if status == NOT_SUPPORTED:
        skip(f"the device does not support {name}")
    assert status == expected, f"{name} returned {status}"


def make(name, *arguments, **options):
    result = c_void_p()
    call(name, byref(result), *arguments, **options)
    return result


def mib(count):
    return c_size_t(count * MIB)


def allocate(count, **options):
    return make("cuMemAlloc_v2", mib(count), **options)


def enter_context():
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))


def free_and_total():
    free, total = c_size_t(), c_size_t()
    call("cuMemGetInfo_v2", byref(free), byref(total))
    return free.value, total.value


def steps():
    for step in range(60):
        yield step
        time.sleep(0.06)


def held(memory, in_use, peak):
    return {"bytes": {memory: [in_use * MIB, peak * MIB]}}


def blocks():
    pitch = c_size_t()
    allocate(64)
    make("cuMemAllocManaged", mib(4), 1)
    make("cuMemAllocPitch_v2", byref(pitch), c_size_t(1000), c_size_t(1024), 4)
    call("cuMemFree_v2", allocate(32))
    in_use = 68 * MIB + pitch.value * 1024
    return {"bytes": {"cuda:0": [in_use, in_use + 32 * MIB]}}


def runtime():
    """Each of its calls ends in one to the driver, which must not count again."""
    packages = sysconfig.get_path("purelib")
    copies = glob.glob(f"{packages}/nvidia/*/lib/libcudart.so.1?")
    copies += glob.glob("/usr/local/cuda/lib64/libcudart.so.1?")
    for path in ["libcudart.so.12", "libcudart.so.13", *copies]:
        try:
            library = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
            break
        except OSError:
            continue
    else:
        skip("there is no libcudart")
    cuda, block = library if IS_HIDDEN else everywhere, c_void_p()
    assert cuda.cudaMallocHost(byref(block), mib(8)) == 0
    assert cuda.cudaMalloc(byref(block), mib(64)) == 0
    assert cuda.cudaMalloc(byref(block), mib(32)) == 0
    assert cuda.cudaFree(block) == 0
    return {"bytes": {"cuda:0": [64 * MIB, 96 * MIB], "pinned": [8 * MIB, 8 * MIB]}}


def virtual():
    """One block is held by its mapping, one by a retained handle, and one by nothing."""
    size, zero, on_device = mib(8), c_size_t(0), (c_int * 8)(1, 0, 1, 0)
    space = make("cuMemAddressReserve", mib(24), zero, zero, zero).value
    _, retained, gone = slots = [c_void_p(space + slot * size.value) for slot in range(3)]
    for slot in slots:
        handle = make("cuMemCreate", size, on_device, zero)
        call("cuMemMap", slot, size, zero, handle, zero)
        call("cuMemRelease", handle)
    make("cuMemRetainAllocationHandle", retained)
    call("cuMemUnmap", retained, size)
    call("cuMemUnmap", gone, size)
    return held("cuda:0", 16, 24)


def pinned():
    make("cuMemHostAlloc", mib(192), 0)
    make("cuMemAllocHost_v2", mib(64))
    call("cuMemFreeHost", make("cuMemHostAlloc", mib(16), 0))
    time.sleep(1)
    with open("/proc/self/status") as status:
        kib = dict(line.split()[:2] for line in status if line.startswith("Rss"))
    facts = held("pinned", 256, 272)
    if "RssShmem:" in kib:
        facts["footprint"] = (int(kib["RssAnon:"]) + int(kib["RssShmem:"])) * 1024
    return facts


def pools():
    stream = make("cuStreamCreate", 1)
    pool = make("cuMemPoolCreate", (c_int * 22)(1, 0, 1, 0))
    make("cuMemAllocAsync", mib(16), stream)
    make("cuMemAllocFromPoolAsync", mib(8), pool, stream)
    for _ in range(100):
        call("cuMemFreeAsync", make("cuMemAllocAsync", mib(32), stream), stream)
    call("cuStreamSynchronize", stream)
    return held("cuda:0", 24, 56)


def graphs():
    """A node is no block, and our own questions must not spoil the capture."""
    stream, graph = make("cuStreamCreate", 1), c_void_p()
    call("cuStreamBeginCapture_v2", stream, 0)
    call("cuMemFreeAsync", make("cuMemAllocAsync", mib(64), stream), stream)
    time.sleep(1)  # The device is read meanwhile.
    call("cuStreamEndCapture", stream, byref(graph))
    runnable = make("cuGraphInstantiateWithFlags", graph, c_uint64(0))
    for _ in range(3):
        call("cuGraphLaunch", runnable, stream)
    make("cuMemAllocAsync", mib(8), stream)
    call("cuStreamSynchronize", stream)
    return held("cuda:0", 8, 8)


def threads():
    """Addresses pass from thread to thread. Only at the end is the peak certain."""

    def churn(_):
        enter_context()
        for _ in range(200):
            call("cuMemFree_v2", allocate(2))
        allocate(4)

    with ThreadPoolExecutor(8) as workers:
        list(workers.map(churn, range(8)))
    allocate(16)
    return held("cuda:0", 48, 48)


def reset():
    allocate(64)
    call("cuDevicePrimaryCtxReset_v2", 0)
    enter_context()
    allocate(8)
    return held("cuda:0", 8, 64)


def fork():
    """The child cannot use the device, and has nothing on it."""
    allocate(64)
    time.sleep(0.5)
    if os.fork() == 0:
        assert b"1" * 2**26  # Enough to get a trace.
        time.sleep(0.5)
        os._exit(0)
    assert os.wait()[1] == 0
    return held("cuda:0", 64, 64)


def refusals():
    """One that a retry mends, and one that nothing can. It takes 60% of what is free."""
    free, total = free_and_total()
    most = int(0.6 * free) // MIB
    cache = allocate(most)
    allocate(most, expected=OUT_OF_MEMORY)
    call("cuMemFree_v2", cache)
    call("cuMemFree_v2", allocate(most))
    too_much = 2 * total // MIB
    allocate(too_much, expected=OUT_OF_MEMORY)
    return {**held("cuda:0", 0, most), "refused": [[too_much * MIB, False], [most * MIB, True]]}


def leak():
    """The forecast has to know of a block that it did not see."""
    assert driver.cuMemAlloc_v2(byref(c_void_p()), c_size_t(free_and_total()[0] // 2)) == 0
    for _ in steps():
        kept.append(allocate(4))
    return {"room": free_and_total()[0], "grows": {"memory": "cuda:0", "kept_by": ["kept[…]"]}}


call("cuInit", 0)
enter_context()
print(json.dumps(globals()[sys.argv[2]]()))
