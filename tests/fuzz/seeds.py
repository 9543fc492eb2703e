"""seeds.py READER FOLDER: writes small, valid inputs for one fuzzer, from the fixtures and the test programs."""

import json
import os
import shutil
import sqlite3
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from support import FIXTURES, PROGRAMS, ROOT, cuda_program, run, warpsight

MOST_INSTRUCTIONS = 250
OPENCL_SOURCES = [ROOT / "tests/intel/faults.cl", ROOT / "tests/opencl/kernels.cl"]
# One small kernel with a call, a variable, a jump table, an assertion and an inlined function.
SOURCE = """#include <cassert>
__device__ int total;
__constant__ int factors[4];
__device__ __noinline__ int called(int x) { return x * factors[x & 3]; }
__device__ __forceinline__ int inlined(int x) { return x * x + 1; }
template <int N> __global__ void __launch_bounds__(N) kernel(int* out, int n) {
  __shared__ int staged[N];
  staged[threadIdx.x] = inlined(n);
  __syncthreads();
  assert(n > 0);
  asm volatile("{ t: .branchtargets a, b; brx.idx %0, t; a: nanosleep.u32 1; b: nanosleep.u32 2; }" ::"r"(n & 1));
  *out = __shfl_sync(~0U, called(staged[n]) + total, 0);
}
template __global__ void kernel<64>(int*, int);
"""


def nvcc(output, *flags):
    Path("kernel.cu").write_text(SOURCE)
    run(cuda_program("nvcc"), *flags, "-o", output, "kernel.cu")


def zebin(target, output):
    options = ["-device", target, "-options", "-g -DVALUES=2", "--format", "zebin", "-output", "k", "-output_no_suffix"]
    run("ocloc", "compile", "-file", ROOT / "tests/intel/spill.cl", *options)
    shutil.move(next(filter(Path.exists, [Path("k.bin"), Path("k")])), output)


def unpacked(path):
    return subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout


def attributes(out):
    for arch in ("sm_75", "sm_90", "sm_120"):
        nvcc(out / arch, "-cubin", f"-arch={arch}")
    nvcc(out / "unlinked", "-cubin", "-rdc=true", "-arch=sm_90")


def containers(out):
    for arch in ("sm_75", "sm_120"):
        nvcc(out / arch, "-cubin", "-lineinfo", f"-arch={arch}")
    nvcc(out / "ptx", "-ptx", "-arch=sm_90")
    for mode in ("none", "speed", "size"):
        nvcc(out / mode, "-fatbin", "-arch=sm_90", "-Xfatbin=-compress-all", f"--compress-mode={mode}")
    nvcc(out / "object.o", "-dc", "-lineinfo", "-arch=sm_90")
    run("zstd", out / "sm_75", "-o", "frame")
    run("ld", "-r", "-b", "binary", "frame", "-o", out / "embedded_with_a_long_name.o")
    run("ar", "rc", out / "archive", out / "embedded_with_a_long_name.o", out / "object.o")
    for target in ("tgllp", "pvc"):
        zebin(target, out / target)


def small_kernels(database):
    query = "SELECT kernel, arch FROM kernels WHERE instruction_count <= ?"
    return database.execute(query, [MOST_INSTRUCTIONS]).fetchall()


def disassembly(out):
    Path("pairs.wsp").write_bytes(unpacked(FIXTURES / "pairs.wsp.zst"))
    for path in [Path("pairs.wsp"), ROOT / "examples/neighbours.wsp", FIXTURES / "version3.wsp"]:
        database = sqlite3.connect(f"file:{path}?mode=ro", uri=True)
        for kernel, arch in small_kernels(database):
            rows = database.execute('SELECT text FROM instructions WHERE kernel = ? ORDER BY "offset"', [kernel])
            (out / f"{path.stem}.{kernel}").write_text("\n".join([arch, *(text for [text] in rows if text != "NOP")]))


def spirv_modules(out):
    translator = max(Path("/usr/bin").glob("llvm-spirv-*"))
    version = translator.name.split("-")[-1]
    compiler = [f"clang-{version}", "-c", "-emit-llvm", "-target", "spir64", "-cl-std=CL2.0", "-O2", "-w"]
    compiler += ["-Xclang", "-no-opaque-pointers"] if version == "15" else []
    for source in OPENCL_SOURCES:
        for lines in ("-g0", "-gline-tables-only"):
            run(*compiler, lines, source, "-o", "all.bc")
            run(translator, "all.bc", "-o", "all.spv")
            text = run("spirv-dis", "--raw-id", "all.spv").stdout.splitlines()
            entries = [line for line in text if "OpEntryPoint" in line]
            for number, entry in enumerate(entries):
                Path("one").write_text("\n".join(line for line in text if line == entry or line not in entries))
                run("spirv-as", "--target-env", "spv1.2", "one", "-o", "one.spv")
                unused = ["--skip-validation", "--eliminate-dead-functions", "--eliminate-dead-const"]
                run("spirv-opt", *unused, "one.spv", "-o", out / f"{source.stem}{lines}.{number}")


def instcount_reports(out):
    kernels = json.loads(
        warpsight("inspect", OPENCL_SOURCES[0], "--arch=pvc", "--instructions", "--format=json").stdout
    )
    for kernel in kernels["kernels"]:
        code = kernel["instructions"][:60]
        rows = "".join(f"[ 40| 320] {one['offset']:#08x} : {one['text']}\n" for one in code)
        (out / f"{kernel['id']}.txt").write_text(f"=== k (runs 2 times)\n--- Tile #0 of 1 collected\n{rows}")
        source = {"file": "C:\\k.cl", "line": 7, "function": "k"}
        listing = [{"offset": one["offset"], "asm": one["text"], "source": source} for one in code[:6]]
        results = [
            {"instruction_counter": 5, "simd_active_lane_counter": 40, "offset": one["offset"]} for one in listing
        ]
        runs = [{"run_num": 0, "is_collected": 1, "tiles": [{"results": results}] * 2}]
        described = {"kernel_name": "k", "runs": 4, "asm": listing, "collected_runs": 2, "invocations": runs}
        (out / f"{kernel['id']}.json").write_text(json.dumps({"app_name": "app", "kernels": [described]}))
    warpsight("report", ROOT / "examples/neighbours.wsp", "--format=instcount", "-o", out / "sass")


def records(out):
    """Each process apart, with the launches of one function, since every kernel that was launched is decoded."""
    function_seen, launches, launch_bytes, detail_bytes = 8, 15, 65, 17
    of_one_function = {function_seen, 12, 13, 14, 16, 19, 24, 28, 29}
    for path in FIXTURES.glob("*.records"):
        stream, messages = unpacked(path), []
        while stream:
            end = 4 + struct.unpack_from("<I", stream)[0]
            messages, stream = [*messages, stream[4:end]], stream[end:]
        for function in {one[1:5] for one in messages if one[0] == function_seen}:
            kept = []
            for one in messages:
                if one[0] == launches:
                    [count] = struct.unpack_from("<I", one, 1)
                    rows = [one[5 + at * launch_bytes :][:launch_bytes] for at in range(count)]
                    details = one[9 + count * launch_bytes :]
                    own = [at for at in range(count) if rows[at][:4] == function][:8]
                    one = one[:1] + struct.pack("<I", len(own)) + b"".join(rows[at] for at in own)
                    if details:
                        one += one[1:5] + b"".join(details[at * detail_bytes :][:detail_bytes] for at in own)
                if one[0] not in of_one_function or one[1:5] == function:
                    kept.append(struct.pack("<I", len(one)) + one)
            if sum(map(len, kept)) < 1 << 19:
                (out / f"{path.stem}.{function.hex()}").write_bytes(b"".join(kept))


def keep_one_kernel(database, kernel):
    tables = [name for [name] in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    first = "timelines" in tables and database.execute("SELECT min(timeline) FROM timelines WHERE kernel = ?", [kernel])
    for column, number in [("kernel", kernel), *([("timeline", first.fetchone()[0])] if first else [])]:
        for table in tables:
            if column in [row[1] for row in database.execute(f"PRAGMA table_info({table})")]:
                database.execute(f"DELETE FROM {table} WHERE {column} IS NOT ?", [number])
                database.execute(f"UPDATE {table} SET {column} = 0")
    if first:
        database.executescript("""DELETE FROM warps WHERE rowid >= 16 + (SELECT min(rowid) FROM warps);
            DELETE FROM passes WHERE warp >= 16; DELETE FROM sms WHERE sm >= 8; DELETE FROM spans WHERE rowid > 16;
            UPDATE timelines SET warps_launched = (SELECT count(*) FROM warps)""")
    database.executescript("""DELETE FROM slices WHERE slice > 1; DELETE FROM slice_counts WHERE slice > 1;
        UPDATE sources SET text = substr(text, 1, 3000); PRAGMA page_size = 512; VACUUM""")


def profiles(out):
    Path("pairs.wsp").write_bytes(unpacked(FIXTURES / "pairs.wsp.zst"))
    for name, options in {
        "ranges": ["--collect=counts", "--per-launch"],
        "warps": ["--mark=spreads.cu:1"],
        "stalls": ["--collect=stalls"],
        "counters": ["--collect=counters"],
        "example_tools": ["--collect=counts", "--tool", next(PROGRAMS.parent.rglob("libzero_loads.so"))],
    }.items():
        replay = [PROGRAMS / "replay_agent", FIXTURES / f"{name}.records"]
        warpsight("profile", "-o", f"{name}.wsp", *options, "--", *replay, env={"OMPI_COMM_WORLD_RANK": 0})
    for path in [*Path().glob("*.wsp"), *FIXTURES.glob("*.wsp")]:
        kernels = small_kernels(sqlite3.connect(f"file:{path}?mode=ro", uri=True))
        for kernel, _ in kernels[:: 1 + len(kernels) // 40]:
            keep_one_kernel(sqlite3.connect(shutil.copy(path, out / f"{path.stem}.{kernel}")), kernel)


if __name__ == "__main__":
    folder = Path(sys.argv[2]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        globals()[sys.argv[1]](folder)
