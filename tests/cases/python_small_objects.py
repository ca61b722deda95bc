"""Logs a small dict for every example."""

import time

log = []
for step in range(300):
    for example in range(500):
        log.append({"step": step, "name": f"example {example}"})  # LEAK
    time.sleep(0.008)
