"""A model's forward pass as one CUDA graph, replayed 200 times. Prints the median seconds of a replay."""

import statistics
import time

import torch

layers = [torch.nn.TransformerEncoderLayer(2048, 16, 5632, batch_first=True) for _ in range(8)]
model = torch.nn.Sequential(*layers).to("cuda", torch.bfloat16)
token = torch.randn(1, 1, 2048, device="cuda", dtype=torch.bfloat16)
graph = torch.cuda.CUDAGraph()
with torch.no_grad():
    with torch.cuda.stream(torch.cuda.Stream()):
        model(token)
    with torch.cuda.graph(graph):
        result = model(token)
seconds = []
for _ in range(200):
    start = time.perf_counter()
    graph.replay()
    result[0, 0, 0].item()
    seconds.append(time.perf_counter() - start)
print(statistics.median(seconds))
