"""RNN, GRU and LSTM. Relay unrolls them itself but overlooks some options; Relax lacks them."""

from __future__ import annotations

from typing import Any, List, Sequence, Tuple

import numpy as np

from partdiff.worker.frontends import ceilings
from partdiff.worker.frontends.onnx.workarounds.fused import activated, quantised_product
from partdiff.worker.frontends.onnx.workarounds.site import (
    NodeSite,
    NoEquivalentError,
    Operand,
    Results,
    workaround,
)

_ALL = ("RNN", "GRU", "LSTM")
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_TAKE = {"LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1, "HardSigmoid": 2}
_UNROLL = "write its steps out"
_CHAIN_PER_STEP = 12


@workaround(*_ALL)
def batch_first(site: NodeSite) -> Results:
    if not site.attrs.get("layout"):
        return None
    site.refuses(
        "fails on layout=1" if site.relay else "lacks this operator", "transpose around it"
    )
    inputs = [
        site.add("Transpose", name, perm=[1, 0, 2]) if name and position in (0, 5, 6) else name
        for position, name in enumerate(site.node.inputs)
    ]
    orders = [2, 0, 1, 3], [1, 0, 2], [1, 0, 2]
    results = site.again(*inputs, layout=None)
    return [name and site.add("Transpose", name, perm=o) for name, o in zip(results, orders)]


@workaround(*_ALL, "com.microsoft.DynamicQuantizeLSTM")
def recurrent(site: NodeSite) -> Results:
    reverse = site.attrs.get("direction") == "reverse"
    if not site.relay or site.op not in _ALL:
        site.refuses("lacks this operator", _UNROLL)
    elif site.attrs.get("clip") or site.attrs.get("input_forget"):
        site.misreads("ignores clip and input_forget", _UNROLL)
    elif _has_lengths(site) and (site.op != "GRU" or reverse):
        site.misreads("runs every sequence forwards and to its end", _UNROLL)
    elif reverse:
        site.misreads("ignores direction='reverse'", "reverse the sequence before and after")
        order = np.arange(site.size(0))[::-1]
        data = site.add("Gather", site.input(0), order)
        steps, *states = site.again(data, *site.node.inputs[1:], direction=None)
        return [steps and site.add("Gather", steps, order), *states]
    else:
        return None
    if site.size(0) * _CHAIN_PER_STEP > ceilings.CHAIN:
        raise NoEquivalentError(f"{site.size(0):,} steps are too many to write out")
    both = site.attrs.get("direction") == "bidirectional"
    runs = [_Cell(site, side).run(reverse or side == 1) for side in range(1 + both)]
    results = [site.add("Unsqueeze", run[0], axes=[1]) for run in runs], *list(zip(*runs))[1:]
    return [
        site.add("Concat", *parts, axis=int(position == 0)) if both else parts[0]
        for position, parts in enumerate(results)
    ]


def _has_lengths(site: NodeSite) -> bool:
    return bool(site.input(4)) and not (
        site.is_constant(4) and set(site.values(4)) == {site.size(0)}
    )


class _Cell:
    """One direction. A state has the shape [1, batch, hidden]."""

    def __init__(self, site: NodeSite, side: int) -> None:
        self._site, self._side, self._quantised = site, side, site.op not in _ALL
        self._kind = "LSTM" if self._quantised else site.op
        self._hidden = site.size(1 if self._quantised else 2, 2)
        self._recurrent = self._weights(2)
        usual = _ACTIVATIONS[self._kind]
        names = [name[0].upper() + name[1:] for name in site.attrs.get("activations", usual * 2)]
        lists = [iter(site.attrs.get(f"activation_{key}", ())) for key in ("alpha", "beta")]
        values = [[next(each, None) for each in lists[: _TAKE.get(name, 0)]] for name in names]
        self._activations = list(zip(names, values))[side * len(usual) :]

    def run(self, backwards: bool) -> Tuple[Operand, ...]:
        site, add, steps = self._site, self._site.add, self._site.size(0)
        projected = self._times(site.input(0), self._weights(1))
        width = self._hidden * {"RNN": 1, "GRU": 3, "LSTM": 4}[self._kind]
        outer, inner = self._own(3, 2 * width).reshape(2, width)
        if self._kind != "GRU" or not site.attrs.get("linear_before_reset"):
            outer, inner = outer + inner, None
        self._inner_bias = None if inner is None else site.operand(inner)
        projected = add("Add", projected, outer)
        inputs = self._split(projected, [1] * steps, 0)
        state = [self._initial(k) for k in ((5, 6) if self._kind == "LSTM" else (5,))]
        lengths = _has_lengths(site) and add("Reshape", site.input(4), [1, -1, 1])
        results: List[Operand] = [None] * steps
        for step in reversed(range(steps)) if backwards else range(steps):
            new = getattr(self, f"_{self._kind.lower()}")(inputs[step], *state)
            results[step] = new[0]
            if lengths:
                running = add("Less", np.int32(step), lengths)
                results[step] = add("Where", running, new[0], 0.0)
                new = [add("Where", running, *pair) for pair in zip(new, state)]
            state = new
        return add("Concat", *results, axis=0), *state

    def _rnn(self, x: Operand, h: Operand) -> Sequence[Operand]:
        return [self._gate(0, self._site.add("Add", x, self._times(h, self._recurrent)))]

    def _gru(self, x: Operand, h: Operand) -> Sequence[Operand]:
        add, sizes = self._site.add, [2 * self._hidden, self._hidden]
        x_gates, x_new = self._split(x, sizes)
        of_gates, of_new = self._recurrent
        if self._inner_bias:
            h_gates, h_new = self._split(
                add("Add", add("MatMul", h, of_gates), self._inner_bias), sizes
            )
        else:
            h_gates = add("MatMul", h, of_gates)
        update, reset = self._split(self._gate(0, add("Add", x_gates, h_gates)), [self._hidden] * 2)
        h_new = (
            add("Mul", reset, h_new)
            if self._inner_bias
            else add("MatMul", add("Mul", reset, h), of_new)
        )
        new = self._gate(1, add("Add", x_new, h_new))
        return [add("Add", new, add("Mul", update, add("Sub", h, new)))]

    def _lstm(self, x: Operand, h: Operand, c: Operand) -> Sequence[Operand]:
        site, add = self._site, self._site.add
        i, o, f, new = self._split(
            add("Add", x, self._times(h, self._recurrent)), [self._hidden] * 4
        )

        def peeping(gate: Operand, position: int, cell: Operand) -> Operand:
            if site.input(7):
                gate = add("Add", gate, add("Mul", cell, self._own(7, 0).reshape(3, -1)[position]))
            return self._gate(0, gate)

        i = peeping(i, 0, c)
        f = add("Sub", 1.0, i) if site.attrs.get("input_forget") else peeping(f, 2, c)
        c = add("Add", add("Mul", f, c), add("Mul", i, self._gate(1, new)))
        return [add("Mul", peeping(o, 1, c), activated(site, c, *self._activations[2])), c]

    def _gate(self, position: int, data: Operand) -> Operand:
        limit = self._site.attrs.get("clip")
        data = self._site.add("Clip", data, min=-limit, max=limit) if limit else data
        return activated(self._site, data, *self._activations[position])

    def _split(self, data: Operand, sizes: List[int], axis: int = 2) -> Sequence[Operand]:
        if len(sizes) == 1:
            return [data]
        return self._site.several(len(sizes), "Split", data, axis=axis, split=sizes)

    def _own(self, position: int, size: int) -> Any:
        site = self._site
        return (
            site.value(position)[self._side]
            if site.input(position)
            else np.zeros(size, site.dtype())
        )

    def _initial(self, position: int) -> Operand:
        site, side = self._site, self._side
        if not site.input(position):
            return site.operand(np.zeros((1, 1, self._hidden), site.dtype()))
        return site.add("Slice", site.input(position), starts=[side], ends=[side + 1], axes=[0])

    def _weights(self, position: int) -> Sequence[Operand]:
        """Made once, since all steps share them."""
        site, matrix = self._site, self._own(position, 0)
        if self._quantised:
            parts = [matrix, self._own(6 + 2 * position, 0), self._own(7 + 2 * position, 0)]
        elif self._kind == "GRU" and position == 2:
            whole = site.attrs.get("linear_before_reset")
            parts = [
                matrix.T if whole else matrix[: 2 * self._hidden].T,
                matrix[2 * self._hidden :].T,
            ]
        else:
            parts = [matrix.T]
        return list(map(site.operand, parts))

    def _times(self, data: Operand, weights: Sequence[Operand]) -> Operand:
        if self._quantised:
            return quantised_product(self._site, data, *weights)
        return self._site.add("MatMul", data, weights[0])
