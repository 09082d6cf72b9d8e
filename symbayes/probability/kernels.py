"""The terms that hold one member, added up by the function of it that each multiplies."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.build import add, call, log, mul, neg, power, separate
from symbayes.algebra.constants import HALF, INFINITE, ONE, TWO, ZERO
from symbayes.algebra.differentiate import NotDifferentiable
from symbayes.algebra.facts import Facts
from symbayes.algebra.gradients import gradient, jacobian
from symbayes.algebra.invert import bound_on, whole_limit
from symbayes.algebra.matrices import (
    Domain,
    columns,
    component,
    det,
    domain,
    dot,
    inverse,
    quad,
    rows,
    shape,
    trace,
    transpose,
)
from symbayes.algebra.multilinear import entry, multiplied_out, number
from symbayes.algebra.nodes import Cases, Expr, Kind, SampleMax, SampleMin, Squared
from symbayes.algebra.pieces import Piece, equal, negated, resolved
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import assemble, collect
from symbayes.algebra.relations import NONNEGATIVE, POSITIVE, holds
from symbayes.algebra.substitute import subs
from symbayes.algebra.tables import Tables
from symbayes.algebra.trees import bind, depends, free, node, size, unindexed
from symbayes.calculus.vectors import as_trace
from symbayes.probability.draft import Stuck
from symbayes.probability.network import NEVER
from symbayes.steps.step import Span, say


@dataclass(frozen=True)
class Member:
    """The one that an update is about, and how the sums in that update get their names."""

    span: Span  # as far as it does not move with other variables
    plates: Plates
    facts: Facts
    tables: Tables
    means: bool = True  # whether a group's sum is written with its mean

    @property
    def t(self) -> Expr:
        return self.span.variable

    def total(self, pieces: Iterable[Piece], *more: Plate) -> Expr:
        facts = self.facts.given(Plates(more).constraints, Plates(more).indices)
        return self.tables.named(add(*[p.total() for p in pieces]), Plates((*self.plates, *more)), facts, self.means)

    def name(self, letter: str, value: Expr, *more: Plate) -> Expr:
        """For a parameter that is long."""
        if size(value) < 2 or value.is_Number:
            return value
        own = unindexed(self.t)
        marked = f"{letter.split()[0]}_{own.root if isinstance(own, Squared) else own}"
        plates = Plates((*self.plates, *more))
        return self.tables.define(
            value, plates, f"{letter} {marked}" if plates.used_by(value) else marked, Kind.PARAMETER
        )

    def entries(self) -> Plate:
        """The range of its values if it is a label, and else that of its entries."""
        ends = (ONE, rows(self.t)) if shape(self.t) else self.span[1:3]
        return self.tables.plate(*ends, self.plates.indices)


class Kernel(NamedTuple):
    """Its logarithm, and the terms that were found to be free of the member.

    If it is of a standard form, `natural` has its coefficients: those of the functions of a number; the precision and the
    pull of a vector; the exponents of a simplex; the exponent of a matrix's determinant, and what its trace is with.
    """

    log: Expr
    constants: list[Piece]
    natural: dict[Any, Expr]
    is_standard: bool = True


def kernel_in(m: Member, pieces: Sequence[Piece]) -> Kernel:
    readers = {Domain.REAL: _of_vector, Domain.SIMPLEX: _of_simplex, Domain.DEFINITE: _of_definite}
    reader = readers.get(domain(m.t)) if shape(m.t) else _of_number
    if reader is None or m.span.discrete and shape(m.t) or columns(m.t) is not ONE and reader is _of_vector:
        raise Stuck(say("the update of {}", m.t))
    plain = not any(m.t in free(r.expr) for p in pieces for r in p.mask)
    with contextlib.suppress(NotDifferentiable):
        if plain and (found := reader(m, pieces)):
            return found
    return Kernel(add(*[resolved(p.total(), m.facts, m.tables.weights) for p in pieces]), [], {}, False)


def _gathered(m: Member, parts: Iterable[tuple[Any, Piece]]) -> dict[Any, Expr]:
    found: dict[Any, list[Piece]] = {}
    for key, piece in parts:
        found.setdefault(key, []).append(piece)
    return {key: total for key, pieces in found.items() if (total := m.total(pieces)) is not ZERO}


def _of_number(m: Member, pieces: Sequence[Piece]) -> Kernel | None:
    parts = [(s, p.of(c)) for p in pieces for s, c in collect(p.body, m.t).items()]
    if any(depends(s, p.plates.indices) or s.has(sp.Sum) for s, p in parts):
        return None
    found = _gathered(m, (part for part in parts if part[0] is not ONE))
    return Kernel(assemble(found), [p for s, p in parts if s is ONE], found)


def _of_vector(m: Member, pieces: Sequence[Piece]) -> Kernel | None:
    t, slopes = m.t, [(p, gradient(p.body, m.t)) for p in pieces]
    parts = [("precision", p.of(neg(jacobian(slope, t)))) for p, slope in slopes]
    if any(t in free(p.body) for _, p in parts):
        return None
    parts += [("pull", p.of(multiplied_out(subs(slope, {t: ZERO})))) for p, slope in slopes]
    if "precision" not in (found := _gathered(m, parts)):
        return None
    pull = number(dot(transpose(found.setdefault("pull", ZERO)), t))
    return Kernel(
        add(mul(-HALF, quad(t, found["precision"])), pull), [p.of(subs(p.body, {t: ZERO})) for p in pieces], found
    )


def _of_simplex(m: Member, pieces: Sequence[Piece]) -> Kernel | None:
    plate, parts = m.entries(), []
    for piece in (p.apart([plate.i]) for p in pieces):
        c, statistic = separate(piece.body, [m.t])
        if not (type(statistic) is sp.log and (own := component(statistic.args[0])) and own[0] == m.t):
            return None
        parts.append(piece.of(c).where(*equal([own[1]], [plate.i])))
    exponent = m.total(parts, plate)
    return Kernel(bind(sp.Sum, mul(exponent, log(entry(m.t, plate.i))), *plate), [], {plate: exponent})


def _of_definite(m: Member, pieces: Sequence[Piece]) -> Kernel | None:
    t, parts = m.t, list[tuple[Any, Piece]]()
    for piece in pieces:
        for statistic, c in collect(piece.body, t).items():
            if statistic in (ONE, log(det(t))):
                parts.append((statistic, piece.of(c)))
            elif found := as_trace(statistic, t):
                parts.append((found[0], piece.of(dot(-TWO, c, found[1]))))
            else:
                return None
    totals = _gathered(m, (part for part in parts if part[0] is not ONE))
    if len(sides := totals.keys() & {t, inverse(t)}) != 1:
        return None
    own, k = sides.pop(), totals.pop(log(det(t)), ZERO)
    kernel = add(mul(k, log(det(t))), mul(-HALF, trace(totals[own], own)))
    return Kernel(kernel, [p for s, p in parts if s is ONE], {"exponent": k, own: totals[own]})


def is_normal_kernel(m: Member, kernel: Kernel) -> bool:
    square = power(m.t, TWO)
    return not m.span.discrete and square in kernel.natural and kernel.natural.keys() <= {m.t, square}


def with_bounds(m: Member, pieces: Iterable[Piece]) -> tuple[Span, list[Piece]]:
    """The member's range, as far as the pieces that forbid something narrow it; and the other pieces."""
    t, ends, rest = m.t, {True: [m.span.lo], False: [m.span.hi]}, []
    for piece in pieces:
        own = [r for r in piece.mask if t in free(r.expr)]
        allowed = negated(own[0]) if piece.body == NEVER and len(own) == 1 and not shape(t) else None
        if not (allowed and allowed.sign in (POSITIVE, NONNEGATIVE) and (found := bound_on(allowed, t, m.facts))):
            rest.append(piece)
            continue
        (end, lower), others = found, [r for r in piece.mask if r not in own]
        end = whole_limit(end, lower, allowed.sign == POSITIVE, m.facts) if m.span.discrete else end
        end = node(Cases, end, holds(others), -sp.oo if lower else sp.oo) if others else end
        ends[lower].append(piece.plates.bind(SampleMax if lower else SampleMin, end))
    lo, hi = (m.name(letter, _tightest(ends[lower], lower, m.facts)) for letter, lower in (("l", True), ("h", False)))
    return m.span._replace(lo=lo, hi=hi), rest


def _tightest(ends: list[Expr], lower: bool, facts: Facts) -> Expr:
    """The first is the member's own end, which the others may make needless."""
    own, *others = ends
    needless = own in INFINITE or any(facts.at_most(*((own, e) if lower else (e, own))) for e in others)
    return call(sp.Max if lower else sp.Min, *(others if others and needless else ends))
