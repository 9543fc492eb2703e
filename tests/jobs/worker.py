"""worker.py API WAY [ARGUMENT...]: the programs that job_checks.py profiles. API is cuda or opencl."""

import ctypes as c
import importlib
import multiprocessing
import os
import resource
import signal
import sys
import time
from pathlib import Path


def device():
    return importlib.import_module(f"{sys.argv[1]}_device")


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)


def mpi(idle_rank=None, failing_rank=None):
    """In each of 3 rounds, rank R launches 10 ** R times, and then all add up their launches."""
    library = c.CDLL("libmpi.so.40", c.RTLD_GLOBAL)
    world, integer, total_of = (
        c.byref(c.c_char.in_dll(library, f"ompi_mpi_{name}")) for name in ("comm_world", "int", "op_sum")
    )
    library.MPI_Init(None, None)
    rank, launches, total = c.c_int(), c.c_int(), c.c_int()
    library.MPI_Comm_rank(world, c.byref(rank))
    for _ in range(3):
        if str(rank.value) != idle_rank:
            launches.value = device().step(10**rank.value)
            device().meet()
        library.MPI_Allreduce(c.byref(launches), c.byref(total), 1, integer, total_of, world)
    if str(rank.value) == failing_rank:
        end("SIGSEGV")
    library.MPI_Barrier(world)
    if rank.value == 0:
        print(total.value)
    library.MPI_Finalize()


def work(launches=1, rank=None):
    if rank is not None:
        os.environ["RANK"] = str(rank)
    assert device().step(launches) == launches


def pool(method):
    numbered = method == "spawn"
    context = multiprocessing.get_context(method)
    workers = [context.Process(target=work, args=(3 + rank, rank if numbered else None)) for rank in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    print(*(worker.exitcode for worker in workers))


def end(how):
    time.sleep(1.5)  # records leave every second
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if how == "_exit":
        os._exit(7)
    if how == "SIGSEGV":
        c.string_at(0)
    if how == "fault":
        device().write_to_nowhere()
    os.kill(os.getpid(), signal.Signals[how])


def ending(how):
    device().step(5)
    end(how)


def hand_over(second, when="at once"):
    if when == "late":
        # Until stalls are no longer sampled, so that the second kernel starts that again.
        for _ in range(40):
            device().hand_over(b"await_number")
            time.sleep(0.1)
    print(*(device().hand_over(second.encode()) for _ in range(2)))


def cooperative():
    for _ in range(3):
        device().meet()
    print("met")


def interrupted():
    """Leaves in good order, and says how many signals it got."""
    got = []
    signal.signal(signal.SIGINT, lambda *_: got.append(1))
    device().step(5)
    Path("ready").touch()
    while not got:
        time.sleep(0.02)
    time.sleep(0.5)
    print(len(got))


def paused():
    """After the pause, it has more to say than a socket holds."""
    device().step(5)
    Path("ready").touch()
    wait_for("go")
    device().meet()
    print(device().step(20_000), flush=True)
    Path("done").touch()


def server():
    while not Path("go").exists():
        launches = device().step(1)
        time.sleep(0.05)
    print(launches)
    sys.exit(3)


def daemon():
    if os.fork() != 0:
        return wait_for("ready")
    os.setsid()
    for stream in (1, 2):
        os.dup2(os.open("daemon.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    signal.alarm(60)
    paused()


def torch_worker():
    import torch

    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    total = torch.ones(1024, device="cuda")
    for _ in range(3):
        device().step(10**rank)
        torch.distributed.all_reduce(total)
    if rank == 0:
        print(int(total[0]))
    torch.distributed.destroy_process_group()


def torch_profiler(first):
    """`first` is whichever starts first, "cuda" or "profiler"."""
    import torch

    if first == "cuda":
        device().step(2)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        device().step(3)
    device().step(0 if first == "cuda" else 2)
    print(device().step(4))


if __name__ == "__main__":
    globals()[sys.argv[2]](*sys.argv[3:])
