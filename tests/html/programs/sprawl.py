"""Far more owners, stacks, marks and processes than fit a page, all with long names."""

import ctypes
import os
import subprocess

FILES = 1000
CHILDREN = 34

mark = ctypes.CDLL(None).tfmemtrace_mark
kept = []

for _ in range(CHILDREN):
    subprocess.run(["sort", "/dev/null"], check=True)

# Each "<" takes six bytes in the page.
NESTED_CALLS = "(lambda:\n" * 12 + "kept.append(bytearray(4096))" + ")()" * 12
for number in range(FILES):
    exec(compile(NESTED_CALLS, f"/{'<' * 200}/{number}.py", "exec"))
    mark(b"step %d" % number)
os._exit(0)  # Or Python could free `kept` before any tick has seen all of it.
