"""Allocates device memory until the driver refuses."""

import ctypes

ctypes.CDLL("libcudart.so.12", ctypes.RTLD_GLOBAL)
cuda_malloc = ctypes.CDLL(None).cudaMalloc


def allocate(mebibytes):
    return cuda_malloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(mebibytes * 2**20))


assert allocate(700) == 0
assert allocate(500) != 0
