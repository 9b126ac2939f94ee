import copy
import os
import pickle
import subprocess
import sys

import pytest
import torch
from torch.utils.data import DataLoader

import lensr
from lensr.torch import LogicLoss


def logits(dtype=torch.float64):
    return (2 * (2 * torch.arange(12.0)).cos()).reshape(4, 3).to(dtype).requires_grad_()


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("logic", ["exact", "conditioned", "fuzzy", "embedding"])
def test_gradcheck(rules, scenes, logic, reduction):
    loss = LogicLoss(rules, logic, examples=scenes, reduction=reduction)
    labels = torch.tensor([1, -100, 0, 2]) if logic == "conditioned" else None
    assert loss(logits(), scenes, labels).sum() > 0.1
    assert torch.autograd.gradcheck(lambda x: loss(x, scenes, labels), logits())


@pytest.mark.parametrize("part", ["boxes", "scores"])
@pytest.mark.parametrize("form", [torch.clone, list])
def test_evidence_that_requires_a_gradient_gets_a_warning_where_one_is_expected(part, form):
    def loss_under(rule):
        source = f"predict relation(Object, Object): one of Predicate; rule r weight 1: forall a, b: {rule};"
        return LogicLoss(lensr.Rules(source=source, classes=["hat"], predicates=["wear", "hold", "near"]))

    fixed = {"boxes": torch.tensor([[0.0, 0, 5, 5], [1, 1, 4, 4]]), "scores": torch.tensor([0.9, 0.8])}
    detached = lensr.Scene([0, 0], **fixed)
    tracked = lensr.Scene([0, 0], **fixed | {part: form(fixed[part].clone().requires_grad_())})
    loss = loss_under("wear(a, b) -> a.left > b.left and present(a)")
    for batch in ([detached, tracked], loss.rules.ground_all([detached, tracked])):
        with pytest.warns(lensr.LensrWarning, match=rf"`{part}` requires a gradient.*\.detach\(\)"):
            loss(logits(), iter(batch))

    assert torch.equal(loss.best(logits(), [tracked] * 2), loss.best(logits(), [detached] * 2))
    with torch.no_grad():
        assert loss(logits(), [tracked] * 2) == loss(logits(), [detached] * 2)
    reads_neither = loss_under("wear(a, b) -> not wear(b, a)")
    assert reads_neither(logits(), iter([tracked] * 2)) == reads_neither(logits(), [detached] * 2)


def test_a_cell_that_requires_a_gradient_gets_a_warning():
    loss = LogicLoss(lensr.Rules(source="predict old: bool; rule r: age > 65 -> old;", columns={"age": float}))
    with pytest.warns(lensr.LensrWarning, match="`age` requires a gradient"):
        loss(torch.zeros(1), [{"age": torch.tensor(70.0, requires_grad=True)}])


def test_gradcheck_with_several_heads():
    source = "predict kind: one of { cat, bird }; predict can: any of { fly, purr }; rule r: kind is cat <-> not fly;"
    loss = LogicLoss(lensr.Rules(source=source), reduction="none")
    heads = [torch.randn(5, 2, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    assert torch.autograd.gradcheck(lambda kind, can: loss({"can": can, "kind": kind}), heads)
    best = loss.best({"kind": heads[0], "can": heads[1]})
    assert torch.equal(best["kind"], best["can"][:, 0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_lower_precisions(rules, scenes, dtype):
    low = logits(dtype)
    high = low.detach().double().requires_grad_()
    losses = [LogicLoss(rules)(each, scenes) for each in (low, high)]
    sum(losses).backward()
    assert losses[0].dtype == torch.float32 and losses[0].item() == pytest.approx(losses[1].item())
    torch.testing.assert_close(low.grad, high.grad.to(dtype))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_tensors(rules, scenes):
    on_host, on_device = logits(), logits().detach().cuda().requires_grad_()
    for each in (on_host, on_device):
        LogicLoss(rules, reduction="none")(each, scenes).sum().backward()
    assert torch.equal(on_host.grad, on_device.grad.cpu()) and LogicLoss(rules).marginals(on_device, scenes).is_cuda


def test_copies_and_pickles_give_the_same_loss_in_a_new_process(rules, scenes):
    loss = LogicLoss(rules, "embedding", examples=scenes)
    grounded = rules.ground_all(scenes)
    expected = loss(logits(), grounded).item()
    assert copy.deepcopy(loss)(logits(), grounded).item() == expected
    script = "import pickle, sys; loss, *arguments = pickle.load(sys.stdin.buffer); print(loss(*arguments).item())"
    output = subprocess.check_output([sys.executable, "-c", script], input=pickle.dumps([loss, logits(), grounded]))
    assert float(output) == expected


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_data_loader_workers_can_ground(rules, scenes, start):
    expected = LogicLoss(rules)(logits(), scenes)
    options = {"num_workers": 2, "collate_fn": rules.ground_all, "multiprocessing_context": start, "timeout": 120}
    assert [LogicLoss(rules)(logits(), batch) for batch in DataLoader(scenes * 3, 3, **options)] == [expected] * 3


def test_two_processes_get_the_gradient_of_one(root, tmp_path):
    script = """
import sys, torch, distributed as example
rank, ranks = map(int, sys.argv[1:])
torch.distributed.init_process_group("gloo", f"file://{__import__('os').getcwd()}/meeting{ranks}", rank=rank, world_size=ranks)
torch.save([weights.grad for weights in example.train(1).parameters()], f"{rank}-of-{ranks}")
torch.distributed.destroy_process_group()
"""
    loopback = "lo" if sys.platform == "linux" else "lo0"
    environment = os.environ | {"PYTHONPATH": str(root / "examples/library"), "GLOO_SOCKET_IFNAME": loopback}
    runs = [[sys.executable, "-B", "-c", script, *pair] for pair in ["01", "02", "12"]]
    assert [run.wait(300) for run in [subprocess.Popen(it, cwd=tmp_path, env=environment) for it in runs]] == [0] * 3
    alone = torch.load(tmp_path / "0-of-1")
    assert all(gradient.abs().sum() > 0 for gradient in alone)
    for rank in "01":
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}-of-2"), alone)
