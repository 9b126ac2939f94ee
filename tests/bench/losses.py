"""The exact loss and its gradient, through each interface, beside KLay and PySDD.

    pip install . klaycircuits==0.1.2 pysdd torch
    LENSR_DATA=... python tests/bench/losses.py

All get the same logits on one thread, and must agree on the first sample's loss and gradient.
`burn` is what training runs on tensors: with `LENSR_DEVICE=cuda`, the circuit kernel.
"""

import json
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import klay
import numpy as np
import torch
from common import print_table, real_data, run, seconds_a_call
from pysdd.sdd import SddManager

import lensr
from lensr.torch import LogicLoss

DEVICE = os.environ.get("LENSR_DEVICE", "cpu")
FORMULAS = ["road-r/requirements_dimacs.txt", "cnf/verif_2bitcomp_5.cnf"]
BATCHES = [1, 256]

Step = Callable[[], tuple[Any, Any]]


def write_both(path: Path, folder: Path) -> tuple[Path, Path]:
    """The formula as tidy DIMACS, and as the rules that a user would write."""
    header, *clauses = (line for line in path.read_text().splitlines() if line.strip() and line[0] != "c")
    (folder / "f.cnf").write_text("\n".join([header, *clauses, ""]))
    literals = [[f"{'not ' * (n < 0)}x({abs(n)})" for n in map(int, clause.split()[:-1])] for clause in clauses]
    rules = "".join(f"rule r{at}: {' or '.join(clause)};\n" for at, clause in enumerate(literals))
    (folder / "f.lensr").write_text(f"sort V = {{ 1..{int(header.split()[2]) + 1} }}; predict x(V): bool;\n{rules}")
    return folder / "f.cnf", folder / "f.lensr"


def torch_step(losses: Callable[[torch.Tensor], torch.Tensor], logits: torch.Tensor) -> Step:
    def step() -> tuple[Any, Any]:
        leaf = logits.clone().requires_grad_()
        torch.autograd.backward(losses(leaf))
        if leaf.is_cuda:
            torch.cuda.synchronize()
        return leaf, leaf.grad

    return step


def klay_loss(module: Any) -> Callable[[torch.Tensor], torch.Tensor]:
    def loss(logits: torch.Tensor) -> torch.Tensor:
        total: torch.Tensor = -module(
            torch.nn.functional.logsigmoid(logits), torch.nn.functional.logsigmoid(-logits)
        ).sum()
        return total

    return loss


def pysdd_step(sdd: Any, logits: torch.Tensor) -> Step:
    counter, rows = sdd.wmc(log_mode=True), logits.double().cpu().numpy()
    variables = range(1, rows.shape[1] + 1)

    def step() -> tuple[Any, Any]:
        on, off = -np.logaddexp(0, -rows), -np.logaddexp(0, rows)
        losses, marginals = [], []
        for weights in np.concatenate([off[:, ::-1], on], axis=1):
            counter.set_literal_weights_from_array(weights)
            losses.append(-counter.propagate())
            marginals.append([counter.literal_pr(variable) for variable in variables])
        return losses, torch.tensor(np.exp(on) - np.exp(marginals))

    return step


def main() -> None:
    torch.set_num_threads(1)
    lensr.set_threads(1)
    header = ["samples a second", "batch", "Rust", "burn", "NumPy", "PyTorch", "KLay", "PySDD"]
    rows = [[*header, "burn / KLay", "PyTorch / KLay", "NumPy / PySDD"]]
    for name in FORMULAS:
        with tempfile.TemporaryDirectory() as folder:
            cnf, rules = write_both(real_data(name), Path(folder))
            manager, sdd = SddManager.from_cnf_file(bytes(cnf))
            native = [map(json.loads, run(it, rules, *BATCHES).output.splitlines()) for it in ["loss", "circuits"]]
            ours = LogicLoss(lensr.Rules(rules), reduction="sum")
        circuit = klay.Circuit()
        circuit.add_sdd(sdd)
        theirs = klay_loss(circuit.to_torch_module("log", compile=False).to(DEVICE))
        for batch, rust, burn in zip(BATCHES, *native, strict=True):
            numbers = 2 * np.sin(np.arange(batch * manager.var_count(), dtype=np.float32)).reshape(batch, -1)
            logits = torch.from_numpy(numbers).to(DEVICE)
            steps: list[Step] = [partial(ours.loss, numbers), torch_step(ours, logits)]
            steps += [torch_step(theirs, logits.squeeze(0)), pysdd_step(sdd, logits)]
            for loss in [ours(logits[:1]), theirs(logits[0]), steps[3]()[0][0]]:
                assert abs(float(loss) - rust["first_loss"]) < 1e-3
            for gradient in [burn["first_gradient"], *(step()[1].reshape(batch, -1)[0].tolist() for step in steps)]:
                assert np.allclose(gradient, rust["first_gradient"], atol=1e-3)
            rates = [it["samples_per_second"] for it in [rust, burn]] + [batch / it for it in seconds_a_call(*steps)]
            ratios = [rates[1] / rates[4], rates[3] / rates[4], rates[2] / rates[5]]
            rows.append([name, str(batch), *(f"{rate:,.0f}" for rate in rates), *(f"{ratio:.1f}" for ratio in ratios)])
    print_table(rows)


if __name__ == "__main__":
    main()
