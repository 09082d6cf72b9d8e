"""The logarithm of the joint density, as sums under masks."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import sympy as sp

from symbayes.algebra.build import TooLarge, add, call, div, log, mul, neg, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Arrangements, Entries, Monomial, MultiBeta, OneHot, rows, shape
from symbayes.algebra.multilinear import entry
from symbayes.algebra.nodes import BINDERS, Expr, Holds, Indicator
from symbayes.algebra.pieces import Piece, all_settled, masked, merged, negated, within
from symbayes.algebra.relations import NONNEGATIVE, NULL, Relation, holds, relations_of
from symbayes.algebra.substitute import rebuild, subs, swap
from symbayes.algebra.tables import Tables
from symbayes.algebra.tidy import log_of
from symbayes.algebra.trees import base_exponent, bind, depends, factors, free, order, outermost, unindexed, walk
from symbayes.joint.joint import Joint
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Draft
from symbayes.probability.parts import density_term, own_density
from symbayes.steps.display import times
from symbayes.steps.step import Span

NEVER = log(ZERO)  # the body of a piece whose mask must not hold
MOST_SWITCHES = 8  # conditions in one density


@dataclass(frozen=True)
class Network:
    """`whole` is the joint density as the model has it, which the steps are checked against."""

    pieces: tuple[Piece, ...]
    whole: Expr
    tables: Tables
    binary: frozenset[Expr]  # the names of the variables that are 0 or 1

    @classmethod
    def of(cls, draft: Draft) -> Network:
        joint, variables = draft.joint, draft.joint.variables
        taken = {(s.name, s in joint.ranges) for s in draft.setting.space.letters}
        unknowns = set(map(unindexed, draft.unknowns))
        tables = Tables(draft.setting.space.plates, joint.labels, taken, unknowns)
        pieces = [piece for v in variables for piece in pieces_of(draft, v, tables)]
        return cls(tuple(pieces), times(*[as_product(draft, v) for v in variables]), tables, _binary(joint))

    @cached_property
    def terms(self) -> list[Piece]:
        return self.terms_of(self.pieces)

    def terms_of(self, pieces: Iterable[Piece]) -> list[Piece]:
        return merged((term for piece in pieces for term in piece.terms()), lambda s: unindexed(s) in self.binary)


def as_product(draft: Draft, v: Variable) -> Expr:
    """Of the densities of all its members."""
    inside = [r for r in v.constraints if free(r.expr) - free(v.symbol)]
    return v.plates.bind(sp.Product, times(masked(inside), density_term(draft.setting, v)))


def pieces_of(draft: Draft, v: Variable, tables: Tables) -> list[Piece]:
    """One for each case of its density, and one for each end of its range that moves with another variable."""
    names, density = (
        {u.name for u in draft.joint.variables} | set(map(unindexed, draft.unknowns)),
        draft.run(own_density, v),
    )
    binary = _binary(draft.joint)
    whole = Piece(v.plates, (), _with_masks(density.formula), density.name)
    cases = _cases(whole, lambda s: unindexed(s) in binary and s != v.symbol, draft.facts, MOST_SWITCHES)
    moving = [r for r in v.constraints if depends(subs(r.expr, {v.symbol: ZERO}), names)]
    return [
        *[p for case in cases for p in logarithm(case, draft.facts, tables)],
        *[Piece(v.plates, (negated(r),), NEVER) for r in moving],
    ]


def _binary(joint: Joint) -> frozenset[Expr]:
    return frozenset(v.name for v in joint.variables if is_binary(v.span))


def is_binary(span: Span) -> bool:
    return span.discrete and (span.lo, span.hi) == (ZERO, ONE) and not shape(span.variable)


def _with_masks(e: Expr) -> Expr:
    """Indicators as masks; two that are opposite make an equation."""
    if type(e) is Indicator:
        inner = neg(e.args[0])
        return holds([Relation(inner.args[0], NULL) if type(inner) is sp.Abs else Relation(e.args[0], NONNEGATIVE)])
    for f in e.args if e.is_Mul else ():
        if type(f) is Indicator and (other := call(Indicator, neg(f.args[0]))) in e.args:
            return mul(holds([Relation(f.args[0], NULL)]), _with_masks(div(e, mul(f, other))))
    return rebuild(e, _with_masks)


def _cases(piece: Piece, is_switch: Callable[[Expr], bool], facts: Facts, most: int) -> list[Piece]:
    """Split by each condition in the body, and by each variable in it that is 0 or 1."""
    conditions = [e for e in outermost(piece.body, lambda e: isinstance(e, (Holds, *BINDERS))) if type(e) is Holds]
    switches = sorted((s for s in free(piece.body) if type(s) is not sp.IndexedBase and is_switch(s)), key=order)
    if not (conditions or switches):
        return [piece]
    if not most:
        raise TooLarge(f"a density has more than {MOST_SWITCHES} conditions")
    if switches:
        s = switches[0]
        cases = [
            piece.put({s: value})._replace(name=piece.name).where(Relation(sub(s, value), NULL))
            for value in (ONE, ZERO)
        ]
    else:
        (r,) = relations_of(conditions[0])
        sides = (ONE, r), (ZERO, negated(r))
        cases = [piece._replace(body=swap(piece.body, {conditions[0]: value})).where(side) for value, side in sides]
    cases = [case._replace(body=NEVER) if case.body is ZERO else case for case in cases]
    return [part for case in all_settled(cases, facts) for part in _cases(case, is_switch, facts, most - 1)]


def logarithm(piece: Piece, facts: Facts, tables: Tables) -> list[Piece]:
    """Of a density. A factor 0ᵃ forbids that a is positive."""
    if piece.body == NEVER:
        return [piece.of(NEVER)]
    zeros = [f for f in factors(piece.body) if base_exponent(f)[0] is ZERO]
    inside = within(piece, facts).given(piece.mask)
    body = log_of(mul(*[f for f in factors(piece.body) if f not in zeros]), inside)
    arrays = [e for e in walk(body) if type(e) is sp.log and type(e.args[0]) in (Monomial, MultiBeta, Arrangements)]
    body = swap(body, {e: _by_entries(e.args[0], tables, piece, inside) for e in arrays})
    forbidden = all_settled((piece.of(NEVER).where(Relation(f.args[1])) for f in zeros), facts)
    return [piece._replace(body=body, name=None if zeros else piece.name), *forbidden]


def _by_entries(e: Expr, tables: Tables, piece: Piece, facts: Facts) -> Expr:
    """The logarithm of a product over a vector's entries."""
    v, plate = e.args[0], tables.plate(ONE, rows(e.args[0]), {*piece.plates.indices, *free(e)})
    written = any(part.has(Entries) for part in e.args)

    def each(f: Callable[[Expr], Expr]) -> Expr:
        return add(*[f(sp.Integer(j + 1)) for j in range(plate.hi)]) if written else bind(sp.Sum, f(plate.i), *plate)

    if type(e) is not Monomial:
        kind, side = (sp.gamma, ONE) if type(e) is MultiBeta else (sp.factorial, MINUS_ONE)
        return mul(side, sub(each(lambda j: log(call(kind, entry(v, j)))), log(call(kind, each(partial(entry, v))))))
    if type(e.args[1]) is OneHot and not (written and free(v)):
        return log_of(entry(v, e.args[1].args[0]), facts)
    return each(lambda j: mul(_with_masks(entry(e.args[1], j)), log_of(entry(v, j), facts)))


def feasible(net: Network) -> list[Relation]:
    """That nothing is forbidden, so that the checker tries the steps where the density is not 0."""
    return [Relation(neg(p.of(ONE).total()), NONNEGATIVE) for p in net.pieces if p.body == NEVER]
