"""A number on a GPU, and kernels that add to it. Through the driver alone, which starts faster than any framework."""

import ctypes as c

driver = c.CDLL("libcuda.so.1")
MULTIPROCESSORS = 16
NON_BLOCKING = 1
PATIENCE_NS = 25 * 10**9  # longer than warpsight waits for the GPU
# In `meet`, each block counts itself in and waits for all the others, which works only if they run at the same time.
# `await_number` counts itself in, and waits for any other thread to do so.
PTX = b"""
.version 7.0
.target sm_75
.address_size 64
.visible .entry increment(.param .u64 number) {
  .reg .b64 at;
  ld.param.u64 at, [number];
  red.global.add.u32 [at], 1;
  ret;
}
.visible .entry meet(.param .u64 number) {
  .reg .b64 at;
  .reg .b32 thread, blocks, arrived, tries;
  .reg .pred follows, waits;
  ld.param.u64 at, [number];
  mov.u32 thread, %tid.x;
  mov.u32 blocks, %nctaid.x;
  mov.u32 tries, 0;
  setp.ne.u32 follows, thread, 0;
  @follows bra done;
  red.global.add.u32 [at], 1;
again:
  ld.volatile.global.u32 arrived, [at];
  add.u32 tries, tries, 1;
  setp.lt.u32 waits, arrived, blocks;
  setp.lt.and.u32 waits, tries, 5000000, waits;
  @waits bra again;
  setp.lt.u32 waits, arrived, blocks;
  @waits st.volatile.global.u32 [at + 4], 1;
done:
  bar.sync 0;
  ret;
}
.visible .entry await_number(.param .u64 number, .param .u64 patience) {
  .reg .b64 at, now, end;
  .reg .b32 found;
  .reg .pred waits;
  ld.param.u64 at, [number];
  red.global.add.u32 [at], 1;
  ld.param.u64 end, [patience];
  mov.u64 now, %globaltimer;
  add.u64 end, end, now;
again:
  ld.volatile.global.u32 found, [at];
  mov.u64 now, %globaltimer;
  setp.lt.u32 waits, found, 2;
  setp.lt.and.u64 waits, now, end, waits;
  @waits bra again;
  setp.lt.u32 waits, found, 2;
  @waits st.global.u32 [at + 4], 1;
  ret;
}
"""


def call(name, *arguments):
    if status := getattr(driver, name)(*arguments):
        raise SystemExit(f"{name}: CUDA error {status}")


def result_of(name, *arguments, kind=c.c_void_p):
    result = kind()
    call(name, c.byref(result), *arguments)
    return result


call("cuInit", 0)
call("cuCtxSetCurrent", result_of("cuDevicePrimaryCtxRetain", 0))
module = result_of("cuModuleLoadData", PTX)
number, meeting = (result_of("cuMemAlloc_v2", c.c_size_t(8)) for _ in range(2))
call("cuMemsetD32_v2", number, 0, c.c_size_t(2))


def launch(how, name, blocks, address, *extra, stream=None, threads=256):
    patience = c.c_uint64(PATIENCE_NS)
    arguments = (c.c_uint64 * 2)(c.addressof(address), c.addressof(patience))
    function = result_of("cuModuleGetFunction", module, name)
    call(how, function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, *extra)


def read(address):
    return list(result_of("cuMemcpyDtoH_v2", address, c.c_size_t(8), kind=c.c_int * 2))


def step(times):
    """Launches 1,024 threads so many times, and gives how many launches there have been."""
    for _ in range(times):
        launch("cuLaunchKernel", b"increment", 4, number, None)
    return read(number)[0] // 1024


def meet():
    """A cooperative launch that fills the GPU."""
    function = result_of("cuModuleGetFunction", module, b"meet")
    each = result_of("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, 256, c.c_size_t(0), kind=c.c_int)
    blocks = each.value * result_of("cuDeviceGetAttribute", MULTIPROCESSORS, 0, kind=c.c_int).value
    call("cuMemsetD32_v2", meeting, 0, c.c_size_t(2))
    launch("cuLaunchCooperativeKernel", b"meet", blocks, meeting)
    assert read(meeting) == [blocks, 0], "its blocks did not all meet"


def hand_over(second):
    """One kernel waits for another that is launched after it, as the halves of a collective do. Gives whether they met.
    Both are loaded first, as CUDA asks of such programs."""
    for name in (b"await_number", second):
        result_of("cuModuleGetFunction", module, name)
    streams = [result_of("cuStreamCreate", NON_BLOCKING) for _ in range(2)]
    call("cuMemsetD32_v2", meeting, 0, c.c_size_t(2))
    call("cuCtxSynchronize")
    launch("cuLaunchKernel", b"await_number", 1, meeting, None, stream=streams[0], threads=1)
    launch("cuLaunchKernel", second, 1, meeting, None, stream=streams[1], threads=1)
    call("cuCtxSynchronize")
    return read(meeting)[1] == 0


def write_to_nowhere():
    launch("cuLaunchKernel", b"increment", 4, c.c_void_p(8), None)
    call("cuCtxSynchronize")
