"""A warning is proven, is in code that its reader can edit, matters to the program, and has a fix that fits."""

import re
import sqlite3
from pathlib import Path

import pytest

from support import FIXTURES, PROGRAMS, by_name, compiled, document, run, warpsight

BARRIERS = """\
#define KERNEL(name) extern "C" __global__ void name(float* data, int* words, int n)
#define T threadIdx.x
#define I (blockIdx.x * blockDim.x + T)
__shared__ volatile float s[1024];
__device__ __forceinline__ void trade(float* data) {
  s[T] = data[I];
  __syncthreads();
  data[I] = s[T ^ 1];
}

KERNEL(hangs_by_index) { if (T < 64) trade(data); __syncthreads(); words[I] = s[0]; }
KERNEL(hangs_by_odd_lanes) { if (T & 1) trade(data); words[I] = s[0]; }
KERNEL(hangs_by_flag) { if (words[I] != 0) trade(data); __syncthreads(); words[I] = s[0]; }
KERNEL(hangs_by_length) { for (int k = 0, end = words[I]; k < end; ++k) trade(data); __syncthreads(); data[I] = s[0]; }

// Sound if the host rounds n up to whole blocks, as PyTorch's random numbers do.
KERNEL(sound_rounded_bound) { for (int i = I; i < n; i += gridDim.x * blockDim.x) { data[i] += 1; __syncthreads(); } }
KERNEL(sound_broadcast) {
  __shared__ int shared;
  int value = 0;
  if (T == 0) shared = value = words[I];
  __syncthreads();
  if (T != 0) value = shared;
  if (value > 0) trade(data);
  __syncthreads();
  words[I] = s[0];
}
KERNEL(sound_vote) { if (__syncthreads_or(data[I] > 0)) trade(data); __syncthreads(); words[I] = s[0]; }
KERNEL(sound_last_warp) { trade(data); if (T < 32) trade(data + n); words[I] = n; }
KERNEL(sound_roles) {
  if (T < 128) { s[T] = data[I]; asm volatile("bar.sync 0;"); }
  else { asm volatile("bar.sync 0;"); data[I] = s[T - 128]; }
}
KERNEL(sound_lock_within_loop) {
  for (bool done = false; !done;) {
    if (atomicCAS(words, 0, 1) == 0) { data[0] += 1; __threadfence(); atomicExch(words, 0); done = true; }
  }
  trade(data);
}
KERNEL(sound_lock_of_block) {
  if (T == 0) while (atomicCAS(words, 0, 1) != 0) {}
  trade(data);
  __syncthreads();
  if (T == 0) atomicExch(words, 0);
}
"""
STRIDED = "(const float* in, float* out) { out[blockIdx.x * 256 + threadIdx.x] = in[threadIdx.x * 1024 + blockIdx.x]; }"
OWNERS = {
    f"namespace at::native {{ __global__ void copy{STRIDED} }}": "PyTorch",
    f"namespace cudnn::ops {{ namespace {{ __global__ void pool{STRIDED} }} void* used = (void*)pool; }}": "cuDNN",
    f"namespace cub {{ __global__ void scan{STRIDED} }}": "CUB",
    f'extern "C" __global__ void nvjet_sm90_tst_64x8_TNT{STRIDED}': "cuBLAS",
    f"__global__ void ncclDevKernel_Generic{STRIDED}": "NCCL",
    f'extern "C" __global__ void triton_poi_fused_add_0{STRIDED}': "TorchInductor",
    f'extern "C" __global__ void loop_add_fusion_3{STRIDED}': "XLA",
    f'extern "C" __global__ void cupy_add__float32{STRIDED}': "CuPy",
    f"__global__ void transpose_kernel{STRIDED}": None,
    f"__global__ void loop_fusion{STRIDED}": None,
    f"__global__ void torch{STRIDED}": None,
    f'extern "C" __global__ void triton_matmul{STRIDED}': None,
    f"namespace atlas {{ __global__ void cudnn{STRIDED} }}": None,
    "namespace at { struct Accessor { float* p; }; } __global__ void extension(at::Accessor a) { *a.p = 1; }": None,
}
CASES = """\
#define I (blockIdx.x * blockDim.x + threadIdx.x)
struct Table { float gain[32]; };
__device__ __noinline__ float look_up(const Table& table, int k) { return table.gain[k]; }
extern "C" {
__global__ void parameter(const int* keys, float* out, Table table) { out[I] = look_up(table, keys[I]); }
__global__ void queue(int* count, int* out) { for (int k = 0; k < 64; ++k) out[atomicAdd(count, I % 3 + 1)] = k; }
__global__ void turn(const float* in, float* out) {
  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  out[x * 4096 + y] = in[y * 4096 + x];
}
__global__ void __launch_bounds__(1024) crowded(const float* in, float* out, int n) {
  float sums[90] = {};
#pragma unroll 1
  for (int k = 0; k < n; ++k) for (int j = 0; j < 90; ++j) sums[j] = sums[j] * in[k] + j;
  for (int j = 0; j < 90; ++j) out[j * n + I] = sums[j];
}
}
"""


def warned(kernel):
    return [one["rule"] for one in kernel["findings"] if one["severity"] == "warning"]


def changed_pairs(*statements):
    run("zstd", "-df", FIXTURES / "pairs.wsp.zst", "-o", "pairs.wsp")
    with sqlite3.connect("pairs.wsp") as database:
        for statement in statements:
            database.execute(statement)
    return "pairs.wsp"


def reported(profile, *names):
    kernels = document("report", profile, *(word for name in names for word in ("--kernel", name)))["kernels"]
    return {kernel["display_name"]: kernel for kernel in kernels}


def test_a_deadlock_is_a_warning_only_where_it_is_proven():
    kernels = by_name(document("inspect", compiled(BARRIERS), "--rule", "deadlock-risk"))
    assert len(kernels) == 11
    assert {name for name in kernels if warned(kernels[name])} == {name for name in kernels if "hangs" in name}
    assert [one["severity"] for one in kernels["sound_rounded_bound"]["findings"][:1]] == ["note"]


@pytest.mark.parametrize("pairs", ["pairs", "pairs.sm_80.cubin", "pairs.sm_120.cubin"])
def test_the_planted_deadlocks_are_warnings_and_no_other_pair_has_one(pairs):
    kernels = document("inspect", PROGRAMS / pairs, "--rule", "deadlock-risk")["kernels"]
    planted = {f"{name}_planted" for name in ("deadlock", "treemax", "relax", "readings", "ledger")}
    assert {kernel["display_name"] for kernel in kernels if warned(kernel)} == planted


def test_without_lines_a_library_is_known_by_its_names():
    cubin = compiled("\n".join(OWNERS))
    kernels = document("inspect", cubin)["kernels"]
    assert sorted(kernel.get("library", "") for kernel in kernels) == sorted(owner or "" for owner in OWNERS.values())
    for kernel in kernels:
        assert kernel["editable"] == ("library" not in kernel)
        assert bool(kernel["findings"]) == (kernel["editable"] and "extension" not in kernel["name"]), kernel["name"]
    assert "no source advice for 8 kernels" in warpsight("inspect", cubin).stdout


def test_a_library_that_is_asked_for_gets_advice():
    cubin = compiled("\n".join(OWNERS))
    [named] = document("inspect", cubin, "--kernel", "scan")["kernels"]
    assert not named["editable"] and warned(named) == ["uncoalesced-access"]
    Path(cubin).rename("libcudnn_ops.so.9")
    assert sum(bool(warned(one)) for one in document("inspect", "libcudnn_ops.so.9")["kernels"]) == len(OWNERS) - 1


def test_lines_that_lead_to_a_file_at_hand_make_a_library_its_authors_own():
    cubin = compiled("\n".join(OWNERS), "-lineinfo")
    assert all(kernel["editable"] for kernel in document("inspect", cubin)["kernels"])
    Path("k.cu").unlink()
    assert sum(kernel["editable"] for kernel in document("inspect", cubin)["kernels"]) == [*OWNERS.values()].count(None)


def test_in_a_librarys_template_only_the_users_own_lines_get_advice():
    Path("include/thrust").mkdir(parents=True)
    Path("include/thrust/each.h").write_text(
        "namespace thrust { template <class F> __global__ void each(F f, const float* in, float* out) {\n"
        "  out[threadIdx.x * 512 + blockIdx.x] = f(in); } }\n"
    )
    source = (
        '#include "include/thrust/each.h"\n\n\n'
        "struct Column { __device__ float operator()(const float* in) { return 2 * in[threadIdx.x * 1024] + 1; } };\n"
        "template __global__ void thrust::each(Column, const float*, float*);\n"
    )
    [kernel] = document("inspect", compiled(source, "-lineinfo"))["kernels"]
    assert kernel["editable"] and [(Path(one["file"]).name, one["line"]) for one in kernel["findings"]] == [("k.cu", 4)]


def test_a_librarys_kernel_in_an_old_profile_gets_a_verdict_and_only_what_a_caller_can_change():
    rename = "UPDATE kernels SET name = '_ZN2at6native{}Ev' WHERE display_name = '{}'"
    profile = changed_pairs(
        rename.format("4spin", "goertzel_planted"), rename.format("4copy", "uncoalesced_planted"), "DELETE FROM sources"
    )
    kernels = reported(profile, "spin", "copy", "walk_planted")
    spin, copy = (next(one for one in kernels.values() if name in one["name"]) for name in ("spin", "copy"))
    assert (spin["editable"], spin["library"], spin["findings"]) == (False, "PyTorch", []) and spin["verdict"]
    assert [(one["severity"], "view" in one["fix"]) for one in copy["findings"]] == [("note", True)]
    assert kernels["walk_planted"]["editable"] and warned(kernels["walk_planted"]) == ["local-array"]


def test_a_fault_that_is_little_of_the_program_is_a_note():
    names = "goertzel_planted", "gemv_planted"
    assert warned(reported(changed_pairs(), *names)["gemv_planted"]) == ["missing-restrict"]
    # The fix saves 57 us a launch: 2% beside goertzel_planted's 2,476 us, and 0.2% beside ten times that.
    slower = "total_ns = 10 * total_ns, median_ns = 10 * median_ns, min_ns = 10 * min_ns, max_ns = 10 * max_ns"
    goertzel = "(SELECT kernel FROM kernels WHERE display_name = 'goertzel_planted')"
    gemv = reported(changed_pairs(f"UPDATE times SET {slower} WHERE kernel = {goertzel}"), *names)["gemv_planted"]
    assert (gemv["findings"][0]["rule"], gemv["findings"][0]["severity"]) == ("missing-restrict", "note")


def test_a_small_grid_is_a_warning_only_if_its_work_can_be_shared_out_and_takes_a_while():
    names = "swish_planted", "response_planted", "response_fixed"
    kernels = reported(changed_pairs(), *names)
    # Two blocks of 1,024 threads fit on each of 132 multiprocessors.
    assert warned(kernels["swish_planted"]) == ["partial-wave"] and warned(kernels["response_fixed"]) == []
    assert kernels["swish_planted"]["findings"][0]["fix"].startswith("Launch 264 blocks")
    assert "smaller blocks" in kernels["response_planted"]["findings"][0]["fix"]
    faster = "total_ns = total_ns / 14, median_ns = median_ns / 14, min_ns = min_ns / 14, max_ns = max_ns / 14"
    assert warned(reported(changed_pairs(f"UPDATE times SET {faster}"), "swish_planted")["swish_planted"]) == []


@pytest.mark.parametrize("threads", [64, 512])
def test_a_register_target_leaves_room_for_the_accumulators(threads):
    """Each thread of sgemm_planted keeps a tile of 64 sums. With 8 times the work in 32 times as long, it waits."""
    slower = "total_ns = 32 * total_ns, median_ns = 32 * median_ns, min_ns = 32 * min_ns, max_ns = 32 * max_ns"
    blocks = f"block_x = {threads}, grid_x = {8 * 132 * 256 // threads}"
    profile = changed_pairs(f"UPDATE times SET {slower}", f"UPDATE configs SET {blocks}")
    findings = reported(profile, "sgemm_planted")["sgemm_planted"]["findings"]
    [finding] = [one for one in findings if one["rule"] == "low-occupancy"]
    if threads == 512:
        # Two such blocks would have 64 registers a thread.
        assert finding["severity"] == "note" and finding["fix"].startswith("Do not cap")
    else:
        target, fitting = map(int, re.search(r"(\d+) registers with .*\(64, (\d+)\)", finding["fix"]).groups())
        assert target > 64 and target * threads * fitting <= 65536


def test_a_fix_fits_its_case():
    kernels = by_name(document("inspect", compiled(CASES, "-lineinfo")))
    fixes = {(name, one["rule"]): one["fix"] for name in kernels for one in reversed(kernels[name]["findings"])}
    assert "__grid_constant__" in fixes["parameter", "local-array"]
    assert "reserve" in fixes["queue", "hot-atomic"]
    assert "only move the waste" in fixes["turn", "uncoalesced-access"]
    # 65,536 registers leave 64 to each of 1,024 threads, and 128 to each of 512.
    assert "Use blocks of 512" in fixes["crowded", "register-spill"]


def test_a_fix_is_in_the_kernels_language():
    python = "UPDATE locations SET file = 'kernels.py'"
    numba = "UPDATE kernels SET name = '_ZN8__main__5gammaB2v1B4cw51Ev' WHERE display_name = 'gamma_planted'"
    kernels = reported(changed_pairs(python, numba), "integer_division_planted", "gamma*").values()
    fixes = " ".join(one["fix"] for kernel in kernels for one in kernel["findings"])
    assert "tl.constexpr" in fixes and "float32()" in fixes and "0.5f" not in fixes


def test_reading_a_threads_rank_does_not_make_the_block_two_dimensional():
    source = """
    extern "C" __global__ void sum(const float* in, float* out, int n) {
      float total = 0;
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) total += in[i];
      if ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x == 0) out[blockIdx.x] = total;
    }"""
    assert warned(document("inspect", compiled(source))["kernels"][0]) == []


def test_one_atomic_for_each_block_and_tile_is_no_warning():
    source = """
    extern "C" __global__ void count(const int* in, int* total, int n) {
      for (int first = blockIdx.x * blockDim.x; first < n; first += gridDim.x * blockDim.x) {
        const int found = __syncthreads_count(in[first + threadIdx.x] > 0);
        if (threadIdx.x == 0) atomicAdd(total, found);
      }
    }"""
    assert warned(document("inspect", compiled(source))["kernels"][0]) == []
