"""Jobs that fill the double's device. `device_jobs.py NAME` runs one."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from ctypes import byref, c_size_t, c_void_p

MIB = 2**20

# Through a library's own handle, a call is out of a preload's sight, as a static runtime's is.
hidden = ctypes.CDLL("libcudart.so.12", ctypes.RTLD_GLOBAL)
hooked = ctypes.CDLL(None)
driver = ctypes.CDLL("libcuda.so.1")


def allocate(function, mib, *arguments):
    block = c_void_p()
    return block if function(byref(block), c_size_t(mib * MIB), *arguments) == 0 else None


def steps(count=60):
    for step in range(count):
        yield step
        time.sleep(0.05)


def others_take(mib):
    driver.CudaDoubleSetOthers(0, c_size_t(mib * MIB))


def wait_for_reading():
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    wanted = nvml.NvmlDoubleReadings() + 2
    while nvml.NvmlDoubleReadings() < wanted:
        time.sleep(0.01)


def leak_past_the_hooks():
    for _ in steps():
        assert allocate(hidden.cudaMalloc, 4)


def leak_while_a_reading_stalls():
    for step in steps():
        assert allocate(hidden.cudaMalloc, 4)
        if step == 25:
            ctypes.CDLL("libnvidia-ml.so.1").NvmlDoubleStall()


def leak_in_sight():
    for _ in steps():
        assert allocate(hooked.cudaMalloc, 2)


def leak_beside_a_hidden_block():
    assert allocate(hidden.cudaMalloc, 700)
    leak_in_sight()


def leak_beside_another_process():
    others_take(700)
    leak_in_sight()


def another_process_grows():
    assert allocate(hooked.cudaMalloc, 100)
    for step in steps():
        others_take(4 + 8 * step)


def free_to_the_drivers_pool():
    threshold = 4
    driver.cuMemPoolSetAttribute(None, threshold, byref(c_size_t(2**40)))
    blocks = [allocate(hooked.cudaMallocAsync, 4, None) for _ in range(60)]
    for _ in steps():
        hooked.cudaFreeAsync(blocks.pop(), None)


def leak_small_blocks_into_pages():
    """The hidden block stands for the rest of the page that the small one keeps."""
    for _ in steps(100):
        assert hooked.cudaMalloc(byref(c_void_p()), c_size_t(MIB // 4)) == 0
        assert allocate(hidden.cudaMalloc, 1)


def leak_small_blocks_beside_hidden_ones():
    for _ in steps():
        assert hooked.cudaMalloc(byref(c_void_p()), c_size_t(MIB // 4)) == 0
        assert allocate(hidden.cudaMalloc, 8)


def keep_addresses():
    """Beside words that a made-up address could pass for."""
    global numbers, kept
    numbers, kept = [c_size_t(16 * number) for number in range(1024)], []
    for _ in range(400):
        kept.append(allocate(hooked.cudaMalloc, 1))
        time.sleep(0.01)


def fork_workers():
    """The first worker begins before there is a context, and makes its own."""
    for mib in (8, 0):
        if os.fork() == 0:
            assert mib == 0 or allocate(hooked.cudaMalloc, mib)
            assert b"1" * 2**26  # Enough to get a trace.
            time.sleep(0.5)
            sys.exit()
        os.wait()
        assert allocate(hooked.cudaMalloc, 50) and allocate(hooked.cudaMallocHost, 1)
        wait_for_reading()


def run_a_helper():
    assert allocate(hidden.cudaMalloc, 100)
    subprocess.run([sys.executable, "-S", "-c", "b'1' * 2**26"], check=True)


def retry():
    """As a caching allocator does, frees its cache when it is refused, and asks again."""
    cache = allocate(hooked.cudaMalloc, 600)
    for _ in range(20):
        assert not allocate(hooked.cudaMalloc, 600)
        hooked.cudaFree(cache)
        cache = allocate(hooked.cudaMalloc, 600)


def retry_until_it_fails():
    retry()
    for _ in range(2):
        assert not allocate(hooked.cudaMalloc, 600)
    assert allocate(hooked.cudaMalloc, 1)


def large_blocks():
    """Prints how often the thread had to wait."""
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
    for _ in range(500):
        hooked.cudaFree(allocate(hooked.cudaMalloc, 512))
    print(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)


def one_block():
    assert allocate(hidden.cudaMalloc, 100)
    wait_for_reading()
    print(open("/proc/self/maps").read())


def no_context():
    driver.cuInit(0)
    time.sleep(0.5)
    print(open("/proc/self/maps").read())


def many_sites():
    """A leak past the hooks, and enough that changes on the host to fill a small trace."""
    for _ in steps():
        assert allocate(hidden.cudaMalloc, 4)
        kept = [eval(compile("bytes(2**18)", os.urandom(32).hex(), "eval")) for _ in range(50)]
    del kept


def pin_beside_unseen_growth():
    """A system call of its own takes private pages past every hook."""
    assert allocate(hooked.cudaMallocHost, 200)
    hooked.syscall.restype = c_void_p
    mmap, read_write, private_anonymous_populated = 9, 3, 0x8022
    for _ in steps():
        arguments = (0, 2 * MIB, read_write, private_anonymous_populated, -1, 0)
        hooked.syscall(mmap, *map(ctypes.c_long, arguments))


def leak_pinned():
    for _ in steps():
        assert allocate(hooked.cudaMallocHost, 2)


def leak_pinned_past_the_hooks():
    for _ in steps():
        assert allocate(hidden.cudaMallocHost, 2)


globals()[sys.argv[1]]()
