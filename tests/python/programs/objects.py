"""Leaks small objects among temporaries, and prints how many bytes each line keeps."""

import json
import os
import sys

COUNT = int(sys.argv[1])
kept = [None] * (5 * COUNT)


def churn(step):
    options = {"rate": step, "name": str(step)}
    grown = {}
    for key in "abcdefgh":
        grown[key] = [options, (step, key)]
    return len(grown)


def leak():
    for step in range(COUNT):
        churn(step)
        kept[5 * step] = {"step": None, "loss": None}  # DICT
        kept[5 * step + 1] = "x" * (step % 600 + 2)  # STRING
        kept[5 * step + 2] = (kept, kept)  # TUPLE
        kept[5 * step + 3] = [kept, kept]  # LIST
        kept[5 * step + 4] = bytearray(2000)  # SHRUNK
        del kept[5 * step + 4][100:]  # SHRUNK


if "restart-tracemalloc" in sys.argv:
    import tracemalloc

    tracemalloc.start()
    churn(0)
    tracemalloc.stop()
leak()
marks = ["DICT", "STRING", "TUPLE", "LIST", "SHRUNK"]
print(json.dumps({mark: sum(map(sys.getsizeof, kept[n::5])) for n, mark in enumerate(marks)}))
sys.stdout.flush()
os._exit(0)  # With everything still live.
