"""OpenCL programs for the tests to profile: programs.py NAME [ARGUMENT...]. Each prints what it computed."""

import ctypes as c
import os
import sys
import threading
import time
from pathlib import Path

from host import (
    OUT_OF_ORDER,
    PROFILING,
    Buffer,
    Failure,
    Handle,
    Local,
    Size,
    build,
    call,
    context,
    create,
    device,
    extension,
    from_il,
    from_source,
    info,
    kernel,
    launch,
    library,
    many,
    new_queue,
    number,
    queue,
    set_argument,
    wait,
)

KERNELS = (Path(__file__).parent / "kernels.cl").read_text()
ADD = "kernel void add(global int* out, int step) { out[get_global_id(0)] += step; }"


def noise(count):
    return Buffer("f", [(index * 2654435761 % 1000) / 997 for index in range(count)])


def by_hand(options=""):
    program = build(KERNELS, options)
    out, values = noise(1024), noise(1024)
    launch(kernel(program, "uneven", out, Buffer("i", [14, 0, 0, 0, 10, 0, 0, 0])), [1024], [64])
    launch(kernel(program, "reduce", values, Local(256)), [1024], [64])
    print(out.digest(), values.digest())


def dense(size="64"):
    size = int(size)
    program = build(KERNELS)
    a, product, smooth = noise(size * size), noise(size * size), noise(size * size)
    launch(kernel(program, "gemm", a, a, product, size), [size, size], [16, 16])
    launch(kernel(program, "stencil", a, smooth, size), [size, size], [16, 16])
    print(product.digest(), smooth.digest())


def timed(name, size, launches):
    """For bench/opencl_overhead.py: prints the seconds of each launch, from its call to its end."""
    size = int(size)
    values = noise(size).values * size
    source, result = Buffer("f", values), Buffer("f", values)
    handle = kernel(build(KERNELS), name, *[source] * (2 if name == "gemm" else 1), result, size)
    for _ in range(int(launches)):
        start = time.perf_counter()
        launch(handle, [size, size], [16, 16])
        call("clFinish", queue)
        print(time.perf_counter() - start)


def shapes():
    """Work-groups that are small, partial, or left to the driver; and more work-items than one row of counts holds."""
    out = Buffer("i", [0] * 200_010)
    add = kernel(build(ADD, "-cl-std=CL2.0"), "add", out, 1)
    for items, group in [(6, [3]), (1000, [64]), (200_000, None), (1, [1])]:
        launch(add, [items], group, offset=[10])
    print(out.digest())


def repeated(launches="40"):
    out = Buffer("i", [0] * 256)
    add = kernel(build(ADD), "add", out, 0)
    for step in range(int(launches)):
        set_argument(add, 1, step)
        launch(add, [64 * (1 + step % 2)], [64])
    print(out.read()[0], out.read()[64])


def options():
    """A header that changes between two builds, and is gone before the first launch."""
    folder = Path("my headers")
    folder.mkdir(exist_ok=True)
    source = '#include "step.h"\nkernel void add(global int* out) { out[get_global_id(0)] += step() * SCALE; }'
    programs = []
    for step in (1, 100):
        (folder / "step.h").write_text(f"int step(void) {{ return {step} + get_local_id(0); }}\n")
        programs.append(build(source, f'-I "{folder}" -D SCALE={step + 1} -cl-mad-enable -w'))
    (folder / "step.h").unlink()
    out = Buffer("i", [0] * 64)
    for program in programs:
        launch(kernel(program, "add", out), [64], [64])
    print(out.read()[0])


def linked():
    header = from_source("float twice(float value);\n")
    texts = [
        '#include "lib/twice.h"\nkernel void top(global float* out) { *out = twice(*out) * twice(out[1]); }',
        "float twice(float value) { return value + 7; }\nkernel void other(global float* out) { *out = twice(1); }",
    ]
    parts = [from_source(text) for text in texts]
    for part in parts:
        call("clCompileProgram", part, 0, None, b"", 1, c.byref(header), many(c.c_char_p, [b"lib/twice.h"]), None, None)
    program = create("clLinkProgram", context, 0, None, b"", 2, many(Handle, parts), None, None)
    for part in parts:
        call("clReleaseProgram", part)
    out = Buffer("f", [1, 2])
    launch(kernel(program, "top", out), [1], [1])
    print(out.read()[0])


def specialized(path):
    program, out = from_il(Path(path).read_bytes()), Buffer("i", [0])
    call("clSetProgramSpecializationConstant", program, 7, Size(4), c.byref(c.c_int(42)))
    launch(kernel(build(program), "store", out), [32], [32])
    print(out.read()[0])


def threads():
    def work(index):
        own, out = new_queue(OUT_OF_ORDER), Buffer("i", [0] * 64)
        add, event = kernel(shared, "add", out, index), None
        for _ in range(25):
            event = launch(add, [64], [32], on=own, after=event and [event])
        # Intel's CPU runtime can deadlock, with no tool loaded, when two threads wait on such queues at once.
        with turn:
            wait(event)
            results[index] = out.read(own)[0]
            call("clReleaseKernel", add)
            call("clReleaseCommandQueue", own)

    shared, results, turn = build(ADD), [0] * 4, threading.Lock()
    workers = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for worker in workers:
            step(worker)
    print(results)


def status_of(action):
    try:
        action()
    except Failure as failure:
        return failure.args
    return "fine"


def introspection():
    """All that a program can ask about its objects, and its own mistakes."""
    program = build("#warning mine\n" + ADD, "-cl-kernel-arg-info")
    out = Buffer("i", [0] * 64)
    add = kernel(program, "add", out)
    print(status_of(lambda: launch(add, [64], [32])), "without its last argument")
    set_argument(add, 1, 5)
    print(status_of(lambda: launch(add, [50], [32])), "in partial groups")
    event = launch(add, [64], [32])
    wait(event)
    print(info("clGetProgramInfo", program, 0x1164), info("clGetProgramInfo", program, 0x1168))  # source, kernels
    print([info("clGetProgramBuildInfo", program, device, what) for what in (0x1182, 0x1183)])  # options, log
    print(number("clGetKernelInfo", add, 0x1191), info("clGetKernelArgInfo", add, 1, 0x119A))  # arguments, a name
    print(
        number("clGetCommandQueueInfo", queue, 0x1093),
        status_of(lambda: info("clGetEventProfilingInfo", event, 0x1282)),
    )
    timed = launch(add, [64], [32], on=new_queue(PROFILING), after=[event])
    wait(timed)
    print(
        number("clGetEventProfilingInfo", timed, 0x1282) > 0, out.read()[0], status_of(lambda: build("kernel void {"))
    )
    sys.exit(7)


def pointers():
    library.clSVMAlloc.restype = Handle
    shared = Handle(library.clSVMAlloc(context, c.c_uint64(1 | 1 << 10), Size(4), 0))
    unified = Handle(extension("clHostMemAllocINTEL", Handle)(context, None, Size(4), 0, None))
    program = build("kernel void fill(global int* one, global int* other) { *one = 3; *other = 4; }")
    fill = kernel(program, "fill")
    call("clSetKernelArgSVMPointer", fill, 0, shared)
    assert extension("clSetKernelArgMemPointerINTEL", c.c_int)(fill, 1, unified) == 0
    wait(launch(create("clCloneKernel", fill), [1], [1]))
    print([c.c_int.from_address(one.value).value for one in (shared, unified)])


def uncountable():
    out = Buffer("i", [0] * 64)
    first = build(ADD)
    binary = c.create_string_buffer(number("clGetProgramInfo", first, 0x1165))
    call("clGetProgramInfo", first, 0x1166, Size(8), many(Handle, [c.addressof(binary)]), None)
    binaries = many(Size, [len(binary)]), many(Handle, [c.addressof(binary)])
    launch(
        kernel(build(create("clCreateProgramWithBinary", context, 1, c.byref(device), *binaries, None)), "add", out, 1),
        [64],
        [64],
    )
    stateful = build(
        "global int calls = 10; constant int table[2] = {1, 2};"
        "kernel void count(global int* out) { *out += ++calls; }"
        "kernel void look_up(global int* out) { out[1] += table[*out & 1]; }",
        "-cl-std=CL2.0",
    )
    for name in ("count", "count", "look_up"):
        launch(kernel(stateful, name, out), [1], [1])
    print(out.read()[:2].tolist())


def own_sub_groups():
    out = Buffer("i", [0] * 128)
    body = "(global int* out) { out[get_global_id(0)] += sub_group_reduce_add(1); }"
    program = build(
        f"kernel void open{body} __attribute__((intel_reqd_sub_group_size(4))) kernel void four{body}", "-cl-std=CL2.0"
    )
    for name in ("open", "four"):
        launch(kernel(program, name, out), [128], [64])
    print(out.read()[0])


def forked():
    repeated("1")
    sys.stdout.flush()
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    repeated("1")


globals()[sys.argv[1]](*sys.argv[2:])
