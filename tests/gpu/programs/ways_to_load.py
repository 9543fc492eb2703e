"""ways_to_load.py WAY: loads kernels named "step" through the driver, in one of the ways that programs do.

Each kernel adds 1 to a number in each of 1,024 threads, so many times over. Prints the number.
"""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p
from pathlib import Path

driver = ctypes.CDLL("libcuda.so.1")
PTX_INPUT = 1


def call(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


def made_by(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def ptx(additions):
    head = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry step(.param .u64 number) {\n.reg .b64 at;\n"
    return (head + "ld.param.u64 at, [number];\n" + "red.global.add.u32 [at], 1;\n" * additions + "ret;\n}\n").encode()


def linked(additions):
    state, cubin, size = c_void_p(), c_void_p(), c_size_t()
    call("cuLinkCreate_v2", 0, None, None, byref(state))
    call(
        "cuLinkAddData_v2", state, PTX_INPUT, ptx(additions), c_size_t(len(ptx(additions)) + 1), b"step", 0, None, None
    )
    call("cuLinkComplete", state, byref(cubin), byref(size))
    return ctypes.string_at(cubin, size.value)


def in_file(image):
    Path("step.cubin").write_bytes(image)
    return b"step.cubin"


def from_module(how, *arguments):
    return made_by("cuModuleGetFunction", made_by(how, *arguments), b"step")


def from_library(how, source):
    return made_by("cuLibraryGetKernel", made_by(how, source, None, None, 0, None, None, 0), b"step")


def new_number():
    number = made_by("cuMemAlloc_v2", c_size_t(4))
    call("cuMemsetD32_v2", number, 0, c_size_t(1))
    return number


def launch(function, number):
    call("cuLaunchKernel", function, 4, 1, 1, 256, 1, 1, 0, None, (c_uint64 * 1)(ctypes.addressof(number)), None)


def print_number(number):
    value = ctypes.c_int()
    call("cuMemcpyDtoH_v2", byref(value), number, c_size_t(4))
    print(value.value)


def side_by_side(load):
    number = new_number()
    for function in [load(1), load(2)] * 2:
        launch(function, number)
    print_number(number)


def reloaded():
    number = new_number()
    for additions in (1, 2, 1, 2):
        module = made_by("cuModuleLoadData", ptx(additions))
        launch(made_by("cuModuleGetFunction", module, b"step"), number)
        call("cuCtxSynchronize")
        call("cuModuleUnload", module)
    print_number(number)


def in_two_contexts():
    kernels = [from_library("cuLibraryLoadData", images[additions]) for additions in (1, 2)]
    for _ in range(2):
        context = made_by("cuCtxCreate_v2", 0, 0)
        number = new_number()
        for kernel in kernels:
            launch(kernel, number)
        print_number(number)
        call("cuCtxDestroy_v2", context)


call("cuInit", 0)
call("cuCtxSetCurrent", made_by("cuDevicePrimaryCtxRetain", 0))
images = {additions: linked(additions) for additions in (1, 2)}
texts = {additions: ptx(additions) for additions in (1, 2)}
loaders = {
    "module_ptx": lambda n: from_module("cuModuleLoadDataEx", texts[n], 0, None, None),
    "module_linked": lambda n: from_module("cuModuleLoadData", images[n]),
    "module_file": lambda n: from_module("cuModuleLoad", in_file(images[n])),
    "module_fat": lambda n: from_module("cuModuleLoadFatBinary", images[n]),
    "library_ptx": lambda n: from_library("cuLibraryLoadData", texts[n]),
    "library_file": lambda n: from_library("cuLibraryLoadFromFile", in_file(images[n])),
    "library_function": lambda n: made_by("cuKernelGetFunction", from_library("cuLibraryLoadData", images[n])),
}
others = {"reloaded": reloaded, "contexts": in_two_contexts}
others[sys.argv[1]]() if sys.argv[1] in others else side_by_side(loaders[sys.argv[1]])
