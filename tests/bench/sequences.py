"""Records through PyTorch on one thread: BIO tags beside pytorch-crf and hand-written code, then larger parts."""

import itertools
import resource
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from common import ROOT, seconds_a_call
from torch import Tensor
from torchcrf import CRF

import lensr
from lensr.torch import LogicLoss

LONGEST = 50


def bio_rules(types: int, more: str = "") -> lensr.Rules:
    """The tags are O, and then B and I for each type."""
    tags = ", ".join(f"B{n}, I{n}" for n in range(types))
    rule = "rule r{0}: forall t: tag(t) is I{0} -> not first(t) and (tag(t - 1) is B{0} or tag(t - 1) is I{0});"
    rules = "".join(rule.format(n) for n in range(types))
    return lensr.Rules(source=f"entity Token in order; predict tag(Token): one of {{ O, {tags} }}; {rules}{more}")


def transitions(types: int) -> Tensor:
    """1 where the column's tag may follow the row's. A sentence starts as if after O."""
    allowed = torch.ones(1 + 2 * types, 1 + 2 * types)
    for inner in range(2, len(allowed), 2):
        allowed[:, inner] = 0
        allowed[inner - 1 : inner + 1, inner] = 1
    return allowed


def by_hand(logits: Tensor, tags: Tensor, mask: Tensor, allowed: Tensor) -> Tensor:
    """The forward algorithm on probabilities. It never rescales, which is fastest, and is safe only for short inputs."""
    logs = logits.log_softmax(2)
    outside = torch.eye(len(allowed))[0]
    chances = torch.where(mask[..., None], logs.exp(), outside)
    forward = outside.expand(len(logits), -1)
    for step in chances.unbind(1):
        forward = (forward @ allowed) * step
    return (forward.sum(1).log() - (logs.gather(2, tags[..., None])[..., 0] * mask).sum(1)).mean()


def viterbi(logits: Tensor, mask: Tensor, allowed: Tensor) -> Tensor:
    """Padding counts as O, which may follow anything."""
    barred = allowed.log()
    scores = torch.where(mask[..., None], logits, torch.eye(len(allowed))[0].log())
    best, steps = barred[0] + scores[:, 0], []
    for step in scores.unbind(1)[1:]:
        best, previous = (best[..., None] + barred).max(1)
        best = best + step
        steps.append(previous)
    path = [best.argmax(1, keepdim=True)]
    for previous in reversed(steps):
        path.append(previous.gather(1, path[-1]))
    return torch.cat(path[::-1], 1).where(mask, -1)


def race(batch: int) -> None:
    """The rules read no evidence, so lensr grounds and compiles each length once, as it would in training."""
    allowed = transitions(4)
    logic = LogicLoss(bio_rules(4), "conditioned")
    crf = CRF(len(allowed), batch_first=True).requires_grad_(False)
    crf.transitions.copy_(-1e4 * (1 - allowed))
    crf.start_transitions.copy_(crf.transitions[0])
    crf.end_transitions.zero_()
    lengths = torch.cat([torch.tensor([LONGEST]), torch.randint(5, LONGEST + 1, (batch - 1,))])
    mask = torch.arange(LONGEST) < lengths[:, None]
    logits = torch.randn(batch, LONGEST, len(allowed), requires_grad=True)
    tags = logic.best(torch.randn_like(logits), lengths=lengths)
    assert isinstance(tags, Tensor)
    tags = tags.clamp(min=0)
    dicts = [{"Token": length} for length in lengths.tolist()]
    losses: dict[str, Callable[[], Tensor]] = {
        "lensr, lengths": lambda: logic(logits, labels=tags, lengths=lengths),
        "lensr, mask": lambda: logic(logits, labels=tags, mask=mask),
        "lensr, dicts": lambda: logic(logits, dicts, tags),
        "by hand": lambda: by_hand(logits, tags, mask, allowed),
        "pytorch-crf": lambda: -crf(logits, tags, mask, reduction="mean"),
    }
    results = [(loss().detach(), *torch.autograd.grad(loss(), logits)) for loss in losses.values()]
    for result in results[1:]:
        torch.testing.assert_close(result, results[0], rtol=1e-4, atol=1e-4)
    steps = [lambda loss=loss: torch.autograd.grad(loss(), logits) for loss in losses.values()]
    report(f"loss and gradient, batch {batch}", list(losses), seconds_a_call(*steps))

    scores = logits.detach()
    best = logic.best(scores, lengths=lengths)
    assert isinstance(best, Tensor) and [row[row >= 0].tolist() for row in best] == crf.decode(scores, mask)
    assert torch.equal(best, viterbi(scores, mask, allowed))
    decoders: dict[str, Callable[[], object]] = {
        "lensr": lambda: logic.best(scores, lengths=lengths),
        "by hand": lambda: viterbi(scores, mask, allowed),
        "pytorch-crf": lambda: crf.decode(scores, mask),
    }
    report(f"decoding, batch {batch}", list(decoders), seconds_a_call(*decoders.values()))


def race_on_new_shapes(batch: int) -> None:
    """lensr must ground and compile: for each length in a first batch, and for each sentence with its own evidence."""
    allowed = transitions(4)
    lengths = torch.randint(5, LONGEST + 1, (batch,))
    mask = torch.arange(LONGEST) < lengths[:, None]
    logits = torch.randn(batch, LONGEST, len(allowed), requires_grad=True)
    tags = torch.zeros(batch, LONGEST, dtype=torch.long)
    hint = "given capital(Token): bool; rule names weight 1.5: forall t: capital(t) -> tag(t) is not O;"
    hinted = LogicLoss(bio_rules(4, hint), "conditioned")
    numbers = itertools.count()

    def first_batch(_: Tensor) -> Tensor:
        # Rules of equal text would share their circuits.
        return LogicLoss(bio_rules(4, f"// {next(numbers)}"), "conditioned").forward(logits, labels=tags, mask=mask)

    losses: dict[str, Callable[[Tensor], Tensor]] = {
        "lensr, fresh evidence": lambda capital: hinted(logits, {"capital": capital}, tags, mask=mask),
        "by hand": lambda capital: by_hand(logits - 1.5 * capital[..., None] * torch.eye(9)[0], tags, mask, allowed),
        "lensr, first batch of new rules": first_batch,
    }
    torch.testing.assert_close(*(loss(mask) for loss in list(losses.values())[:2]))
    steps = [lambda loss=loss: loss(torch.rand(mask.shape) < 0.2).backward() for loss in losses.values()]
    report(f"new shapes, batch {batch}", list(losses), seconds_a_call(*steps))


def report(job: str, names: list[str], seconds: list[float]) -> None:
    each = (f"{name} {1e3 * own:.3f} ms ({own / seconds[0]:.1f}x)" for name, own in zip(names, seconds, strict=True))
    print(f"{job}: {', '.join(each)}")


def first_and_second(job: str, rules: lensr.Rules, logits: object) -> None:
    """The first call grounds and compiles."""
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        assert rules.predict(logits).exact.all()
        seconds.append(time.perf_counter() - start)
    print(f"{job}: {1e3 * seconds[0]:.1f} ms, and then {1e3 * seconds[1]:.2f} ms")


def fresh_scenes(count: int) -> None:
    """Classes and relations are both predicted, so that hardly any two scenes share a part."""
    source = """use std::spatial::{touches, higher};
        predict class(Object): one of Class;
        predict relation(Object, Object): one of Predicate;
        rule worn weight 2: forall p, x: wear(p, x) -> p is person and x is hat and touches(p, x);
        rule above weight 1: forall a, b: on(a, b) -> higher(a, b);
        rule one_wearer: forall x: count(p: wear(p, x)) <= 1;"""
    logic = LogicLoss(lensr.Rules(source=source, classes=["person", "hat", "dog"], predicates=["wear", "on", "near"]))
    random = np.random.default_rng(0)
    pairs = np.argwhere(1 - np.eye(5))
    logits = {"class": torch.randn(5 * 100, 3), "relation": torch.randn(6 * 100, 3)}
    start = time.perf_counter()
    for done in range(100, count + 1, 100):
        boxes = np.sort(random.random((100, 5, 2, 2)), 2).reshape(100, 5, 4)
        logic(logits, [lensr.Scene(None, own, pairs[random.permutation(20)[:6]]) for own in boxes])
        if done in (count // 10, count // 2, count):
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"{done} fresh scenes: {time.perf_counter() - start:.0f} s, at most {megabytes:.0f} MB")


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    lensr.set_threads(1)
    random = np.random.default_rng(0)
    if "scenes" in sys.argv:
        lensr.set_threads(0)
        return fresh_scenes(1_000_000)
    for batch in (1, 64):
        race(batch)
    race_on_new_shapes(64)
    for types, length in [(4, 50), (30, 30), (30, 300), (30, 3000), (66, 64), (66, 640)]:
        logits = random.normal(size=(length, 1 + 2 * types))
        first_and_second(f"{1 + 2 * types} tags over {length} tokens", bio_rules(types), logits)
    for count in (8, 10, 12, 14):
        scores = {"kind": random.normal(size=(count, 4)), "link": random.normal(size=(count * (count - 1), 6))}
        first_and_second(f"{count} mentions", lensr.Rules(ROOT / "examples/mentions.lensr"), scores)


if __name__ == "__main__":
    main()
