"""Tells autograd of gradients that were computed outside it."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function

from ._call import Call, scale_of
from ._torch_call import TracedLoss, is_transformed


def with_gradients(value: Tensor, inputs: list[Tensor], gradients: list[Tensor], owners: list[Tensor]) -> Tensor:
    """A `value` for each example needs `owners`: for each input of scores, the example of each of its rows."""
    function = _Known if torch.compiler.is_compiling() or not is_transformed() else _KnownUnderTransforms
    attached: Tensor = function.apply(len(inputs), value, *inputs, *gradients, *owners)
    return attached


class _Known(Function):
    """It keeps its context in `forward`, which makes `apply` several times quicker."""

    @staticmethod
    def forward(context: Any, count: int, value: Tensor, *tensors: Tensor) -> Tensor:
        context.count = count
        context.save_for_backward(*tensors)
        return value.clone()

    @staticmethod
    def backward(context: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        count, tensors = context.count, context.saved_tensors
        gradients, owners = tensors[count : 2 * count], tensors[2 * count :]
        if owners:
            scaled = [_by_example(each, rows, outer) for each, rows in zip(gradients, owners)]  # noqa: B905
            scaled += [outer @ by_weights for by_weights in gradients[len(owners) :]]
        else:
            scaled = [gradient * outer for gradient in gradients]
        return (None, None, *_final(scaled, tensors[:count]), *[None] * (len(tensors) - count))


class _KnownUnderTransforms(_Known):
    @staticmethod
    def forward(count: int, value: Tensor, *tensors: Tensor) -> Tensor:  # type: ignore[override]
        return value.clone()

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        context.count = inputs[0]
        context.save_for_backward(*inputs[2:])


def _by_example(gradient: Tensor, owners: Tensor, outer: Tensor) -> Tensor:
    if gradient.numel() == 0:
        return gradient
    return (gradient.reshape(owners.shape[0], -1) * outer[owners, None]).view_as(gradient)


class Marginals(Function):
    """`inputs` are the scores of `call`, and then any weights."""

    @staticmethod
    def forward(loss: TracedLoss, call: Call, examples: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(loss.run("marginals", _with_inputs(loss, call, inputs), examples))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], output: Any) -> None:
        context.loss, context.call, context.examples = inputs[:3]
        context.save_for_backward(*inputs[3:])

    @staticmethod
    def backward(context: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        loss, inputs = context.loss, context.saved_tensors
        direction = dict(zip(loss.rules._signature.names, outer))  # noqa: B905
        call = {**_with_inputs(loss, context.call, inputs), "direction": direction}
        gradients = loss.run("marginal_gradients", call, context.examples)[: len(inputs)]
        return (None, None, None, *_final(gradients, inputs + outer))


def _with_inputs(loss: TracedLoss, call: Call, inputs: Any) -> Call:
    scores = dict(zip(loss.rules._signature.names, inputs))  # noqa: B905
    return {**call, scale_of(call): scores, **({"weights": {"": inputs[-1]}} if "weights" in call else {})}


def _final(gradients: list[Tensor], inputs: Any) -> list[Tensor]:
    """Under `create_graph`, differentiating them again must fail, and not give zero."""
    if torch.compiler.is_compiling() or not torch.is_grad_enabled():
        return gradients
    return [_NoSecondDerivative.apply(gradient, *inputs) for gradient in gradients]


class _NoSecondDerivative(Function):
    @staticmethod
    def forward(gradient: Tensor, *inputs: Tensor) -> Tensor:
        return gradient.clone()

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: Tensor) -> None:
        pass

    @staticmethod
    def backward(context: Any, outer: Tensor) -> None:
        raise RuntimeError("the logic has no second derivative")
