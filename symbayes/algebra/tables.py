"""The book's names for sums over indices: nₖ, x̄ₖ, and the same with one member left out."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import sympy as sp

from symbayes.algebra.build import div, mul, neg, sub
from symbayes.algebra.constants import ONE, TWO
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Quad, Sole, columns, rows, shape
from symbayes.algebra.nodes import Average, Expr, Holds, Kind, Table
from symbayes.algebra.pieces import Piece, label_in, piece_of, resolved, within
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.relations import NONZERO, NULL, Relation, holds, relations_of
from symbayes.algebra.sample import Sample
from symbayes.algebra.substitute import primed, rebuild, subs, table_at, unfold
from symbayes.algebra.trees import (
    base_exponent,
    bind,
    factors,
    free,
    free_in,
    node,
    order,
    size,
    terms,
    unindexed,
    unused,
)


@dataclass
class Tables:
    """One for each algorithm, so that a sum has one name throughout, and no two things share one."""

    plates: Plates  # of the model, whose letters a table takes for its own indices
    labels: Mapping[Expr, tuple[Expr, Expr]]  # the range of each name whose values are indices
    taken: set[tuple[str, bool]]  # each letter, and whether it has indices
    unknowns: set[Expr]
    weights: set[Expr] = field(default_factory=set)  # the names of probabilities that take the place of masks
    derived: set[Expr] = field(default_factory=set)  # the unknowns that are no variables of the model
    chances: set[Expr] = field(default_factory=set)  # those of them that add up to 1 over their last index
    known: dict[object, Table] = field(default_factory=dict)

    def named(self, e: Expr, plates: Plates, facts: Facts, means: bool = True) -> Expr:
        """With a name for each sum. `plates` are the ranges of its free indices."""
        return self._named(resolved(e, facts, self.weights), plates, facts, means)

    def grand_total(self, each: Expr, plate: Plate, facts: Facts) -> Expr:
        """A sum over a vector's entries, in which the chances of a label's values add up to 1."""

        def without_chances(e: Expr) -> Expr:
            piece = piece_of(e)
            for r in (f for f in factors(piece.body) if f.is_Indexed and f.base in self.chances):
                rest = Piece(Plates(p for p in piece.plates if p.i != r.indices[-1]), piece.mask, div(piece.body, r))
                if len(rest.plates) < len(piece.plates) and r.indices[-1] not in rest.symbols:
                    return resolved(rest.total(), facts)
            return e if type(e) is sp.Sum else rebuild(e, without_chances)

        named = resolved(bind(sp.Sum, each, *plate), facts)
        return min(without_chances(resolved(unfold(named), facts)), named, key=size)

    def _named(self, e: Expr, plates: Plates, facts: Facts, means: bool) -> Expr:
        if type(e) is not sp.Sum:
            return rebuild(e, lambda part: self._named(part, plates, facts, means))
        piece = piece_of(e)
        if piece.body.has(sp.gamma) and piece.body.has(sp.Sum):  # a constant of a distribution, and no statistic
            return piece.of(
                self._named(piece.body, Plates((*plates, *piece.plates)), within(piece, facts), means)
            ).total()
        if plain := self._of_sample(piece, facts):
            return plain
        piece = piece.of(self._named(piece.body, Plates((*plates, *piece.plates)), within(piece, facts), False))
        weight = mul(
            *[f for f in factors(piece.body) if self.weights & free(f) and not free(f) - self.weights - _places(f)]
        )
        x = div(piece.body, weight)
        if x is ONE:
            return self._table(piece, plates, "n c m" if weight is ONE else "N M")
        own = x.is_Indexed and x.base in self.unknowns
        plain = own and means and not (piece.mask or x.base in self.derived) and x.indices == piece.plates.indices
        if not x.is_Indexed or shape(x) or own and not (plain and weight is ONE):
            square = base_exponent(x)[1] == TWO or type(x) is Quad or shape(x) and rows(x) == columns(x)
            return self._table(piece, plates, "S R Q" if square else "T U H")
        if facts.is_integer(x) or not (means and (piece.mask or weight is not ONE or own)) or _omitted(piece):
            return self._table(piece, plates, "s t u")
        count = self._named(resolved(piece.of(weight).total(), facts, self.weights), plates, facts, False)
        mean = self.define(node(Average, piece.total(), count), plates, f"{x.base}_bar", Kind.STATISTIC)
        return mul(count, mean)

    def _of_sample(self, piece: Piece, facts: Facts) -> Expr | None:
        """A plain sum over the data has its usual statistics, in which unknowns such as a mean stand apart."""
        members = [s for s in free(piece.body) if s.is_Indexed]
        if piece.mask or len(piece.plates) > 1 or not piece.plates[0].hi.is_Atom or piece.body.has(sp.Sum, Sole, Holds):
            return None
        if not members or any(
            s.base in self.unknowns or s.indices != piece.plates.indices or shape(s) for s in members
        ):
            return None
        unknowns = frozenset(s for s in free(piece.body) if s in self.unknowns)
        found = Sample(piece.plates, unknowns, facts).total(piece.body)
        return None if found.has(sp.Sum) or len(terms(found)) > 2 else found

    def _table(self, piece: Piece, plates: Plates, letters: str) -> Expr:
        """A label that the mask compares with another is an index of the table, which is read at that other."""
        mask, at = [], {}
        for r in piece.mask:
            label, value = label_in(r, piece.plates) or (ONE, ONE)
            if unindexed(label) in self.labels and _places(value):
                plate = self.plate(*self.labels[label.base], {*plates.indices, *piece.plates.indices})
                plates, at[plate.i], r = Plates((*plates, plate)), value, Relation(sub(label, plate.i), NULL)
            mask.append(r)
        piece = piece._replace(mask=tuple(mask))
        return subs(self.define(piece.total(), plates, letters, Kind.STATISTIC, _omitted(piece)), at)

    def plate(self, lo: Expr, hi: Expr, taken: Collection[Expr]) -> Plate:
        """A range, with the letter that the model has for it if that is free."""
        own = [p.i for p in self.plates if (p.lo, p.hi) == (lo, hi)]
        wish = hi.name.lower() if hi.is_Symbol and re.fullmatch("[A-Z]", hi.name) else "k"
        used = {name for name, _ in self.taken} | {i.name for i in (*self.plates.indices, *taken)}
        return Plate(primed(own[0], taken) if own else unused(f"{wish} l c h", used), lo, hi)

    def define(self, value: Expr, plates: Plates, letters: str, kind: Kind, omitted: Collection[Expr] = ()) -> Table:
        """The name of a formula: the first of the letters that is free, with the indices that the formula has."""
        plates = plates.used_by(value)
        rest = piece_of(value)
        rest = rest._replace(mask=tuple(r for r in rest.mask if r.sign != NONZERO)).total()
        last = Plates(p for p in plates if p.i in omitted).without(plates.used_by(rest))
        for own in itertools.permutations(plates.without(last)):
            if (key := _key(value, kind, Plates((*own, *last)))) in self.known:
                return table_at(self.known[key], Plates((*own, *last)).indices)
        plates = Plates((*plates.without(last), *last))
        table = Table.made(self._label(letters, plates, len(last), kind), value, kind, tuple(plates), len(last))
        return self.known.setdefault(_key(value, kind, plates), table)

    def _label(self, letters: str, plates: Plates, omitted: int, kind: Kind) -> str:
        """A count, a mean or an updated parameter may share a letter with a constant, or with a table of other indices."""
        if kind is not Kind.PARAMETER and not re.match(r"n |N |\w+_bar", letters):
            return unused(letters, {t.label for t in self.known.values()} | {name for name, _ in self.taken}).name
        used = {
            t.label
            for t in self.known.values()
            if ([p.hi for p in t.plates], t.omitted) == ([p.hi for p in plates], omitted)
        }
        used |= {s.name for s in self.unknowns}
        return unused(letters, used | {name for name, indexed in self.taken if indexed == bool(plates)}).name


def _key(value: Expr, kind: Kind, plates: Plates) -> object:
    places = {p.i: sp.Symbol(f"#{k}") for k, p in enumerate(plates)}
    return kind, _anonymous(subs(value, places)), tuple(subs(sp.Tuple(*p), places) for p in plates)


def _places(e: Expr) -> frozenset[Expr]:
    """The members in it, and what their indices hold."""
    return frozenset(x for s in free(e) if s.is_Indexed for x in (s, *free_in(s.indices)))


def _omitted(piece: Piece) -> frozenset[Expr]:
    """The indices of the member that a sum leaves out."""
    return free_in(r.expr for r in piece.mask if r.sign == NONZERO and not _places(r.expr)).difference(
        piece.plates.indices
    )


def _anonymous(e: Expr, depth: int = 0) -> Expr:
    """The same whatever its bound indices are called."""
    if type(e) is Holds:
        sides = [(min(g, neg(g), key=order) if sign in (NULL, NONZERO) else g, sign) for g, sign in relations_of(e)]
        return holds(sorted(itertools.starmap(Relation, sides), key=lambda r: order(r.expr)))
    if type(e) is not sp.Sum:
        return rebuild(e, lambda part: _anonymous(part, depth))
    body, (i, lo, hi) = e.args
    return bind(sp.Sum, _anonymous(subs(body, {i: (own := sp.Symbol(f"@{depth}"))}), depth + 1), own, lo, hi)
