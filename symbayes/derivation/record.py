"""A derivation as data for other programs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from symbayes.numeric.verdict import Verdict
from symbayes.render import latex, terminal
from symbayes.render.layout import Layout
from symbayes.render.sentences import sentence
from symbayes.steps.step import Maximum, Step


def as_data(x: Any, leaf: Callable[[Any], object]) -> object:
    """Lists and dicts, with `leaf` applied to what they hold."""
    if isinstance(x, dict):
        return {key: as_data(value, leaf) for key, value in x.items()}
    if hasattr(x, "tolist") and not isinstance(x, np.generic):
        x = x.tolist()
    return [as_data(part, leaf) for part in x] if isinstance(x, (tuple, list)) else None if x is None else leaf(x)


def step_record(step: Step, verdict: Verdict, layout: Layout) -> dict[str, str]:
    sides = [name.value for _, name in step.estimates] if isinstance(step, Maximum) else [step.right]
    return {
        "left": latex.math(layout(step.left)),
        "sign": step.sign,
        "right": ", ".join(latex.math(layout(e)) for e in sides),
        "reason": terminal.prose(sentence(layout, step.reason)),
        "status": verdict.status,
    }
