"""Signs, and the claim that an expression has one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import sub
from symbayes.algebra.constants import INFINITE
from symbayes.algebra.nodes import Cases, Expr, Holds
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import node

# A sign is the set of signs that an expression may have, as bits.
NEGATIVE, NULL, POSITIVE = 1, 2, 4
NONPOSITIVE, NONZERO, NONNEGATIVE, ANY = 3, 5, 6, 7


class Relation(NamedTuple):
    """The claim that `expr` has one of the signs in `sign`."""

    expr: Expr
    sign: int = POSITIVE

    def map(self, values: dict[Expr, Expr]) -> Relation:
        return Relation(subs(self.expr, values), self.sign)


def less(a: Expr, b: Expr, strict: bool = True) -> Relation:
    return Relation(sub(b, a), POSITIVE if strict else NONNEGATIVE)


def between(lo: Expr, t: Expr, hi: Expr, strict: bool = True) -> list[Relation]:
    return [less(a, b, strict) for a, b in ((lo, t), (t, hi)) if a not in INFINITE and b not in INFINITE]


def holds(relations: Iterable[Relation]) -> Expr:
    """1 where all the relations hold, else 0."""
    return node(Holds, *[part for r in relations for part in (r.expr, sp.Integer(r.sign))])


def relations_of(condition: Expr) -> list[Relation]:
    return [Relation(e, int(sign)) for e, sign in zip(condition.args[::2], condition.args[1::2])]


def branches(e: Expr) -> list[tuple[Expr, list[Relation]]]:
    """Each value of a `Cases` with its relations; the last has none."""
    return [*zip(e.args[:-1:2], map(relations_of, e.args[1::2])), (e.args[-1], [])]


def only_if(relations: Sequence[Relation], value: Expr) -> Expr:
    """A formula that has no value elsewhere. The checker tries it where these equations hold."""
    return node(Cases, value, holds(relations), sp.nan) if relations else value


def opposite(sign: int) -> int:
    return (sign & NULL) | (sign >> 2) | (sign & NEGATIVE) << 2
