"""For torchrun: ranks that sum a gradient in each step, after the last of them has been slow to load its batch."""

import os
import time

import torch
import torch.distributed as dist

rank = int(os.environ["RANK"])
# NCCL refuses two ranks on one GPU of one host.
os.environ["NCCL_HOSTID"] = f"rank{rank}"
torch.cuda.set_device(0)
dist.init_process_group("nccl")
weights = torch.ones(1024, 1024, device="cuda")
for _ in range(30):
    if rank == dist.get_world_size() - 1:
        time.sleep(0.03)
    gradient = (weights @ weights)[0]
    dist.all_reduce(gradient)
    total = gradient[0].item()
if rank == 0:
    print(total)
dist.destroy_process_group()
