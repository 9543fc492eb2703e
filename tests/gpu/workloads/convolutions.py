"""convolutions.py float32|float16: one training step of a residual convolutional net."""

import sys

import torch
from digest import print_tensor_digest
from torch import nn


class Residual(nn.Sequential):
    def forward(self, x):
        return torch.relu(x + super().forward(x))


def stage(before, after):
    inner = [nn.Conv2d(after, after, 3, padding=1), nn.BatchNorm2d(after), nn.ReLU(), nn.Conv2d(after, after, 1)]
    return nn.Sequential(nn.Conv2d(before, after, 3, stride=2), nn.BatchNorm2d(after), Residual(*inner))


torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
dtype = getattr(torch, sys.argv[1])
layout = torch.channels_last if dtype == torch.float16 else torch.contiguous_format
head = [nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 100)]
model = nn.Sequential(stage(3, 64), stage(64, 128), stage(128, 256), *head).to("cuda", dtype, memory_format=layout)
images = torch.randn(32, 3, 128, 128).to("cuda", dtype, memory_format=layout)
loss = nn.functional.cross_entropy(model(images), torch.arange(32).cuda())
loss.backward()
torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9).step()
print_tensor_digest([loss, *model.parameters()])
