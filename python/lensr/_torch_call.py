"""Runs a job on tensors, directly or in a form that `torch.compile` or `torch.func` can pass through."""

from collections import deque
from collections.abc import Iterable
from itertools import count
from typing import Any, cast
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ._call import Call, Job, example_count, result_shapes, scores_of
from ._errors import bad_input
from ._loss import Logic, Loss
from ._rules import GROUNDED, Example, Grounded, Rules

# An operator takes only tensors, numbers and text, so a loss is passed as its number, and examples as their keys.
_LOSSES: WeakValueDictionary[int, "TracedLoss"] = WeakValueDictionary()
_NUMBERS = count()

_DTYPES = {"int": torch.int64, "bool": torch.bool}


def is_transformed() -> bool:
    """Whether tensors are wrapped by `torch.func`, and so have no numbers to read."""
    return bool(torch._C._are_functorch_transforms_active())


class TracedLoss(Loss):
    def __init__(self, rules: Rules, logic: Logic = "exact", *, examples: Iterable[Example] | None = None) -> None:
        super().__init__(rules, logic, examples=examples)
        self.number = next(_NUMBERS)
        _LOSSES[self.number] = self
        # The backward pass of marginals needs their examples, which the caller may have dropped by then.
        self._recent: deque[list[Grounded]] = deque(maxlen=16)

    def run(self, job: Job, call: Call, examples: Any) -> list[Tensor]:
        """No result carries a gradient."""
        if torch.compiler.is_compiling():
            is_grounded = examples is None or all(hasattr(example, "key") for example in examples)
            if is_grounded and all(isinstance(each, Tensor) for each in call.get("evidence", {}).values()):
                return self._as_operator(job, call, examples)
            # Anything else cannot be traced, so the graph breaks here.
            untraced = torch.compiler.disable(self._directly)  # type: ignore[no-untyped-call]
            return cast(list[Tensor], untraced(job, call, examples))
        if is_transformed():
            return list(_OutsideTransforms.apply(self, job, call, examples))
        return self._directly(job, call, examples)

    def _directly(self, job: Job, call: Call, examples: Any) -> list[Tensor]:
        first = scores_of(call, self.rules._signature)[0]
        results = [torch.from_numpy(array) for array in self._run(job, call, examples)]
        return results if first.is_cpu else [result.to(first.device) for result in results]

    def _as_operator(self, job: Job, call: Call, examples: Any) -> list[Tensor]:
        if examples is not None:
            keys = [torch.as_tensor(example.key) for example in examples]
            call = {**call, "keys": {"": torch.stack(keys) if keys else torch.zeros(0, dtype=torch.int64)}}
        names = [f"{group}/{name}" for group, arrays in call.items() for name in arrays]
        tensors = [torch.as_tensor(array).detach() for arrays in call.values() for array in arrays.values()]
        return cast(list[Tensor], _operator(self.number, job, "\n".join(names), tensors))


class _OutsideTransforms(torch.autograd.Function):
    """`torch.func` unwraps the tensors among its arguments."""

    @staticmethod
    def forward(loss: TracedLoss, job: Job, call: Call, examples: Any) -> tuple[Tensor, ...]:
        return tuple(loss._directly(job, call, examples))

    @staticmethod
    def setup_context(context: Any, inputs: Any, output: tuple[Tensor, ...]) -> None:
        context.mark_non_differentiable(*output)


def _call_of(names: str, tensors: list[Tensor]) -> Call:
    call: Call = {}
    for name, tensor in zip(names.split("\n"), tensors, strict=True):
        group, _, key = name.partition("/")
        call.setdefault(group, {})[key] = tensor
    return call


@torch.library.custom_op("lensr::run", mutates_args=())
def _operator(loss: int, job: str, names: str, tensors: list[Tensor]) -> list[Tensor]:
    call = _call_of(names, tensors)
    examples = None
    if "keys" in call:
        try:
            examples = [GROUNDED[key] for key in call["keys"][""].tolist()]
        except KeyError:
            raise bad_input("expected the grounded examples to be kept until the backward pass") from None
        if job == "marginals":
            _LOSSES[loss]._recent.append(examples)
    return _LOSSES[loss]._directly(cast(Job, job), call, examples)


@_operator.register_fake
def _(loss: int, job: str, names: str, tensors: list[Tensor]) -> list[Tensor]:
    call = _call_of(names, tensors)
    signature = _LOSSES[loss].rules._signature
    scores = scores_of(call, signature)
    dtype = torch.float64 if any(each.dtype == torch.float64 for each in scores) else torch.float32
    examples = call["keys"][""].shape[0] if "keys" in call else example_count(call, signature)
    shapes = result_shapes(cast(Job, job), call, signature, examples)
    return [scores[0].new_empty(tuple(shape), dtype=_DTYPES.get(kind, dtype)) for shape, kind in shapes]
