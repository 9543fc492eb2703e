"""A small network through torch.compile, and then replayed from a CUDA graph."""

import torch
from digest import print_tensor_digest
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Linear(1024, 2048), nn.GELU(), nn.LayerNorm(2048), nn.Linear(2048, 512), nn.Softmax(1))
model = torch.compile(model.cuda().half())
batch = torch.randn(4096, 1024).half().cuda()
with torch.no_grad():
    print_tensor_digest([model(batch)])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = model(batch)
    for _ in range(40):
        batch.mul_(1.01)
        graph.replay()
print_tensor_digest([result])
