"""Sums under a mask. In a log density, f(μ[z[i]]) is the sum over k of [z[i] = k]·f(μ[k]), so the terms that hold one
member can be collected from it, whatever index they read that member by."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.build import TooLarge, add, call, div, mul, neg, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import chain_of, dot, shape, split_term
from symbayes.algebra.nodes import BINDERS, Expr, Holds
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.relations import ANY, NONNEGATIVE, NONZERO, NULL, POSITIVE, Relation, between, holds, relations_of
from symbayes.algebra.substitute import apart, primed, put, rebuild, subs, swap
from symbayes.algebra.trees import coefficient, depends, factors, free, free_in, order, outermost, terms, unindexed

Mask = tuple[Relation, ...]
MOST_READINGS = 5  # members of one name in one density


class Piece(NamedTuple):
    """The sum of `body` over the plates, where the mask holds. If it is the logarithm of a density, that has a `name`."""

    plates: Plates
    mask: Mask
    body: Expr
    name: Any = None

    @property
    def symbols(self) -> frozenset[Expr]:
        return free_in((self.body, *[r.expr for r in self.mask]))

    def put(self, values: Mapping[Expr, Expr]) -> Piece:
        change = partial(put, values=values)
        plates = Plates(Plate._make(map(change, plate)) for plate in self.plates)
        mask = tuple(Relation(change(r.expr), r.sign) for r in self.mask)
        return Piece(plates, mask, change(self.body), self.name and self.name.changed(change))

    def apart(self, taken: Collection[Expr]) -> Piece:
        """With no index of its own among those `taken`."""
        piece = self._replace(body=apart(self.body, taken))
        for i in (i for i in self.plates.indices if i in taken):
            piece = piece.put({i: primed(i, {*taken, *piece.plates.indices, *piece.symbols})})
        return piece

    def where(self, *relations: Relation) -> Piece:
        return self._replace(mask=(*self.mask, *relations))

    def of(self, body: Expr) -> Piece:
        return Piece(self.plates, self.mask, body)

    def for_each(self, plates: Plates) -> Piece:
        """Its sum over these further indices."""
        return Piece(Plates((*plates, *self.plates)), self.mask, self.body)

    def total(self) -> Expr:
        return self.plates.bind(sp.Sum, mul(masked(self.mask), self.body))

    def terms(self) -> list[Piece]:
        """One for each term of the body, whose own sums become plates."""
        found = []
        for term in terms(self.body):
            sums = [f for f in factors(term) if type(f) is sp.Sum and f.args[0].has(sp.log)]
            if len(sums) == 1:
                inner = piece_of(sums[0]).apart({*self.plates.indices, *free(term), *self.symbols})
                body = add(*[mul(div(term, sums[0]), part) for part in terms(inner.body)])
                found += Piece(Plates((*self.plates, *inner.plates)), self.mask + inner.mask, body).terms()
            elif term is not ZERO:
                own = piece_of(term if type(term) is not sp.Sum else ONE)
                found.append(self.of(own.body).where(*own.mask) if own.mask else self.of(term))
        return found

    def members(self, bases: Container[Expr]) -> list[Expr]:
        """Those that it reads outside the sums within it."""
        return sorted((s for s in self.symbols if unindexed(s) in bases and type(s) is not sp.IndexedBase), key=order)


def masked(mask: Iterable[Relation]) -> Expr:
    return holds(mask) if (mask := tuple(mask)) else ONE


def piece_of(e: Expr) -> Piece:
    """Sums within one another, with the masks among the factors."""
    plates = []
    while type(e) is sp.Sum:
        plates.append(Plate(*e.args[1]))
        e = e.args[0]
    mask = tuple(r for f in factors(e) if type(f) is Holds for r in relations_of(f))
    return Piece(Plates(plates), mask, mul(*[f for f in factors(e) if type(f) is not Holds]))


def equal(a: Sequence[Expr], b: Sequence[Expr]) -> list[Relation]:
    return [Relation(sub(x, y), NULL) for x, y in zip(a, b)]


def unequal(a: Sequence[Expr], b: Sequence[Expr]) -> Relation:
    """That two lists of indices differ somewhere."""
    return Relation(add(*[call(sp.Abs, sub(x, y)) for x, y in zip(a, b)]), NONZERO)


def negated(r: Relation) -> Relation:
    return Relation(r.expr, ANY ^ r.sign) if r.sign in (NULL, NONZERO) else Relation(neg(r.expr), r.sign ^ NULL)


def solved_for(r: Relation, i: Expr) -> Expr | None:
    """The value of an index at which the relation's expression is 0."""
    for side in (ONE, MINUS_ONE):
        if mul(side, i) in terms(r.expr) and i not in free(value := sub(i, mul(side, r.expr))):
            return value
    return None


def _canonical(r: Relation) -> Relation:
    if r.sign not in (NULL, NONZERO):
        return r
    e = r.expr.args[0] if type(r.expr) is sp.Abs else r.expr
    return Relation(neg(e) if coefficient(terms(e)[-1])[0] < 0 else e, r.sign)


def _open_relations(mask: Mask, facts: Facts) -> Mask | None:
    """Without those that the facts and the others settle; None if one cannot hold."""
    kept = list(dict.fromkeys(map(_canonical, mask)))
    for r in list(kept):
        others = [s for s in kept if s is not r and not free(s.expr).isdisjoint(free(r.expr))]
        if (verdict := facts.decide(r)) is None and others:
            verdict = facts.given(others).decide(r)
        if verdict is False:
            return None
        if verdict:
            kept.remove(r)
    return tuple(sorted(kept, key=lambda r: order(r.expr)))


def label_in(r: Relation, plates: Plates) -> tuple[Expr, Expr] | None:
    """A member that varies over the plates, and the value that this equation fixes it at."""
    for s in (
        s for e in terms(r.expr) for s in (e, neg(e)) if r.sign == NULL and s.is_Indexed and depends(s, plates.indices)
    ):
        if (value := solved_for(r, s)) is not None and not depends(value, plates.indices):
            return s, value
    return None


def within(piece: Piece, facts: Facts) -> Facts:
    return facts.given(piece.plates.constraints, piece.plates.indices) if piece.plates else facts


def settle(piece: Piece, facts: Facts) -> Piece | None:
    """Without the sums that an equation of the mask reduces to one term. None if it is 0."""
    for r, plate in itertools.product((r for r in piece.mask if r.sign == NULL), reversed(piece.plates)):
        inner = [p.i for p in piece.plates if plate.i in free(p.hi)]
        if (
            (value := solved_for(r, plate.i)) is not None
            and facts.is_integer(subs(value, dict.fromkeys(piece.plates.indices, ONE)))
            and not depends(value, inner)
        ):
            rest = piece._replace(plates=piece.plates.without([plate])).where(
                *between(plate.lo, plate.i, plate.hi, False)
            )
            return settle(rest.put({plate.i: value}), facts)
    for r in piece.mask:
        if (found := label_in(r, piece.plates)) and found[0] in (
            rest := piece._replace(mask=tuple(s for s in piece.mask if s is not r))
        ).symbols:
            return settle(rest.put(dict([found])).where(r), facts)
    mask = _open_relations(piece.mask, within(piece, facts)) if piece.mask else ()
    return None if mask is None or piece.body is ZERO else piece._replace(mask=mask)


def all_settled(found: Iterable[Piece], facts: Facts) -> list[Piece]:
    return [done for piece in found if (done := settle(piece, facts))]


def readings(
    piece: Piece, places: Iterable[Sequence[Expr]], at: Sequence[Expr]
) -> Iterator[tuple[Piece, list[Sequence[Expr]]]]:
    """Each way in which some of the places are `at`, and the others are not. The last is that none is."""
    if len(places := list(dict.fromkeys(places))) > MOST_READINGS:
        raise TooLarge(f"one density reads more than {MOST_READINGS} members of one name")
    for chosen in itertools.product((True, False), repeat=len(places)):
        mask = [r for same, place in zip(chosen, places) for r in (equal(place, at) if same else [unequal(place, at)])]
        yield piece.where(*mask), list(itertools.compress(places, chosen))


def about(piece: Piece, t: Expr, facts: Facts) -> list[Piece]:
    """What holds the member `t`, with `t` itself in each place that reads it. What is free of it may be dropped."""
    if unindexed(t) not in piece.symbols:
        return []
    if not t.is_Indexed:
        return [piece]
    piece = piece.apart(free_in(t.indices))
    members, found = piece.members([t.base]), []
    piece = piece._replace(body=_split(piece.body, t, within(piece, facts)))
    for each, places in readings(piece, [s.indices for s in members], t.indices):
        each = each.put({s: t for s in members if s.indices in places})
        if (done := settle(each, facts)) and t in done.symbols:
            found += _differences(done, t, facts)
    return found


def _split(e: Expr, t: Expr, facts: Facts) -> Expr:
    """Each sum that runs over members of t's name, as its terms in `t` plus the rest."""
    if t.base not in free(e):
        return e
    if type(e) is not sp.Sum:
        if isinstance(e, BINDERS):
            raise TooLarge(f"a product or an extreme over the members of {t.base}")
        return rebuild(e, lambda part: _split(part, t, facts))
    piece = piece_of(e)
    members = [s for s in piece.members([t.base]) if depends(s, piece.plates.indices)]
    piece = piece._replace(body=_split(piece.body, t, within(piece, facts)))
    parts = (
        each.put({s: t for s in members if s.indices in places})
        for each, places in readings(piece, [s.indices for s in members], t.indices)
    )
    return add(*[part.total() for part in all_settled(parts, facts)])


def _differences(piece: Piece, t: Expr, facts: Facts) -> list[Piece]:
    """Where an equation H within the body picks one term of the sum, f(H) is f(0) + H·(f(1) - f(0))."""
    if t not in piece.symbols:
        return []
    switches = outermost(piece.body, lambda e: isinstance(e, (Holds, *BINDERS)))
    picks = (
        e
        for e in switches
        if type(e) is Holds
        and any(r.sign == NULL and solved_for(r, i) is not None for r in relations_of(e) for i in piece.plates.indices)
    )
    if (switch := min(picks, key=lambda e: t not in free(e), default=None)) is None:
        return [piece]
    on, off = (swap(piece.body, {switch: value}) for value in (ONE, ZERO))
    change = piece.of(sub(on, off) if t in free(switch) or t in free(off) else on).where(*relations_of(switch))
    return [part for each in all_settled([change, piece.of(off)], facts) for part in _differences(each, t, facts)]


def resolved(e: Expr, facts: Facts, kept: Container[Expr] = ()) -> Expr:
    """With each mask settled, and each sum as constants times sums that cannot be split.

    A factor 1 - w stays whole if the name of w is `kept`.
    """
    if type(e) is Holds:
        return ZERO if (mask := _open_relations(tuple(relations_of(e)), facts)) is None else masked(mask)
    if type(e) is not sp.Sum:
        return rebuild(e, lambda part: resolved(part, facts, kept))
    if (piece := settle(piece_of(e), facts)) is None:
        return ZERO
    body = resolved(piece.body, within(piece, facts), kept)
    parts = [piece_of(piece.of(term).total()) for term in _opened(body, piece.plates.indices, kept)]
    return add(*[_factored(part, facts) for part in (parts if parts == [piece] else all_settled(parts, facts))])


def _opened(e: Expr, indices: Collection[Expr], kept: Container[Expr]) -> list[Expr]:
    """The terms, with sums that hold an index multiplied out, but not their powers."""
    if e is ZERO or not depends(e, indices):
        return [e] * (e is not ZERO)
    if e.is_Add and not (len(e.args) == 2 and e.args[0] is ONE and unindexed(neg(e.args[1])) in kept):
        return [part for term in e.args for part in _opened(term, indices, kept)]
    if not e.is_Mul:
        return [e]
    return [mul(*chosen) for chosen in itertools.product(*[_opened(f, indices, kept) for f in e.args])]


def _factored(piece: Piece, facts: Facts) -> Expr:
    """With what is free of its indices in front, and any plate that it does not use counted."""
    plates = piece.plates.used_by(sp.Tuple(piece.body, masked(piece.mask), *[p.hi for p in piece.plates]))
    count = piece.plates.without(plates).size
    mask = tuple(r for r in piece.mask if depends(r.expr, plates.indices))
    outside, inside = separate(mul(count, piece.body), plates.indices)
    chain = list(chain_of(split_term(inside)[1])) if shape(inside) else []
    own = [k for k, part in enumerate(chain) if depends(part, plates.indices)]
    before, after = (chain[: own[0]], chain[own[-1] + 1 :]) if own else ([], [])
    inside = dot(split_term(inside)[0], *chain[own[0] : own[-1] + 1]) if own else inside
    inner = (
        (inside is ONE and _counted(plates, mask, facts)) or Piece(plates, mask, inside).total() if plates else inside
    )
    return mul(masked(r for r in piece.mask if r not in mask), dot(outside, *before, inner, *after))


def _counted(plates: Plates, mask: Mask, facts: Facts) -> Expr | None:
    """The number of indices, where the mask only cuts off one end of their range."""
    if len(plates) != 1 or len(mask) != 1 or mask[0].sign not in (POSITIVE, NONNEGATIVE):
        return None
    (i, lo, hi), r = plates[0], facts.given([], plates.indices).tighten(mask[0])
    if (end := solved_for(r, i)) is None or not facts.is_integer(end):
        return None
    count = Plate(i, *((end, hi) if i in terms(r.expr) else (lo, end))).count
    return count if facts.nonnegative(count) and facts.at_most(count, plates.size) else None


def merged(found: Iterable[Piece], binary: Callable[[Expr], bool]) -> list[Piece]:
    """A term that is the same in two opposite cases needs neither."""
    kept: list[Piece] = []
    for piece in found:
        for r in piece.mask:
            own = (
                next(filter(binary, (s for e in terms(r.expr) for s in (e, neg(e)))), None) if r.sign == NULL else None
            )
            other = _canonical(Relation(subs(r.expr, {own: sub(ONE, own)}), NULL) if own else negated(r))
            rest = tuple(s for s in piece.mask if s != r)
            if twin := next((p for p in kept if p[::2] == piece[::2] and set(p.mask) == {*rest, other}), None):
                kept.remove(twin)
                piece = piece._replace(mask=rest)
                break
        kept.append(piece)
    return kept
