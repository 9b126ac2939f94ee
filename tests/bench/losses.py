"""The exact loss and its gradient, on one thread, beside KLay and PySDD.

    pip install klaycircuits==0.1.2 pysdd torch
    LENSR_DATA=... python tests/bench/losses.py

All three get the same logits, and must agree on the first sample's loss and gradient.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import klay
import numpy as np
import torch
from pysdd.sdd import SddManager

FORMULAS = ["road-r/requirements_dimacs.txt", "cnf/verif_2bitcomp_5.cnf"]
BATCHES = [1, 256]

Step = Callable[[], tuple[float, Any]]


def ours(path: Path) -> list[dict[str, Any]]:
    command = ["cargo", "bench", "--quiet", "--bench", "loss", "--", str(path), *map(str, BATCHES)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def compile_sdd(path: Path) -> tuple[Any, Any]:
    lines = [line for line in path.read_text().splitlines() if line.strip() and line[0] != "c"]
    with tempfile.NamedTemporaryFile("w", suffix=".cnf") as tidy:
        tidy.write("\n".join(lines) + "\n")
        tidy.flush()
        manager, sdd = SddManager.from_cnf_file(tidy.name.encode())
    return manager, sdd


def klay_step(module: Any, logits: torch.Tensor) -> Step:
    inputs = logits[0] if len(logits) == 1 else logits

    def step() -> tuple[float, Any]:
        leaf = inputs.clone().requires_grad_()
        losses = -module(torch.nn.functional.logsigmoid(leaf), torch.nn.functional.logsigmoid(-leaf))
        losses.sum().backward()
        assert leaf.grad is not None
        return losses.flatten()[0].item(), leaf.grad.reshape(logits.shape)[0].numpy()

    return step


def pysdd_step(sdd: Any, logits: torch.Tensor) -> Step:
    counter, rows = sdd.wmc(log_mode=True), logits.double().numpy()
    variables = range(1, rows.shape[1] + 1)

    def step() -> tuple[float, Any]:
        on, off = -np.logaddexp(0, -rows), -np.logaddexp(0, rows)
        losses, marginals = [], []
        for weights in np.concatenate([off[:, ::-1], on], axis=1):
            counter.set_literal_weights_from_array(weights)
            losses.append(-counter.propagate())
            marginals.append([counter.literal_pr(variable) for variable in variables])
        return losses[0], (np.exp(on) - np.exp(marginals))[0]

    return step


def rate(step: Step, batch: int, expected: dict[str, Any]) -> float:
    loss, gradient = step()
    assert abs(loss - expected["first_loss"]) < 1e-3, (loss, expected["first_loss"])
    assert np.allclose(gradient, expected["first_gradient"], atol=1e-3)
    start, calls = time.perf_counter(), 0
    while time.perf_counter() - start < 2:
        step()
        calls += 1
    return calls * batch / (time.perf_counter() - start)


def main() -> None:
    torch.set_num_threads(1)
    rows = [f"{'formula':32}{'batch':>6}{'lensr':>12}{'KLay':>10}{'PySDD':>10}{'ratio':>8}"]
    for name in FORMULAS:
        path = Path(os.environ["LENSR_DATA"]).resolve() / name
        manager, sdd = compile_sdd(path)
        circuit = klay.Circuit()
        circuit.add_sdd(sdd)
        module = circuit.to_torch_module("log", compile=False)
        for result in ours(path):
            batch, own = result["batch"], result["samples_per_second"]
            logits = 2 * torch.arange(batch * manager.var_count(), dtype=torch.float32).sin().reshape(batch, -1)
            peers = [rate(step, batch, result) for step in (klay_step(module, logits), pysdd_step(sdd, logits))]
            rows.append(f"{name:32}{batch:6}{own:12,.0f}{peers[0]:10,.0f}{peers[1]:10,.0f}{own / max(peers):8.1f}")
    print("\n".join(rows))


if __name__ == "__main__":
    main()
