"""Leaves arrays of objects in the states that NumPy and extensions do, while others run."""

import ctypes
import time

import numpy as np

ballast = [bytes(100_000) for _ in range(60)]  # Enough for a trace, and so for walks.


class Sleeper:
    def __del__(self):
        time.sleep(0.02)


class Batch(list):
    """A plain list would be hidden by the copy of its type that bypasses the free lists."""


slots = np.empty(3, object)
end = time.monotonic() + 1.5
while time.monotonic() < end:
    # NumPy destroys the list while it is still in its slot. Its last item goes first.
    slots[0] = Batch([Sleeper(), *map(bytes, range(100, 500, 50))])
    slots[0] = None

# As a library may, while it converts the data in place.
text = ctypes.create_string_buffer(b"no object" * 100)
pointers = (ctypes.c_void_p * 40)(*[ctypes.addressof(text)] * 40)
words = (ctypes.c_void_p * 3).from_address(slots.ctypes.data)
words[:] = [12345, ctypes.addressof(text), ctypes.addressof(pointers)]
time.sleep(1)
words[:] = [None] * 3
print("whole")
