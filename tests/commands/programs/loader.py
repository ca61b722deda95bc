"""A loader whose workers remember every sample, under a parent with much to inherit."""

import multiprocessing
import sys
import time

seen = []


def load(index):
    seen.append(bytearray(256 << 10))  # LEAK
    time.sleep(0.01)
    return index


if __name__ == "__main__":
    inherited = b"x" * (200 << 20)
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        for _ in pool.imap(load, range(400)):
            pass
