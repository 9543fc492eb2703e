"""Launches through ctypes, which lets go of the interpreter's lock as a framework does: from_python.py DRIVER CUBIN"""

import ctypes
import sys
import threading
import time

driver = ctypes.CDLL(sys.argv[1])
context, module, total, more = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_uint64(), ctypes.c_uint64()
driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
with open(sys.argv[2], "rb") as cubin:
    driver.cuModuleLoadData(ctypes.byref(module), cubin.read())
driver.cuMemAlloc_v2(ctypes.byref(total), 1 << 20)
driver.cuMemAlloc_v2(ctypes.byref(more), 1 << 20)


def launcher(name):
    kernel, work = ctypes.c_void_p(), ctypes.c_uint(5)
    driver.cuModuleGetFunction(ctypes.byref(kernel), module, name)
    arguments = (ctypes.c_void_p * 3)(*map(ctypes.addressof, (total, more, work)))
    return work, (kernel, 1, 1, 1, 64, 1, 1, 0, None, arguments, None)


def größe(launch):
    driver.cuCtxSetCurrent(context)
    driver.cuLaunchKernel(*launch[1])  # in a thread


def batches(launch):
    for _ in range(30):
        time.sleep(0.01)  # the stall
        driver.cuLaunchKernel(*launch[1])  # in a generator
        yield


again = launcher(b"add_again")
for _ in batches(launcher(b"add")):
    driver.cuLaunchKernel(*again[1])  # in the loop
thread = threading.Thread(target=größe, args=[launcher(b"add_bias")])
thread.start()
thread.join()
driver.cuCtxSynchronize()
