"""Training the embedder and the target model on VRD, beside the same in PyTorch (`baseline.py`).

    LENSR_DATA=... python tests/bench/training.py

lensr's time is that of the whole stage, with its batching. PyTorch's is the better of eager mode and
torch.compile, without batching or compiling. Each is the median of three turns, taken in alternation.
"""

import copy
import os
import time
from collections.abc import Callable
from statistics import mean, median
from typing import Any

import numpy as np
import torch
from baseline import Embedder, Target
from common import ROOT, print_table, real_data, run

DEVICE = os.environ.get("LENSR_DEVICE", "cpu")
EMBEDDER_STEPS, EPOCHS = 1000, 10
RULES = ROOT / "examples/vrd.lensr"


def train(
    model: torch.nn.Module, forward: Callable[[Any], torch.Tensor], batches: list[Any], rate: float, decay: float
) -> tuple[float, list[float]]:
    """Returns the seconds and the losses."""
    optimiser, losses = torch.optim.AdamW(model.parameters(), rate, weight_decay=decay, fused=True), []
    start = time.perf_counter()
    for step, batch in enumerate(batches):
        elapsed = (step + 0.5) / len(batches)
        optimiser.param_groups[0]["lr"] = rate * min(elapsed / 0.03, 0.5 + 0.5 * float(np.cos(np.pi * elapsed)))
        optimiser.zero_grad()
        loss = forward(batch)
        torch.autograd.backward(loss)
        optimiser.step()
        losses.append(loss.detach())
    listed = torch.stack(losses).tolist()
    return time.perf_counter() - start, listed


class Contestant:
    """A model in one mode, which starts afresh at each turn."""

    def __init__(self, model: torch.nn.Module, batches: list[Any], rate: float, decay: float, **compiling: Any) -> None:
        self.model, self.first = model, copy.deepcopy(model.state_dict())
        self.forward = torch.compile(model, **compiling) if compiling else model
        self.batches, self.options = batches, (rate, decay)

    def turn(self) -> tuple[float, list[float]]:
        train(self.model, self.forward, self.batches[:20], *self.options)
        self.model.load_state_dict(self.first)
        return train(self.model, self.forward, self.batches, *self.options)


def lensr_turn(threads: int) -> Any:
    """On a GPU, kernels are compiled as they are first met, so a stage counts for what doubling it adds."""

    def report(times: int) -> Any:
        options = f"--json --device {DEVICE} --threads {threads} --epochs {times * EPOCHS} --set train.validation=0"
        options += f" --set embedder.steps={times * EMBEDDER_STEPS}"
        return run("lensrc", "train", "--rules", RULES, "--data", real_data("vrd"), *options.split()).json

    once = report(1)
    if DEVICE != "cpu":
        once["seconds"] = {stage: twice - once["seconds"][stage] for stage, twice in report(2)["seconds"].items()}
    return once


def main() -> None:
    torch.set_default_device(DEVICE)
    torch.set_flush_denormal(True)
    graphs = run("graphs", RULES, real_data("vrd")).json
    embedder = Embedder(graphs)
    whole = embedder.schedule(range(len(embedder.parts)))
    embedders = [
        Contestant(embedder, [embedder.quiz(None) for _ in range(EMBEDDER_STEPS)], 0.01, 0),
        Contestant(embedder, [embedder.quiz(whole) for _ in range(EMBEDDER_STEPS)], 0.01, 0, dynamic=False),
    ]
    embedders[0].turn()
    accuracy = embedder.triplet_accuracy([embedder.quiz(whole) for _ in range(16)])
    target, count = Target(graphs, embedder), len(graphs["samples"])
    batches = [target.batch(some) for _ in range(EPOCHS) for some in embedder.rng.permutation(count).reshape(-1, 32)]
    decay = 0.16 / (0.002 * count / 32)
    targets = [Contestant(target, batches, 0.002, decay), Contestant(target, batches, 0.002, decay, dynamic=True)]

    rows = [["seconds", "threads", "lensr", "eager", "compiled", "ratio", "lensr reaches", "PyTorch reaches"]]
    for threads in [1, 2] if DEVICE == "cpu" else [2]:
        torch.set_num_threads(threads)
        ours, theirs = [], []
        for _ in range(3):
            ours.append(lensr_turn(threads))
            theirs.append([contestant.turn() for contestant in embedders + targets])
        seconds = [median(turn[at][0] for turn in theirs) for at in range(4)]
        triplets = [f"{100 * share:.1f}% of triplets" for share in [ours[0]["embedder"]["triplet_accuracy"], accuracy]]
        losses = [
            f"loss {loss:.3f}" for loss in [ours[0]["history"][-1]["loss"], mean(theirs[0][2][1][-count // 32 :])]
        ]
        for name, stage, peers, reached in [
            ("embedder", "embedder", seconds[:2], triplets),
            ("target", "train", seconds[2:], losses),
        ]:
            own = median(turn["seconds"][stage] for turn in ours)
            rows.append([name, str(threads), *(f"{each:.2f}" for each in [own, *peers, min(peers) / own]), *reached])
    print_table(rows)


if __name__ == "__main__":
    main()
