"""Rules as a loss in a PyTorch training loop. The logic runs on the CPU, whatever the tensors' device."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from ._arrays import like, requires_grad
from ._batch import Remembered
from ._call import Call, Reduction, checked_reduction, make_call, scale_of, scores_of
from ._errors import bad_input, warn
from ._loss import Logic
from ._rules import Example, Examples, Grounded, Prediction, Rules, as_list
from ._scene import Scene
from ._torch_call import TracedLoss
from ._torch_gradients import Marginals, with_gradients

__all__ = ["LogicLoss"]

Logits = Tensor | dict[str, Tensor]


class LogicLoss(torch.nn.Module):
    """How far a model's logits are from keeping the rules. `lensr.Loss` describes the arguments.

    `exact`, `fuzzy` and `embedding` are added to your own loss. `conditioned` takes the labels, and
    replaces the cross-entropy. `reduction` is over examples. `weights` replace the written ones of the rules that they
    name, and are learned if they are `nn.Parameter`s.
    """

    # For a module that was pickled before there were weights.
    _replaced: tuple[str, ...] = ()

    def __init__(
        self,
        rules: Rules,
        logic: Logic = "exact",
        *,
        examples: Iterable[Example] | None = None,
        reduction: Reduction = "mean",
        weights: Mapping[str, Tensor | float] | None = None,
    ) -> None:
        super().__init__()
        self.reduction = checked_reduction(reduction)
        self.rules = rules
        self.loss = TracedLoss(rules, logic, examples=examples)
        if weights is not None and not isinstance(weights, Mapping):
            raise bad_input("expected `weights` as a dict by the names of rules")
        self._replaced = tuple(weights or ())
        for name, weight in (weights or {}).items():
            tensor = torch.as_tensor(weight, dtype=None if isinstance(weight, Tensor) else torch.float64)
            if name not in rules.weights:
                raise bad_input(f"expected weights for some of the rules {list(rules.weights)}, but got `{name}`")
            if tensor.numel() != 1:
                raise bad_input(f"expected one number as the weight of `{name}`, but got {tensor.numel()}")
            if isinstance(tensor, torch.nn.Parameter):
                self.register_parameter(f"weight_of_{name}", tensor)
            else:
                self.register_buffer(f"weight_of_{name}", tensor)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        # An older pickle holds a plain `Loss`.
        if not isinstance(state["loss"], TracedLoss):
            self.loss = TracedLoss(**state["loss"].__getstate__())

    @property
    def weights(self) -> dict[str, Tensor | float]:
        """The weight in force for each weighted rule."""
        written = self.rules.weights
        return {
            name: getattr(self, f"weight_of_{name}") if name in self._replaced else written[name] for name in written
        }

    def forward(
        self,
        logits: Logits | None = None,
        examples: Examples = None,
        labels: Any = None,
        *,
        probabilities: Logits | None = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Tensor:
        call, examples, inputs = self._call(logits, probabilities, examples, lengths, mask, labels)
        if torch.is_grad_enabled() and self.rules._signature.read and not torch.compiler.is_compiling():
            self._warn_of_tracked([call["evidence"]] if "evidence" in call else examples or ())
        value, *rest = self.loss.run(self.reduction, call, examples)
        return with_gradients(value, inputs, rest[: len(inputs)], rest[len(self.rules.values) + 1 :])

    def marginals(
        self,
        logits: Logits | None = None,
        examples: Examples = None,
        *,
        probabilities: Logits | None = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Logits:
        """The probabilities under the rules, shaped as the logits. They are differentiable."""
        call, examples, inputs = self._call(logits, probabilities, examples, lengths, mask)
        if not torch.compiler.is_compiling():
            call["remembered"] = {"": Remembered()}
        marginals = Marginals.apply(self.loss, call, examples, *inputs)
        return like(probabilities if logits is None else logits, self.rules._signature.names, marginals)

    def best(
        self,
        logits: Logits | None = None,
        examples: Examples = None,
        *,
        probabilities: Logits | None = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Logits:
        """The most probable worlds, as in `lensr.Prediction.best`. It warns if one may not be the very best."""
        call, examples, _ = self._call(logits, probabilities, examples, lengths, mask)
        best = self.loss.run("best", call, examples)
        return like(probabilities if logits is None else logits, self.rules._signature.names, best)

    def predict(
        self,
        logits: Logits | None = None,
        examples: Examples = None,
        *,
        probabilities: Logits | None = None,
        lengths: Any = None,
        mask: Any = None,
    ) -> Prediction:
        """The marginals, the best worlds and whether each example's are exact, as tensors with no gradient."""
        call, examples, _ = self._call(logits, probabilities, examples, lengths, mask)
        *results, exact = self.loss.run("predict", call, examples)
        given = probabilities if logits is None else logits
        names = self.rules._signature.names
        return Prediction(like(given, names, results[: len(names)]), like(given, names, results[len(names) :]), exact)

    def extra_repr(self) -> str:
        return f"{self.loss.logic}, reduction={self.reduction}"

    def _call(
        self, logits: Any, probabilities: Any, examples: Any, lengths: Any, mask: Any, labels: Any = None
    ) -> tuple[Call, list[Example] | None, list[Tensor]]:
        """Also returns the tensors that get a gradient: the scores, and then any weights."""
        signature = self.rules._signature
        call, examples = make_call(signature, logits, probabilities, examples, lengths, mask, labels)
        scale = scale_of(call)
        call[scale] = {name: _widened(tensor, scale) for name, tensor in call[scale].items()}
        inputs = scores_of(call, signature)
        if self._replaced:
            weights = [torch.as_tensor(each, dtype=inputs[0].dtype) for each in self.weights.values()]
            inputs.append(torch.stack([weight.to(inputs[0].device).reshape(()) for weight in weights]))
            call["weights"] = {"": inputs[-1]}
        return call, None if examples is None else as_list(examples), inputs

    def _warn_of_tracked(self, examples: Iterable[Example]) -> None:
        """Rules read evidence as plain numbers, so the loss could give it no gradient."""
        signature = self.rules._signature
        for example in examples:
            for key in _tracked_keys(example.example if isinstance(example, Grounded) else example):
                # A row's columns are matched loosely.
                if key in signature.read or signature.kind == "rows":
                    warn(
                        f"`{key}` requires a gradient, but the logic loss gives one only to the logits, "
                        "so no rule can train it; pass it with `.detach()` to use it as fixed evidence"
                    )


def _tracked_keys(example: object) -> Iterable[str]:
    """Of a list, only the first item is looked at."""
    if isinstance(example, Scene):
        return example._tracked
    if not isinstance(example, Mapping):
        return ()
    objects = example.get("objects")
    if isinstance(objects, list) and objects and isinstance(objects[0], Mapping):
        return [{"box": "boxes", "score": "scores"}.get(key, key) for key in _tracked_keys(objects[0])]
    return [key for key, value in example.items() if requires_grad(value[:1] if type(value) is list else value)]


def _widened(scores: Any, what: str) -> Tensor:
    """The gradient stays in single precision until autograd has scaled it, so a small one survives a GradScaler."""
    if not isinstance(scores, Tensor) or not scores.is_floating_point():
        raise bad_input(f"expected {what} as a tensor of floats, but got {getattr(scores, 'dtype', type(scores))}")
    return scores.float() if scores.element_size() < 4 else scores
