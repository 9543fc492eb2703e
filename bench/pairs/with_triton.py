"""Triton kernels with one setting wrong, each beside the right one, in ranges named "CASE RULE" and "CASE fixed"."""

from collections.abc import Callable

import torch
import triton
import triton.language as tl

Launch = Callable[[], object]


@triton.jit
def product(a, b, c, n, k, bm: tl.constexpr, bn: tl.constexpr, bk: tl.constexpr, gelu: tl.constexpr):  # type: ignore[no-untyped-def]
    rows = tl.program_id(0) * bm + tl.arange(0, bm)
    columns = tl.program_id(1) * bn + tl.arange(0, bn)
    left = a + rows[:, None] * k + tl.arange(0, bk)[None, :]
    right = b + columns[None, :] * k + tl.arange(0, bk)[:, None]
    total = tl.zeros((bm, bn), tl.float32)
    for at in range(0, k, bk):
        total = tl.dot(tl.load(left + at), tl.load(right + at), total)
    if gelu:
        total = 0.5 * total * (1 + tl.erf(0.7071 * total))
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


@triton.jit
def attend(q, k, v, out, length, bm: tl.constexpr, bn: tl.constexpr, width: tl.constexpr):  # type: ignore[no-untyped-def]
    head = tl.program_id(1) * length * width + tl.arange(0, width)[None, :]
    own = head + (tl.program_id(0) * bm + tl.arange(0, bm))[:, None] * width
    queries = tl.load(q + own)
    peak, weight, total = (
        tl.full((bm,), -1e30, tl.float32),
        tl.zeros((bm,), tl.float32),
        tl.zeros((bm, width), tl.float32),
    )
    for start in range(0, length, bn):
        others = head + (start + tl.arange(0, bn))[:, None] * width
        scores = tl.dot(queries, tl.trans(tl.load(k + others))) * 0.18
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - new_peak[:, None]), tl.exp2(peak - new_peak)
        peak, weight = new_peak, weight * fade + tl.sum(shares, 1)
        total = tl.dot(shares.to(tl.float16), tl.load(v + others), total * fade[:, None])
    tl.store(out + own, (total / weight[:, None]).to(tl.float16))


def matmul(m: int, n: int, k: int, dtype: torch.dtype = torch.half, gelu: bool = False) -> Callable[..., Launch]:
    a, b = torch.randn(m, k, device="cuda").to(dtype), torch.randn(n, k, device="cuda").to(dtype)
    c = torch.empty(m, n, device="cuda", dtype=torch.half)
    return lambda bm, bn, bk, warps, stages: (
        lambda: product[m // bm, n // bn](a, b, c, n, k, bm, bn, bk, gelu, num_warps=warps, num_stages=stages)
    )


def attention(heads: int, length: int, width: int) -> Callable[..., Launch]:
    q, k, v, out = torch.randn(4, heads, length, width, device="cuda").half()
    return lambda bm, bn, warps, stages: (
        lambda: attend[length // bm, heads](q, k, v, out, length, bm, bn, width, num_warps=warps, num_stages=stages)
    )


# No two have the same settings, or they would be one kernel.
PAIRS = [
    ("tall unpipelined-load", matmul(2048, 8192, 4096), (256, 128, 64, 8, 1), (256, 128, 64, 8, 4)),
    (
        "eight_bit unpipelined-load",
        matmul(4096, 4096, 8192, torch.float8_e4m3fn),
        (128, 256, 128, 8, 1),
        (128, 256, 128, 8, 4),
    ),
    ("square small-tile", matmul(4096, 4096, 2048), (64, 64, 32, 4, 3), (128, 256, 64, 8, 4)),
    ("flat small-tile", matmul(512, 4096, 4096), (16, 64, 64, 4, 3), (128, 128, 64, 8, 4)),
    ("huge register-spill", matmul(4096, 8192, 1024), (256, 256, 32, 8, 3), (256, 128, 64, 8, 3)),
    ("activation exposed-epilogue", matmul(8192, 8192, 512, gelu=True), (128, 256, 64, 8, 3), (128, 128, 64, 4, 3)),
    ("keys unpipelined-load", attention(48, 2048, 256), (128, 32, 8, 1), (128, 32, 8, 3)),
    ("queries small-tile", attention(64, 2048, 128), (32, 64, 2, 3), (128, 64, 8, 3)),
]
for label, with_settings, slow, fast in PAIRS:
    for name, settings in [(label, slow), (label.split()[0] + " fixed", fast)]:
        with torch.cuda.nvtx.range(name):
            for _ in range(20):
                with_settings(*settings)()
            torch.cuda.synchronize()
