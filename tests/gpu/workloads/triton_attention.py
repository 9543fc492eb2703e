"""Attention with an online softmax in Triton."""

import torch
import triton
import triton.language as tl
from digest import print_tensor_digest


@triton.jit
def attention(queries, keys, values, out, length, ROWS: tl.constexpr, STEP: tl.constexpr, WIDTH: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH
    columns = tl.arange(0, WIDTH)[None, :]
    own = head + (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * WIDTH + columns
    query = tl.load(queries + own)
    largest = tl.full([ROWS], float("-inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    mixed = tl.zeros([ROWS, WIDTH], tl.float32)
    for start in range(0, length, STEP):
        others = head + (start + tl.arange(0, STEP))[:, None] * WIDTH + columns
        scores = tl.dot(query, tl.trans(tl.load(keys + others))) * 0.125
        raised = tl.maximum(largest, tl.max(scores, 1))
        weights, fading = tl.exp(scores - raised[:, None]), tl.exp(largest - raised)
        total = total * fading + tl.sum(weights, 1)
        mixed = mixed * fading[:, None] + tl.dot(weights.to(tl.float16), tl.load(values + others))
        largest = raised
    tl.store(out + own, (mixed / total[:, None]).to(tl.float16))


torch.manual_seed(0)
inputs = torch.randn(3, 64, 2048, 64).half().cuda()
result = torch.empty_like(inputs[0])
attention[2048 // 128, 64](*inputs, result, 2048, 128, 64, 64, num_warps=8)
print_tensor_digest([result])
