"""Averages of the log density over independent members. Each average that is needed becomes a symbol of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, div, log, mul, power, separate, sub
from symbayes.algebra.constants import MINUS_ONE, ONE, TWO, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import (
    Domain,
    Eye,
    Listed,
    Sole,
    columns,
    component,
    det,
    domain,
    inverse,
    rows,
    shape,
    symbol_like,
    with_shape,
)
from symbayes.algebra.multilinear import entry
from symbayes.algebra.nodes import Expr, Holds, With
from symbayes.algebra.pieces import Piece, about, all_settled, equal, masked, settle, unequal
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.polynomial import collect, degrees
from symbayes.algebra.products import NotPolynomial, degree_in
from symbayes.algebra.relations import Relation, holds
from symbayes.algebra.substitute import primed, subs, swap
from symbayes.algebra.trees import depends, free, indices_of, node, unindexed, unused
from symbayes.calculus.vectors import as_trace
from symbayes.distributions.vector import MultivariateNormal
from symbayes.joint.variable import Variable
from symbayes.probability.arrays import Averages
from symbayes.probability.draft import Draft, Stuck
from symbayes.probability.network import Network
from symbayes.probability.updates import is_listed, member_of
from symbayes.steps.display import term
from symbayes.steps.step import say


class Moment(NamedTuple):
    """`symbol` is the mean of `statistic`, a function of the general `member`; or else its variance.

    One for a label or for the entries of a simplex has a further index, the last of the `plates`.
    """

    symbol: Expr
    member: Expr
    statistic: Expr
    plates: Plates
    is_variance: bool = False

    def at(self, member: Expr, *more: Expr) -> Expr:
        return node(sp.Indexed, self.symbol.base, *indices_of(member), *more) if self.plates else self.symbol


class Field:
    """The latent variables, and the moments that have been asked of them. The draft gets to know their symbols."""

    def __init__(self, draft: Draft, net: Network, latent: Sequence[Variable]) -> None:
        self.draft, self.net, self.latent = draft, net, {v.name: v for v in latent}
        self.moments: dict[tuple[Expr, bool], Moment] = {}

    def general(self, s: Expr) -> Expr:
        return self.draft.setting.space.member(unindexed(s))

    def is_label(self, name: Expr) -> bool:
        return is_listed(member_of(self.draft, self.net, self.latent[name]))

    def of(self, name: Expr) -> list[Moment]:
        return [m for m in self.moments.values() if unindexed(m.member) == name]

    def moment(self, s: Expr, statistic: Expr, *more: Plate, is_variance: bool = False) -> Moment:
        """`statistic` is in terms of the general member."""
        if (statistic, is_variance) not in self.moments:
            self.moments[statistic, is_variance] = self._new(self.general(s), statistic, more, is_variance)
        return self.moments[statistic, is_variance]

    def _new(self, member: Expr, statistic: Expr, more: tuple[Plate, ...], is_variance: bool) -> Moment:
        draft, name = self.draft, unindexed(member)
        plates, weight = (
            Plates((*draft.setting.space.plates_of(name), *more)),
            type(statistic) is Holds or name in self.net.binary,
        )
        kinds = {
            log(member): "log_",
            div(ONE, member)
            if not shape(member)
            else inverse(member)
            if domain(member) is Domain.DEFINITE
            else None: "inverse_",
            member: "",
        }
        label = (
            f"Var_{name}"
            if is_variance
            else f"E_{kinds.get(statistic, 'log_' if type(statistic) is sp.log else 'f_')}{name}"
        )
        taken = {s.name for s in draft.setting.space.letters}
        letter = unused("r s q" if weight and not is_variance else label.replace("^", ""), taken).name
        size = (rows(member), rows(member)) if is_variance and shape(member) else shape(statistic)
        values = Domain.DEFINITE if is_variance or domain(member) is Domain.DEFINITE else Domain.REAL
        symbol = symbol_like(ONE, letter, size, values)
        symbol = plates.member(sp.IndexedBase(symbol)) if plates else symbol
        draft.change(ranges={**draft.setting.ranges, **({symbol.base: plates} if plates else {})})
        positive = not size and (
            is_variance
            or weight
            or draft.facts.positive(statistic)
            or domain(member) is Domain.SIMPLEX
            and type(statistic) is Sole
        )
        draft.know(
            [Relation(symbol)] * positive + [Relation(sub(ONE, symbol))] * (weight and not is_variance),
            [p.i for p in more],
            [unindexed(symbol)],
        )
        self.net.tables.unknowns.add(unindexed(symbol))
        self.net.tables.derived.add(unindexed(symbol))
        self.net.tables.taken.add((letter, bool(plates)))
        if weight and not is_variance:
            self.net.tables.weights.add(unindexed(symbol))
            self.net.tables.chances.update([unindexed(symbol)] * bool(more))
        else:
            shown = term("Var" if is_variance else "E", [statistic], (), symbol)
            draft.change(moments={**draft.setting.moments, unindexed(symbol): shown})
        return Moment(symbol, member, statistic, plates, is_variance)

    def figure(self, letter: str, t: Expr) -> Expr:
        """A new name, with a number for each member of this one's name."""
        name, plates = (
            sp.Symbol(f"{letter}_{unindexed(t)}".replace("^", "")),
            self.draft.setting.space.plates_of(unindexed(t)),
        )
        name = sp.IndexedBase(name) if plates else name
        if name not in self.draft.setting.extra:
            self.draft.change(ranges={**self.draft.setting.ranges, **({name: plates} if plates else {})})
            self.draft.know(new=[name])
            self.net.tables.unknowns.add(name)
            self.net.tables.derived.add(name)
        return node(sp.Indexed, name, *t.indices) if plates else name

    def mean(self, s: Expr) -> Expr:
        return self.moment(s, self.general(s)).at(s)

    def variance(self, s: Expr) -> Expr:
        if unindexed(s) in self.net.binary:
            return mul(self.mean(s), sub(ONE, self.mean(s)))
        return self.moment(s, self.general(s), is_variance=True).at(s)

    def entries(self, s: Expr) -> Plate:
        """The range of a label's values, or of a simplex's entries."""
        plates = self.draft.setting.space.plates_of(unindexed(s))
        found = [m.plates[-1] for m in self.of(unindexed(s)) if len(m.plates) > len(plates)]
        ends = (ONE, rows(s)) if shape(s) else self.latent[unindexed(s)].span[1:3]
        return found[0] if found else self.net.tables.plate(*ends, plates.indices)

    def chances(self, s: Expr) -> Moment:
        return self.moment(s, holds(equal([self.general(s)], [(plate := self.entries(s)).i])), plate)

    def expected(self, pieces: Iterable[Piece], facts: Facts, fixed: Expr | None = None) -> list[Piece]:
        """Their averages over all the latent members but the one that is `fixed`."""
        held = symbol_like(ONE, "", shape(fixed), domain(fixed)) if fixed else ONE
        facts = (
            facts.given(
                [r.map({fixed: held}) for r in facts.relations if fixed in free(r.expr)],
                [held] * facts.is_integer(fixed),
            )
            if fixed
            else facts
        )
        found, left = [], [p.put({fixed: held}) if fixed else p for p in pieces]
        while left:
            piece = left.pop(0)
            if names := [name for name in self.latent if name in piece.symbols]:
                facts = facts.given(self.draft.facts.relations, self.draft.facts.integers)
                left[:0] = [part for p in all_settled(self._over_one(piece, names, facts), facts) for part in p.terms()]
            else:
                found.append(piece.put({held: fixed}) if fixed else piece)
        return found

    def _over_one(self, piece: Piece, names: list[Expr], facts: Facts) -> list[Piece]:
        """Labels go first, and of those the ones that stand in another's index."""
        name = min(
            names,
            key=lambda name: (
                not self.is_label(name),
                any(depends(i, names) for s in piece.members([name]) for i in indices_of(s)),
            ),
        )
        members = piece.members([name])
        if name in free(
            subs(
                sp.Tuple(piece.body, masked(piece.mask)),
                {s: symbol_like(ONE, "#", shape(s), domain(s)) for s in members},
            )
        ):
            return self._in_sums(piece, name, facts)
        s = members[0]
        for other in members[1:]:
            if (differ := unequal(s.indices, other.indices)) not in piece.mask and settle(
                piece.where(*equal(s.indices, other.indices)), facts
            ):
                return [piece.put({other: s}).where(*equal(s.indices, other.indices)), piece.where(differ)]
        if name in self.net.binary:
            return [
                (own := piece.put({s: value})).of(mul(weight, own.body))
                for value, weight in ((ONE, self.mean(s)), (ZERO, sub(ONE, self.mean(s))))
            ]
        if self.is_label(name):
            plate = self.entries(s)
            plate = plate._replace(i=primed(plate.i, {*piece.plates.indices, *piece.symbols}))
            own = piece.put({s: plate.i})
            return [Piece(Plates((*own.plates, plate)), own.mask, mul(self.chances(s).at(s, plate.i), own.body))]
        if s in free(masked(piece.mask)):
            raise Stuck(say("the probability of {}", list(piece.mask)))
        c, inner = separate(piece.body, [s])
        return [piece.of(mul(c, (self._of_array if shape(s) else self._of_number)(inner, s)))]

    def _of_number(self, e: Expr, s: Expr) -> Expr:
        if (powers := degrees(e, s)) and max(powers) <= 2:
            return add(subs(e, {s: self.mean(s)}), mul(powers[2], self.variance(s)) if 2 in powers else ZERO)
        found, constants = [], set(self.draft.joint.constants).difference(self.net.tables.unknowns)
        for statistic, c in collect(e, s).items():
            if statistic in (ONE, s, power(s, TWO)):
                found.append(c if statistic is ONE else mul(c, self._of_number(statistic, s)))
            elif free(subs(statistic, {s: ONE * sp.Symbol("#")})) <= {sp.Symbol("#"), *constants}:
                found.append(mul(c, self.moment(s, subs(statistic, {s: self.general(s)})).at(s)))
            else:
                raise Stuck(say("the average of {} over {}", e, s))
        return add(*found)

    def _of_array(self, e: Expr, s: Expr) -> Expr:
        general = self.general(s)
        if domain(s) is Domain.SIMPLEX and (own := component(e.args[0] if type(e) is sp.log else e)) and own[0] == s:
            plate = self.entries(s)
            each = entry(general, plate.i)
            return self.moment(s, log(each) if type(e) is sp.log else each, plate).at(s, own[1])
        if domain(s) is Domain.DEFINITE and (found := [e] if e == log(det(s)) else as_trace(e, s)):
            statistic = found[0]
            return swap(e, {statistic: self.moment(s, subs(statistic, {s: general})).at(s)})
        if domain(s) is Domain.REAL and columns(s) is ONE and (degree := degree_in(e, [s])) <= 2:
            law = MultivariateNormal(self.mean(s), cov=self.variance(s) if degree == 2 else node(Eye, rows(s)))
            with contextlib.suppress(NotPolynomial):
                return Averages(self.draft, s, law, "").mean(e)
        if e.is_Add:
            parts = [separate(part, [s]) for part in e.args]
            return add(*[mul(c, inner if inner is ONE else self._of_array(inner, s)) for c, inner in parts])
        raise Stuck(say("the average of {} over {}", e, s))

    def _in_sums(self, piece: Piece, name: Expr, facts: Facts) -> list[Piece]:
        """What is quadratic in many members is its value at their means, plus a share of the variance of each."""
        general, plates = self.general(name), self.draft.setting.space.plates_of(name)
        plates = Plates(p._replace(i=primed(p.i, {*piece.plates.indices, *piece.symbols})) for p in plates)
        s, found = plates.member(name), []
        if (
            shape(s)
            or plates.is_ragged
            or name in free(masked(piece.mask))
            or self.is_label(name)
            and name not in self.net.binary
        ):
            raise Stuck(say("the average of {} over {}", piece.body, name))
        for own in about(piece, s, facts.given(plates.constraints, plates.indices)):
            powers = degrees(own.body, s)
            if powers is None or max(powers, default=0) > 2 or name in free(powers.get(2, ZERO)):
                raise Stuck(say("the average of {} over {}", piece.body, name))
            found += (
                [Piece(Plates((*plates, *own.plates)), own.mask, mul(powers[2], self.variance(s)))]
                if 2 in powers
                else []
            )
        return [piece.of(subs(piece.body, {name: self.mean(general).base})), *found]

    def at_point(self, e: Expr, t: Expr) -> Expr:
        """An average, where the member `t` has its own value for certain."""
        changes = []
        for m in self.of(unindexed(t)):
            value = certain(m, t)
            if len(m.plates) > len(indices_of(t)):  # the whole row
                i, lo, hi = m.plates[-1]
                k = sp.Dummy("k")
                value = node(
                    Listed, subs(value, {i: add(k, lo, MINUS_ONE)}), node(sp.Tuple, k, ONE, m.plates[-1].count)
                )
            place = node(sp.Indexed, m.symbol.base, *t.indices) if t.is_Indexed else unindexed(m.symbol)
            changes.append(node(sp.Tuple, place, value))
        return node(With, e, *changes)


def certain(m: Moment, t: Expr) -> Expr:
    """A moment's value, where the member has the value `t` for certain."""
    if m.is_variance:
        return with_shape(ZERO, rows(t), rows(t))
    return subs(m.statistic, {m.member: t})
