"""transformer.py [STEPS]: trains a small GPT in bfloat16 with AdamW."""

import sys

import torch
from digest import print_tensor_digest
from torch import nn
from torch.nn import functional

WIDTH, HEADS, LAYERS, WORDS, LENGTH, BATCH = 1024, 16, 4, 8192, 512, 16


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.before_attention, self.before_mlp = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.projection, self.mixing = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH), nn.Dropout(0.1))

    def forward(self, x):
        heads = self.projection(self.before_attention(x)).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.mixing(attended.transpose(1, 2).reshape(x.shape))
        return x + self.mlp(self.before_mlp(x))


torch.manual_seed(0)
layers = [Layer() for _ in range(LAYERS)]
model = nn.Sequential(nn.Embedding(WORDS, WIDTH), *layers, nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WORDS)).cuda()
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
tokens = torch.randint(WORDS, (BATCH, LENGTH + 1)).cuda()
losses = []
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 1):
    with torch.autocast("cuda", torch.bfloat16):
        loss = functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach())
print_tensor_digest([losses[0]])
print_tensor_digest([losses[-1], *model[-1].parameters()])
print_tensor_digest(model[1].parameters())
