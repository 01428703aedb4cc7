"""Inside as a differentiable function of torch tensors. Needs the extra ``gramc[torch]``."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.autograd.function import once_differentiable

from gramc.grammar_model import GrammarModel
from gramc.tasks.queries import Labels, Sequences

Tensors = Mapping[str, torch.Tensor | Sequence[torch.Tensor] | Any]


def inside(
    model: GrammarModel,
    sequences: Sequences,
    given: Tensors,
    *,
    labels: Labels | None = None,
    cpu: int | None = None,
) -> torch.Tensor:
    """Return `model.inside`, with gradients for the floating-point tensors in `given`.

    `given` holds, by name, the log weights of any tables, which stand in for the model's own, and
    the model's inputs. Tensors may be on any device; the work is done on the processor, in float64.
    """
    places, tensors, others = [], list[torch.Tensor](), {}
    for name, value in given.items():
        whole = name in model.log_weights or isinstance(sequences, str)
        parts: list[Any] = [value] if whole else list(value)
        if parts and all(torch.is_tensor(x) and x.is_floating_point() for x in parts):
            places += [(name, None if whole else k) for k in range(len(parts))]
            tensors += parts
        else:
            plain = [x.cpu().numpy() if torch.is_tensor(x) else x for x in parts]
            others[name] = plain[0] if whole else plain
    call = _Call(model, sequences, labels, cpu, places, others)
    result: torch.Tensor = Inside.apply(call, *tensors)  # type: ignore[no-untyped-call, unused-ignore]
    return result


class _Call(NamedTuple):
    model: GrammarModel
    sequences: Sequences
    labels: Labels | None
    cpu: int | None
    places: list[
        tuple[str, int | None]
    ]  # of each tensor: its name, and its sequence, if it has one
    others: dict[str, Any]


class Inside(torch.autograd.Function):
    """The backward pass is Outside: expected counts are the gradient."""

    @staticmethod
    def forward(context: Any, call: _Call, *tensors: torch.Tensor) -> torch.Tensor:
        inputs = dict(call.others)
        for (name, number), tensor in zip(call.places, tensors, strict=True):
            array = tensor.detach().to("cpu", torch.float64, copy=True).numpy()
            inputs[name] = array if number is None else [*inputs.get(name, ()), array]
        tables = {name: inputs.pop(name) for name in call.model.log_weights if name in inputs}
        context.call = call = call._replace(model=call.model.with_log_weights(tables))
        context.inputs, context.kinds = inputs, [(x.device, x.dtype) for x in tensors]
        scores = call.model.inside(call.sequences, inputs, labels=call.labels, cpu=call.cpu)
        return torch.from_numpy(scores).to(*context.kinds[0] if tensors else ["cpu"])

    @staticmethod
    @once_differentiable
    def backward(context: Any, *outer: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        call: _Call = context.call
        counts = call.model.expected_counts(
            call.sequences,
            context.inputs,
            labels=call.labels,
            sequence_weights=outer[0].to("cpu", torch.float64).numpy(),
            cpu=call.cpu,
        )
        found = [
            counts.tables[name] if name in counts.tables else counts.positions[name][number or 0]
            for name, number in call.places
        ]
        return None, *(
            torch.from_numpy(x).to(*k) for x, k in zip(found, context.kinds, strict=True)
        )
