"""Far more owners, stacks, marks and processes than fit a page, all with long names."""

import ctypes
import subprocess

LINES = 8000
CHILDREN = 34

mark = ctypes.CDLL(None).tfmemtrace_mark
kept = []

for _ in range(CHILDREN):
    subprocess.run(["sort", "/dev/null"], check=True)

# Each "<" takes six bytes in the page.
for number in range(LINES):
    exec(compile("kept.append(bytearray(4096))", f"/{'<' * 200}/{number}.py", "exec"))
    if number % 20 == 0:
        mark(b"step %d" % number)
