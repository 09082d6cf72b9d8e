"""What a check finds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import mpmath

from symbayes.algebra.trees import free
from symbayes.numeric.compare import Mismatch
from symbayes.numeric.scope import Point
from symbayes.numeric.space import described
from symbayes.steps.step import Step


@dataclass(frozen=True)
class Verdict:
    """ "holds", "wrong" (with a counterexample and both values) or "unchecked" (with the reason)."""

    status: Literal["holds", "wrong", "unchecked", "bug"]  # only `check` goes on after a bug of ours
    reason: str = ""
    counterexample: dict[str, Any] | None = None
    values: tuple[Any, Any] | None = None

    def __bool__(self) -> bool:
        return self.status == "holds"

    def __post_init__(self) -> None:
        """Numbers of a thread's own mpmath context could not be pickled."""
        if self.values is not None:
            values = tuple(mpmath.mp.make_mpf(x._mpf_) if hasattr(x, "_mpf_") else x for x in self.values)
            object.__setattr__(self, "values", values)

    def __repr__(self) -> str:
        if self.status != "wrong" or self.values is None:
            return self.status + (f": {self.reason}" if self.reason else "")
        where = ", ".join(f"{name} = {_short(value)}" for name, value in (self.counterexample or {}).items())
        left, right = (_short(v, 6) for v in self.values)
        if left == right:
            left, right = (_short(v, 25) for v in self.values)
        sides = f"the left side is {left} and the right side is {right}"
        return f"wrong: {f'at {where}, ' if where else ''}{sides}" + (f"; {self.reason}" if self.reason else "")


def _short(value: Any, digits: int = 6) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_short, value))}]"
    if hasattr(value, "context"):
        return value.context.nstr(value, digits).removesuffix(".0").removeprefix("+")
    return f"{value:.{min(digits, 16)}g}"


HOLDS = Verdict("holds")


def unchecked(reason: str) -> Verdict:
    return Verdict("unchecked", reason)


def wrong(step: Step, point: Point, found: Mismatch) -> Verdict:
    return Verdict("wrong", "", described(point, free(step.left) | free(step.right)), tuple(found))


@dataclass(frozen=True)
class Report:
    """A verdict for each step; true when every step passed its numerical check."""

    verdicts: tuple[Verdict, ...]

    def __bool__(self) -> bool:
        return all(self.verdicts)

    def __repr__(self) -> str:
        count = len(self.verdicts)
        if self:
            return f"All {count} steps were checked numerically." if count != 1 else "The step was checked numerically."
        lines = [f"step {k}: {verdict!r}" for k, verdict in enumerate(self.verdicts, 1) if not verdict]
        return "\n".join([f"{count - len(lines)} of {count} steps were checked numerically.", *lines])
