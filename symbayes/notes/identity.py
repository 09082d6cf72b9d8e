"""Testing a claimed identity at numbers."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, SampleExtreme
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.relations import less
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import free, free_in, order, walk
from symbayes.numeric.compare import Mismatch
from symbayes.numeric.space import Space

LONGEST = 16  # series whose range is not plain
_ANY_INDEX = sp.Symbol("i'")


def space_for(expressions: Iterable[Expr], facts: Facts) -> Space:
    """Limits of sums and sizes of matrices are counts, and each indexed name has a range that serves all its uses."""
    expressions = [unfold(e) for e in expressions]
    parts = [part for e in expressions for part in walk(e)]
    unbound = free_in(expressions)
    sums = [part for part in parts if isinstance(part, (sp.Sum, sp.Product, SampleExtreme))]
    counts = {s for part in sums for end in part.args[1][1:] for s in free(end)} | {
        s for part in parts if part.is_Indexed for s in free(part.args[1])
    }
    sizes = {s for part in parts if part.is_Symbol for n in shape(part) or () for s in free(n)}
    uses: dict[Expr, set[Any]] = {part.args[0]: set() for part in parts if part.is_Indexed}
    for part in sums:
        for member in (s for s in walk(part.args[0]) if s.is_Indexed and part.args[1][0] in free(s.args[1])):
            uses[member.args[0]].add(
                Plate(_ANY_INDEX, *part.args[1][1:]) if member.args[1] == part.args[1][0] else None
            )
    ranges = {}
    for base, plates in uses.items():
        plate = next(iter(plates)) if len(plates) == 1 else None
        loose = any(s.is_Indexed and s.args[0] == base for s in unbound) or any(
            s.is_Indexed and s.args[0] == base and not free(s.args[1]) for s in parts
        )
        simple = plate and not loose and plate.lo.is_Integer and plate.hi not in INFINITE and free(plate.hi) <= unbound
        ranges[base] = (
            Plate(_ANY_INDEX, *plate[1:]) if simple and plate else Plate(_ANY_INDEX, ZERO, sp.Integer(LONGEST))
        )
    ranges = {
        base: plate._replace(i=sp.Symbol(f"i'{list(dict.fromkeys(ranges.values())).index(plate)}"))
        for base, plate in ranges.items()
    }
    whole = sorted((s for s in (counts & unbound) | sizes if s.is_Symbol), key=order)
    relations = []
    for r in facts.relations:
        members = {
            s: s.args[0][ranges[s.args[0]].i]
            for s in free(r.expr)
            if s.is_Indexed and s.args[0] in ranges and s.args[1].is_Symbol
        }
        relations.append(r.map(members))
    known = Facts().given(relations, [*facts.integers, *whole])
    lower = [
        less(_least_end(part, known), part.args[1][2], False)
        for part in sums
        if not INFINITE & {*part.args[1]} and free(part.args[1]) - {part.args[1][0]} <= unbound
    ]
    for relation in (*lower, *[less(ONE if s in sizes else ZERO, s, False) for s in whole if not known.bounds(s)]):
        known = known.given([relation]) if known.decide(relation) is None else known
    return Space(known, tuple(whole), {base: Plates([plate]) for base, plate in ranges.items()}, tuple(sizes)).covering(
        expressions
    )


def _least_end(part: Expr, known: Facts) -> Expr:
    """A sum or product may be empty where the range of its upper limit is stated, unless it is of data."""
    _, lo, hi = part.args[1]
    return sub(lo, ONE) if free(hi) and all(map(known.bounds, free(hi))) and not part.has(sp.Indexed) else lo


def pattern(mismatches: list[Mismatch]) -> str:
    """What the mismatches have in common, if anything: a sign, a factor or a difference."""
    pairs = [
        (a, b)
        for a, b in mismatches
        if np.ndim(a) == np.ndim(b) == 0 and 0 < abs(b) < float("inf") and abs(a) < float("inf")
    ]
    if len(pairs) < len(mismatches) or not pairs:
        return ""
    ratios, gaps = [float(a / b) for a, b in pairs], [float(a - b) for a, b in pairs]
    varied = len({float(b) for _, b in pairs}) > 1
    if ratios[0] and abs(ratios[0] - 1) > 1e-9 and np.allclose(ratios, ratios[0], rtol=1e-6, atol=0):
        if abs(ratios[0] + 1) < 1e-6:
            return "the sides differ by a sign"
        if varied or len(pairs) == 1 and "." not in _neat(ratios[0]):
            return f"the left side is {_neat(ratios[0])} times the right, a constant factor"
    return (
        f"the left side is the right plus the constant {_neat(gaps[0])}"
        if varied and np.allclose(gaps, gaps[0], rtol=1e-6, atol=0)
        else ""
    )


def _neat(x: float) -> str:
    for value, form in ((x, "{}"), (x * abs(x), "√({})"), (x / np.pi, "{}·π")):
        near = Fraction(value).limit_denominator(24)
        if near and abs(near - value) < 1e-7 * abs(value) and abs(near) < 1000 and (form[0] == "{" or near > 0):
            return form.format(near)
    return f"{x:.6g}"
