"""A derivation as data for other programs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from symbayes.render import latex, terminal
from symbayes.render.compose import sentence
from symbayes.render.layout import Layout
from symbayes.steps.step import Maximum

if TYPE_CHECKING:
    from symbayes.derivation.derivation import Derivation


def _plain(x: Any, leaf: Any) -> Any:
    if isinstance(x, dict):
        return {key: _plain(value, leaf) for key, value in x.items()}
    if hasattr(x, "tolist") and not isinstance(x, np.generic):
        x = x.tolist()
    return [_plain(part, leaf) for part in x] if isinstance(x, (tuple, list)) else None if x is None else leaf(x)


def record(d: Derivation, layout: Layout) -> dict[str, Any]:
    verdicts = [v.status for v in d.report.verdicts] if d.report is not None else ["unchecked"] * len(d.steps)
    closed = not d.answer.numerical and d.answer.formula is not None
    steps = [
        {
            "left": latex.math(layout(step.left)),
            "sign": step.sign,
            "right": ", ".join(
                latex.math(layout(e))
                for e in ([n.value for _, n in step.estimates] if isinstance(step, Maximum) else [step.right])
            ),
            "reason": terminal.prose(sentence(layout, step.reason)),
            "status": status,
        }
        for step, status in zip(d.steps, verdicts)
    ]
    return {
        "question": d.title,
        "result": _plain(d.result, str) if closed else None,
        "distribution": _plain(d.distribution, str),
        "conditions": _plain(d.conditions, str),
        "value": _plain(d.value, float),
        "numerical": d.answer.numerical,
        "steps": steps,
    }
