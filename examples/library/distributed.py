"""The logic loss under DistributedDataParallel, on synthetic scenes with no labels.

    torchrun --nproc-per-node 2 examples/library/distributed.py

Each rank grounds only its own scenes. The loss is a mean over them, so with batches of one size the
gradient is the one that a single process would get.
"""

from pathlib import Path

import torch

# Imported after the group is made, as Adam would, this keeps it alive, and its threads may abort Python's exit.
import torch.distributed.nn
from torch import distributed, nn

import lensr
from lensr.torch import LogicLoss


def scene(heights: torch.Tensor) -> lensr.Scene:
    return lensr.Scene(["crate", "crate"], [[0, y, 1, y + 0.1] for y in heights.tolist()], pairs=[[0, 1]])


def train(steps: int) -> nn.Module:
    rank, ranks = distributed.get_rank(), distributed.get_world_size()
    torch.manual_seed(0)
    heights = torch.rand(256, 2)[rank::ranks]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 2)))

    rules = lensr.Rules(Path(__file__).with_name("stack.lensr"), classes=["crate"], predicates=["above", "below"])
    scenes = rules.ground_all(map(scene, heights))
    logic = LogicLoss(rules)

    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for step in range(steps):
        optimiser.zero_grad()
        loss = logic(model(heights), scenes)
        loss.backward()
        optimiser.step()
        if rank == 0 and step % 50 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    return model


if __name__ == "__main__":
    distributed.init_process_group("gloo")
    train(300)
    distributed.destroy_process_group()
