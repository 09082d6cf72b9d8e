"""A worked example: a result with numbers put in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import names, node, size, walk
from symbayes.algebra.matrices import Entries, shape
from symbayes.algebra.nodes import Expr, Name
from symbayes.derivation.evaluate import Evaluator, needs
from symbayes.errors import ModelError
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Block, Series
from symbayes.render.compose import results
from symbayes.steps.shown import Label, Term, grid
from symbayes.steps.step import Aside, Bracket, Definition, Distributed, Heading, Item, Pair, Rounded, Step, say


def rounded(value: Any, digits: int) -> tuple[Expr, str]:
    """The number to so many significant digits, and "=" or "≈". A value near 1 keeps the digits that tell it from 1."""
    value = float(value)
    if not np.isfinite(value):
        return sp.oo if value > 0 else -sp.oo, "="
    if value == round(value) and abs(value) < 1e15:
        return sp.Integer(round(value)), "="
    if 0.999 < value < 1:
        digits = max(digits, min(15, 1 - int(np.floor(np.log10(1 - value)))))
    short = f"{value:.{max(digits, len(str(int(abs(value)))) if abs(value) < 1e7 else 0)}g}"
    return sp.Rational(short), "=" if abs(float(short) - value) <= 1e-13 * abs(value) else "≈"


def worked(items: Sequence[Item], evaluator: Evaluator, values: dict[Any, Any], digits: int) -> list[Item]:
    """The formula, the numbers put in, and the rounded value."""
    answer = evaluator.answer
    point = evaluator.bind(values, open_symbols=evaluator.reader.moving)
    if any(isinstance(v, Block) for v in point.values()) or any(map(shape, answer.expressions())):
        numbers = np.atleast_1d(
            evaluator(values, precise=True)
            if not isinstance(answer.formula, tuple)
            else np.concatenate([np.ravel(x) for x in evaluator(values, True)])
        )
        cells = [node(sp.Tuple, *[figure(rounded(x, digits)[0]) for x in np.atleast_1d(row)]) for row in numbers]
        return [
            Heading("Example"),
            Aside(
                say("For the given data this is about {}.", node(Entries, *cells) if numbers.size > 1 else cells[0][0])
            ),
        ]
    if any(isinstance(v, np.ndarray) for v in point.values()):
        raise ModelError("a worked example takes one number for each constant")
    with np.errstate(all="ignore"):
        inside = evaluator.inside(point, floats := Floats(point))
        scalars = [s for s, v in point.items() if not isinstance(v, Series)]
        known = [n for e in answer.expressions() for n in names(e) if not needs(n, point) and n.kind != "estimate"]
        for e in () if answer.numerical else answer.expressions():  # sums of the data that have no name
            parts = walk(_formula(e))
            known += [
                p for p in parts if isinstance(p, (sp.Sum, sp.Product)) and p.has(sp.Indexed) and not needs(p, point)
            ]
        shown = {
            s: rounded(floats.value(s), max(digits, 10) if s in point else digits + 1)
            for s in dict.fromkeys([*scalars, *known])
        }
        pairs = {s: Pair(s, sign, figure(number)) for s, (number, sign) in shown.items()}
        new: list[Item] = [Heading("Example"), Aside(say("Take {}.", [pairs[s] for s in scalars]))]
        if derived := [pair for s, pair in pairs.items() if s not in scalars]:
            new.append(Aside(say("Then {}.", derived)))
        figures = tuple((s, number) for s, (number, _) in shown.items())
        last = next((i for i in reversed(items) if isinstance(i, (Step, Bracket)) and getattr(i, "final", True)), None)
        if not evaluator.reader.moving <= point.keys() and not answer.numerical:
            if answer.law and isinstance(last, Distributed) and last.law:
                law = last.law._replace(
                    distribution=answer.law.map(lambda e: figure(rounded(floats.value(e), digits)[0]))
                )
                return [*new, Aside(say("So {}.", law))]
            return [*new, Definition(results(items)[0][0], _filled(answer.formula, figures), final=True)]
    found = evaluator(values, precise=True)
    flat = list(found.values()) if isinstance(found, dict) else list(np.ravel(found))
    if answer.numerical:
        listed = [figure(rounded(x, digits)[0]) for x in flat]
        return [*new, Aside(say("Numerically, and not from a formula, the answer is about {}.", listed))]
    if isinstance(last, Bracket):
        ends = [figure(rounded(x, digits)[0]) for x in flat]
        lines = [Rounded(_filled(e, figures), end) for e, end in zip(answer.expressions(), ends)]
        return [*new, *lines, last._replace(lo=ends[0], hi=ends[1])]
    heads = results(items)
    if len(heads) < len(flat):
        return [
            *new,
            Rounded(heads[0][0], answer.shaped([figure(rounded(x, digits)[0]) for x in flat], grid), final=True),
        ]
    for (head, _), e, x in zip(heads, answer.expressions(), flat):
        e = _formula(e)
        number, sign = rounded(x, digits)
        exact = all(shown[s][1] == "=" for s in (*names(e), *walk(e)) if s in shown)
        middle = _filled(e, figures) if inside and size(e) > 1 else head
        new += [(Definition if exact else Rounded)(head, middle)] if middle is not head else []
        new.append(
            (Definition if sign == "=" else Rounded)(middle, figure(number), continues=middle is not head, final=True)
        )
    return new


def stated(evaluator: Evaluator, values: dict[Any, Any]) -> list[Pair]:
    """The numbers and the data of an example, in full."""

    def written(value: Any) -> Any:
        if not isinstance(value, (Series, Block)):
            return figure(rounded(value, 15)[0])
        if value.values.ndim == 1:
            return tuple(map(written, value.values))
        return node(Entries, *[node(sp.Tuple, *map(written, row)) for row in value.values])

    return [Pair(s, "=", written(value)) for s, value in evaluator.bind(values, evaluator.reader.moving).items()]


def figure(number: Expr) -> Expr:
    """A number that is shown as a decimal."""
    return _filled(number, ((number, number),)) if number.is_Rational else number


def _filled(e: Expr, figures: tuple[tuple[Expr, Expr], ...]) -> Expr:
    return Term(Label("with figures", (e,), figures), e, "term")


def _formula(e: Expr) -> Expr:
    """An estimate is shown by its formula, not by its name."""
    return e.value if isinstance(e, Name) and e.kind == "estimate" else e
