"""Rules as a loss in a PyTorch training loop. The logic runs on the CPU, whatever the tensors' device."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor

from ._arrays import by_predict, like
from ._errors import bad_input
from ._loss import Logic, Loss
from ._rules import Example, Grounded, Rules, _listed
from ._tracked import warn_of_tracked

__all__ = ["LogicLoss"]

Logits = Tensor | dict[str, Tensor]


class _WithGradients(torch.autograd.Function):
    """A value whose gradients are already known. `owners` maps the value's gradient to each logit's factor."""

    @staticmethod
    def forward(context: Any, value: Any, gradients: list[Tensor], owners: Any, *logits: Tensor) -> Tensor:
        context.gradients, context.owners = gradients, owners
        return torch.tensor(value, dtype=gradients[0].dtype, device=logits[0].device)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("the logic loss has no second derivative, so it cannot be used with create_graph=True")
        return (
            None,
            None,
            None,
            *(gradient * context.owners(outer, at) for at, gradient in enumerate(context.gradients)),
        )


class LogicLoss(torch.nn.Module):
    """How far a model's logits are from keeping the rules. `lensr.Loss` describes the arguments.

    `exact`, `fuzzy` and `embedding` are added to your own loss. `conditioned` takes the labels, and
    replaces the cross-entropy. `reduction` is over examples.
    """

    def __init__(
        self,
        rules: Rules,
        logic: Logic = "exact",
        *,
        examples: Iterable[Example] | None = None,
        reduction: Literal["mean", "sum", "none"] = "mean",
    ) -> None:
        super().__init__()
        if reduction not in ("mean", "sum", "none"):
            raise bad_input(f"expected the reduction `mean`, `sum` or `none`, but got `{reduction}`")
        self.rules, self.loss, self.reduction = rules, Loss(rules, logic, examples=examples), reduction

    def forward(self, logits: Logits, examples: Iterable[Example] | None = None, labels: Any = None) -> Tensor:
        tensors = self._tensors(logits)
        if examples is not None and torch.is_grad_enabled():
            examples = _listed(examples)
            for example in examples:
                plain = example.example if isinstance(example, Grounded) else example
                warn_of_tracked(plain, self.rules._readable_parts)
        grounded = self.rules.ground_all(examples) if examples is not None and self.reduction == "none" else None
        values, arrays = self.loss(logits, examples if grounded is None else grounded, labels)
        arrays = by_predict(arrays, self.rules._names, "gradients")
        # They stay in full precision until autograd has scaled them, so small ones survive a GradScaler.
        gradients = [torch.from_numpy(array).to(tensor.device) for array, tensor in zip(arrays, tensors, strict=True)]
        count = max(len(values), 1) if self.reduction == "mean" else 1

        def owners(outer: Tensor, predict: int) -> Tensor:
            if self.reduction != "none":
                return outer if count == 1 else outer / count
            gradient = gradients[predict]
            if grounded is None:
                return outer.repeat_interleave(gradient.numel() // max(len(outer), 1)).view_as(gradient)
            sizes = [example.native.logit_counts()[predict] for example in grounded]
            return outer.repeat_interleave(torch.tensor(sizes, dtype=torch.long, device=outer.device)).view_as(gradient)

        value = values if self.reduction == "none" else float(values.sum()) / count
        loss: Tensor = _WithGradients.apply(value, gradients, owners, *tensors)
        return loss

    def marginals(self, logits: Logits, examples: Iterable[Example] | None = None) -> Logits:
        """The probabilities under the rules, shaped as the logits. They carry no gradient."""
        return self._beside(logits, self.rules.predict(logits, examples).marginals)

    def best(self, logits: Logits, examples: Iterable[Example] | None = None) -> Logits:
        """The most probable worlds, which break no hard rule, as in `lensr.Prediction.best`."""
        return self._beside(logits, self.rules.predict(logits, examples).best)

    def extra_repr(self) -> str:
        return f"{self.loss.logic}, reduction={self.reduction}"

    def _tensors(self, logits: Logits) -> list[Tensor]:
        tensors: list[Tensor] = by_predict(logits, self.rules._names, "logits")
        for tensor in tensors:
            if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
                raise bad_input(
                    f"expected logits as a tensor of floats, but got {getattr(tensor, 'dtype', type(tensor))}"
                )
        return tensors

    def _beside(self, logits: Logits, results: Any) -> Logits:
        pairs = zip(by_predict(results, self.rules._names, "results"), self._tensors(logits), strict=True)
        return like(logits, self.rules._names, [torch.from_numpy(array).to(tensor.device) for array, tensor in pairs])
