"""Starts the stand-in driver and loads its kernels, as a framework's import does. DRIVER and CUBIN name the files."""

import ctypes
import os
from pathlib import Path

driver = ctypes.CDLL(os.environ["DRIVER"])
context, module, total, more = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_uint64()
work = ctypes.c_uint()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
driver.cuModuleLoadData(ctypes.byref(module), Path(os.environ["CUBIN"]).read_bytes())
driver.cuMemAlloc_v2(ctypes.byref(total), 1 << 20)
driver.cuMemAlloc_v2(ctypes.byref(more), 1 << 20)


def arguments_of(name, microseconds=500, blocks=3):
    kernel, work.value = ctypes.c_void_p(), microseconds
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, name.encode())
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, (total, more, work)))
    return kernel, blocks, 1, 1, 64, 1, 1, 0, None, arguments, None


def launch(name="add", **options):
    assert driver.cuLaunchKernel(*arguments_of(name, **options)) == 0


def microseconds_so_far():
    number = ctypes.c_uint32()
    assert driver.cuMemcpyDtoH_v2(ctypes.byref(number), total, 4) == 0
    return number.value
