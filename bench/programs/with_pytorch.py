"""Faults of whole programs in PyTorch, eager and compiled."""

import numpy as np
import torch
from steps import Step, main
from torch import nn


def recurrent_cell(fixed: bool) -> Step:
    cell, inputs, state = nn.GRUCell(128, 128).cuda(), torch.randn(64, 16, 128).cuda(), torch.zeros(16, 128).cuda()

    @torch.no_grad()
    def sequence(_: int) -> None:
        hidden = state
        for one in inputs:
            hidden = torch.tanh(cell(one, hidden))  # HERE recurrent_cell launch-bound
        state.copy_(hidden)

    if not fixed:
        return sequence
    sequence(0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        sequence(0)
    return lambda _: graph.replay()


def guarded_layers(fixed: bool) -> Step:
    layers, start = [nn.Linear(2048, 2048).cuda().half() for _ in range(12)], torch.randn(4096, 2048).cuda().half()

    @torch.no_grad()
    def step(_: int) -> None:
        x, flags = start, []
        for layer in layers:
            x = torch.relu(layer(x))
            flags.append(torch.isnan(x[0]).any())
            if not fixed and flags[-1]:  # HERE guarded_layers blocking-sync
                raise ValueError

    return step


def augmented_batches(fixed: bool) -> Step:
    model = nn.Sequential(nn.Linear(512, 8192), nn.GELU(), nn.Linear(8192, 8192), nn.Linear(8192, 10)).cuda()
    rows = np.random.default_rng(0).random((2048, 512), dtype=np.float32)
    batch = torch.from_numpy(rows[:64]).cuda()

    def augment() -> object:
        return [np.sort(np.roll(row, 3)) for row in rows[:1024]]  # HERE augmented_batches host-stall

    def step(_: int) -> None:
        if not fixed:
            augment()
        model(batch.repeat(4, 1)).sum().backward()

    return step


def compiled_with_features(fixed: bool) -> Step:
    weights = torch.randn(4096, 1024).cuda()
    features = torch.randn(4096, 4096, pin_memory=fixed)
    score = torch.compile(lambda x: torch.softmax(x @ weights, -1).amax(-1))
    return lambda _: score(features.to("cuda", non_blocking=fixed))  # HERE compiled_with_features pageable-copy


def gated_activation(fixed: bool) -> Step:
    x, gate = torch.randn(2, 8192, 4096).cuda()

    def activation(x: torch.Tensor, gate: torch.Tensor) -> torch.Tensor:
        return 0.5 * x * (1 + torch.tanh(0.8 * (x + 0.04 * x * x * x))) * gate  # HERE gated_activation fusible-kernels

    chosen = torch.compile(activation) if fixed else activation
    return lambda _: chosen(x, gate)


def cast_weights(fixed: bool) -> Step:
    weights = [torch.randn(8192, 8192, device="cuda", dtype=torch.half if fixed else torch.float) for _ in range(4)]
    tokens = torch.randn(256, 8192).cuda().half()

    def step(_: int) -> None:
        x = tokens
        for weight in weights:
            x = x @ weight.half()  # HERE cast_weights layout-conversion

    return step


main(globals(), torch.cuda.synchronize)
