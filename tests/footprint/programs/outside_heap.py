"""outside_heap.py KIND FOLDER [STEPS]: takes memory at each step where malloc does not show it.

The line to blame has the kind in its comment. FOLDER is on tmpfs. After the last step it prints the
job's footprint, from the kernel's proportional set sizes and the shared bytes that it knows of.
"""

import contextlib
import ctypes
import mmap
import os
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

KIND, FOLDER = sys.argv[1], Path(sys.argv[2])
STEPS = int(sys.argv[3]) if sys.argv[3:] else 40
FORK_PAUSE = float(os.environ.get("FORK_PAUSE", 0))
SIZE = 2 << 20
BATCH = b"x" * SIZE
BASE = b"x" * (20 << 20)
MAP_NORESERVE, IPC_RMID = 0x4000, 0
libc = ctypes.CDLL(None)
libc.calloc.restype = libc.shmat.restype = ctypes.c_void_p
kept, children = [], []
cleanup = contextlib.ExitStack()


def steps():
    for step in range(STEPS):
        bytearray(SIZE)
        yield step
        time.sleep(0.08)


def anonymous_pss(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith("Pss_Anon:"))


def fork(work):
    """Runs `work` in a child, which then lives on. The result waits until the work is done."""
    ours, theirs = socket.socketpair()
    child = os.fork()  # pile_of_processes
    if child == 0:
        ours.close()
        work()
        theirs.send(b"x")
        theirs.recv(1)
        os._exit(0)
    theirs.close()
    children.append(child)
    cleanup.callback(os.waitpid, child, 0)
    cleanup.callback(ours.shutdown, socket.SHUT_RDWR)
    return lambda: ours.recv(1)


def write_file(step):
    (FOLDER / "draft").write_bytes(BATCH)  # tmpfs left_by_forks
    (FOLDER / "draft").rename(FOLDER / str(step))


def memfd():
    for _ in steps():
        descriptor = os.memfd_create("batch")  # memfd
        os.write(os.dup(descriptor), BATCH)
        os.close(descriptor)
    return STEPS * SIZE


def tmpfs():
    for step in steps():
        write_file(step)
    return STEPS * SIZE


def shared_anonymous():
    for _ in steps():
        kept.append(mmap.mmap(-1, SIZE))  # shared_anonymous
        kept[-1].write(BATCH)
    return STEPS * SIZE


def system_v():
    for _ in steps():
        segment = libc.shmget(0, SIZE, 0o600)  # system_v
        cleanup.callback(libc.shmctl, segment, IPC_RMID, None)
        address = libc.shmat(segment, None, 0)
        ctypes.memset(address, 1, SIZE)
        libc.shmdt(ctypes.c_void_p(address))
    return STEPS * SIZE


def in_short_child(work, *arguments):
    if (child := os.fork()) == 0:
        work(*arguments)
        os._exit(0)
    os.waitpid(child, 0)


def left_by_forks():
    for step in steps():
        in_short_child(write_file, step)
    return STEPS * SIZE


def left_by_commands():
    for step in steps():
        command = ["dd", "if=/dev/zero", f"of={FOLDER / str(step)}", f"bs={SIZE}", "count=1"]
        subprocess.run(command, check=True, capture_output=True)  # left_by_commands
    return STEPS * SIZE


def received():
    """As from a data loader: a worker makes each batch, and sends its descriptor."""
    ours, theirs = socket.socketpair()

    def send():
        for _ in steps():
            descriptor = os.memfd_create("batch")
            os.write(descriptor, BATCH)
            socket.send_fds(theirs, [b"x"], [descriptor])
            os.close(descriptor)

    wait = fork(send)
    for _ in range(STEPS):
        (descriptor,) = socket.recv_fds(ours, 1, 1)[1]
        kept.append(mmap.mmap(descriptor, SIZE))  # received
        os.close(descriptor)
        bytearray(SIZE)
    wait()
    return STEPS * SIZE


def copied():
    names = [str(number).rjust(400) for number in range(STEPS * 2500)]  # copied
    kept.append(names)

    def read():
        for step in steps():
            sum(map(len, names[step * 2500 : (step + 1) * 2500]))

    for wait in [fork(read), fork(read)]:
        wait()


def pile_of_processes():
    for _ in steps():
        fork(lambda: kept.append(b"y" * SIZE))()
        time.sleep(FORK_PAUSE)


def pile_of_large_processes():
    kept.append(b"x" * 64 * SIZE)  # A scan of each fork has to pass all of it.
    pile_of_processes()


def pile_of_threads():
    for _ in steps():
        for _ in range(4):
            threading.Thread(target=time.sleep, args=[600], daemon=True).start()  # pile_of_threads


def touched():
    array = libc.calloc(4 * STEPS, SIZE)  # touched
    for step in steps():
        ctypes.memset(array + step * SIZE, 1, SIZE)


def no_reserve():
    kept.append(mmap.mmap(-1, STEPS * SIZE, mmap.MAP_PRIVATE | MAP_NORESERVE))  # no_reserve
    for _ in steps():
        kept[0].write(BATCH)


def barely_touched():
    """As a JIT compiler does: many small mappings, each with room for far more code."""
    for _ in steps():
        for _ in range(16):
            kept.append(mmap.mmap(-1, SIZE // 2, mmap.MAP_PRIVATE))  # barely_touched
            kept[-1].write(BATCH[: SIZE // 16])


def heap():
    for _ in steps():
        kept.append(b"y" * SIZE)  # heap


def untouched():
    for _ in steps():
        libc.calloc(20, SIZE)


def only_read():
    array = libc.calloc(STEPS, SIZE)
    for step in steps():
        ctypes.string_at(array + step * SIZE, SIZE)


def released():
    for _ in steps():
        kept.append(mmap.mmap(-1, SIZE, mmap.MAP_PRIVATE))
        kept[-1].write(BATCH)
        kept[-1].madvise(mmap.MADV_DONTNEED)


def removed_by_parent():
    for step in steps():
        in_short_child(write_file, step)
        (FOLDER / str(step - 2)).unlink(missing_ok=True)
    return 2 * SIZE


def attached_by_all():
    """One segment without a name, which three more processes map."""
    descriptor = os.memfd_create("table")
    for _ in range(STEPS):
        os.write(descriptor, BATCH)

    def attach():
        kept.append(mmap.mmap(descriptor, 0))
        kept[-1].find(b"y")

    for _ in range(3):
        fork(attach)()
    for _ in steps():
        pass
    return STEPS * SIZE


def mapped_dataset():
    """A file that was there before: its pages are not the job's."""
    with (FOLDER / "dataset").open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    for step in steps():
        data.find(b"y", step * SIZE, (step + 1) * SIZE)


with cleanup:
    shared = globals()[KIND]() or 0
    print(shared + sum(map(anonymous_pss, [os.getpid(), *children])), flush=True)
    time.sleep(0.3)
