"""matmul.py M N K WARPS STAGES: a product of two 4096 x 4096 matrices with those block sizes, and cuBLAS's."""

import sys

import torch
import triton
import triton.language as tl

SIZE = 4096


@triton.jit
def matmul(a, b, c, size, block_m: tl.constexpr, block_n: tl.constexpr, block_k: tl.constexpr):  # type: ignore[no-untyped-def]
    rows = tl.program_id(0) * block_m + tl.arange(0, block_m)
    columns = tl.program_id(1) * block_n + tl.arange(0, block_n)
    depths = tl.arange(0, block_k)
    left, right = a + rows[:, None] * size + depths[None, :], b + depths[:, None] * size + columns[None, :]
    total = tl.zeros((block_m, block_n), tl.float32)
    for _ in range(0, size, block_k):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + block_k, right + block_k * size
    tl.store(c + rows[:, None] * size + columns[None, :], total.to(tl.bfloat16))


m, n, k, warps, stages = map(int, sys.argv[1:])
a, b, ours, theirs = torch.randn(4, SIZE, SIZE, device="cuda").bfloat16()
for _ in range(20):
    matmul[SIZE // m, SIZE // n](a, b, ours, SIZE, m, n, k, num_warps=warps, num_stages=stages)
    torch.mm(a, b, out=theirs)
torch.testing.assert_close(ours, theirs, atol=1, rtol=0.02)
