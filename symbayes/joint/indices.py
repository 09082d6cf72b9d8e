"""Models whose members are read by labels, lags or sums, or whose ranges are ragged: the range of each indexed name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, neg, sub
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.nodes import BINDERS, Expr, Holds, Indicator
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.substitute import put, subs
from symbayes.algebra.trees import depends, free, terms, unused, walk
from symbayes.joint.source import Declared, stem


class Use(NamedTuple):
    """A member that a statement reads, and the ranges of the indices that are bound there."""

    member: Expr
    plates: Plates


def uses(d: Declared) -> list[Use]:
    def search(e: Expr, plates: Plates) -> Iterator[Use]:
        if e.is_Indexed:
            yield Use(e, plates)
        inner = Plates((*plates, Plate(*e.args[1]))) if isinstance(e, BINDERS) else plates
        for part in e.indices if e.is_Indexed else e.args:
            yield from search(part, inner)

    plates = d.distribution.plates
    values = [
        subs(e, {d.symbol: sp.Dummy()}) if name == "expression" else e
        for part in d.distribution.with_parts()
        for name, e in part.parameters
    ]
    return list(dict.fromkeys(use for e in (*values, *[p.hi for p in plates]) for use in search(e, plates)))


def _is_change_point(e: Expr, plates: Plates, names: list[Expr]) -> bool:
    """A condition that compares an index itself with a variable."""
    own = (
        [i for side in e.args for term in terms(side) for i in (term, neg(term))]
        if type(e) in (Holds, Indicator)
        else []
    )
    return any(i in plates.indices for i in own) and depends(e, names)


def has_change_point(declared: list[Declared]) -> bool:
    names = [stem(d.symbol) for d in declared]
    parts = ((e, d.distribution.plates) for d in declared for value in d.distribution.values for e in walk(value))
    return any(_is_change_point(e, plates, names) for e, plates in parts)


def is_regular(declared: list[Declared]) -> bool:
    """Whether each statement reads each indexed name at one place, by its own indices."""
    names = [stem(d.symbol) for d in declared]
    for d in declared:
        own = d.distribution.plates
        found = [use for use in uses(d) if use.plates == own or use.member.base in names]
        members = {use.member for use in found} | ({d.symbol} if d.symbol.is_Indexed else set())
        plain = all(len(set(s.indices).intersection(own.indices)) == len(s.indices) for s in members)
        if (
            own.is_ragged
            or not plain
            or len({s.base for s in members}) < len(members)
            or any(use.plates != own for use in found)
        ):
            return False
    return len(set(names)) == len(names)


def is_lagged(member: Expr, d: Declared) -> bool:
    """Whether it comes earlier in a chain than the member that the statement is about."""
    gaps = [sub(i, j) for i, j in zip(member.indices, d.symbol.indices)] if d.symbol.is_Indexed else []
    return any(gap.is_Integer and gap < 0 for gap in gaps) and not any(gap.is_Integer and gap > 0 for gap in gaps)


def with_ranges(declared: list[Declared]) -> tuple[list[Declared], dict[Expr, Plates]]:
    """The statements, with no letter for two different ranges, and the ranges of each indexed name."""
    declared, letters = _with_own_letters(declared), Letters(declared)
    ranges = {}
    for base in dict.fromkeys(d.symbol.base for d in declared if d.symbol.is_Indexed):
        ranges[base] = letters.plates(_covered([d for d in declared if stem(d.symbol) == base]))
    spans = {stem(d.symbol): d.distribution.support() for d in declared if d.distribution.discrete}
    every = [(d, use) for d in declared for use in uses(d)]
    for _, (member, _) in every:
        for index, plate in zip(member.indices, ranges.get(member.base, ())):
            spans.setdefault(stem(index), plate[1:])
    found: dict[Expr, list[Plate]] = {}
    for d, use in ((d, use) for d, use in every if use.member.base not in ranges):
        reach = [_reach(d, index, use.plates, spans, letters) for index in use.member.indices]
        found[use.member.base] = list(map(partial(_hull, d, use.member), found.get(use.member.base, reach), reach))
    return declared, ranges | {base: letters.plates(plates) for base, plates in found.items()}


class Letters:
    """Gives each range a letter: the one that it has, unless that is another's."""

    def __init__(self, declared: list[Declared]) -> None:
        self.taken = {
            s.name
            for d in declared
            for e in (d.symbol, *d.distribution.values, *[p.hi for p in d.distribution.plates])
            for s in free(e)
            if not s.is_Indexed
        }
        self.ranges: dict[Expr, tuple[Expr, Expr]] = {}

    def fresh(self, wishes: str) -> Expr:
        self.taken.add((letter := unused(wishes, self.taken)).name)
        return letter

    def plates(self, wanted: Iterable[Plate]) -> Plates:
        found: dict[Expr, Plate] = {}
        for k, (i, lo, hi) in enumerate(wanted):
            ends, used = (lo, subs(hi, {old: p.i for old, p in found.items()})), [p.i for p in found.values()]
            choices = [i] * (i.is_Symbol and self.ranges.get(i, ends) == ends) + [
                j for j, own in self.ranges.items() if own == ends
            ]
            letter = next((j for j in choices if j not in used), None) or self.fresh("k j l m")
            self.taken.add(letter.name)
            self.ranges[letter], found[i if i.is_Symbol and i not in found else sp.Integer(k)] = (
                ends,
                Plate(letter, *ends),
            )
        return Plates(found.values())


def _with_own_letters(declared: list[Declared]) -> list[Declared]:
    letters, ends, found = Letters(declared), dict[Expr, Expr](), []
    for d in declared:
        for k in range(len(d.distribution.plates)):
            i, _, hi = d.distribution.plates[k]
            if not sub(ends.setdefault(i, hi), hi).is_Integer:
                same = [j for j, end in ends.items() if end == hi and j not in d.distribution.plates.indices]
                ends[new := same[0] if same else letters.fresh("j k l m")] = hi
                d = replace(
                    d, symbol=put(d.symbol, {i: new}), distribution=d.distribution.map(partial(put, values={i: new}))
                )
        found.append(d)
    return found


def _covered(statements: list[Declared]) -> list[Plate]:
    """The ranges that the statements about one name fill between them. They differ in one index, as in a chain."""
    last, boxes = statements[-1], []
    for d in statements:
        by_index = {p.i: p for p in d.distribution.plates}
        if not d.symbol.is_Indexed or len(d.symbol.indices) != len(last.symbol.indices):
            raise d.error(f"`{stem(d.symbol)}` is given a distribution twice; keep one of the statements")
        boxes.append([by_index.get(i) or Plate(i, i, i) for i in d.symbol.indices])
    whole, *others = sorted(boxes, key=lambda box: [p.lo for p in box])
    for box in others:
        moved = {p.i: q.i for p, q in zip(whole, box) if p.i.is_Symbol and q.i.is_Symbol}
        differ = [k for k, (p, q) in enumerate(zip(whole, box)) if (p.lo, subs(p.hi, moved)) != q[1:]]
        if len(differ) != 1 or add(whole[differ[0]].hi, ONE) != box[differ[0]].lo:
            raise last.error(
                f"the statements about `{last.symbol.base}` must cover each member once, as `x[1] ~ ...` and "
                "`x[t] ~ ... for t in 2..T` do"
            )
        whole = [q._replace(lo=p.lo) for p, q in zip(whole, box)]
    lags = [
        [sub(i, j) for i, j in zip(use.member.indices, last.symbol.indices)]
        for use in uses(last)
        if use.member.base == last.symbol.base
    ]
    first = [
        min([p.lo, *[own.lo + lag[k] for lag in lags if lag[k].is_Integer]])
        for k, (p, own) in enumerate(zip(whole, boxes[-1]))
    ]
    return [p._replace(lo=lo) for p, lo in zip(whole, first)]


def _reach(d: Declared, index: Expr, plates: Plates, spans: dict[Expr, tuple[Expr, Expr]], letters: Letters) -> Plate:
    """The range of a constant's members, from one index that it is read by."""
    shift = terms(index)[0] if terms(index)[0].is_Integer else ZERO
    if (own := sub(index, shift)) is ZERO:
        return Plate(index, ONE, index)
    if plate := next((p for p in plates if p.i == own), None):
        return Plate(own, min(ONE, plate.lo + shift), add(plate.hi, max(shift, ZERO)))
    if not (own.is_Symbol or own.is_Indexed):
        raise d.error(f"`{index}` cannot be an index here; use an index or a label, plus or minus a whole number")
    if stem(own) not in spans:
        spans[stem(own)] = ONE, letters.fresh("J K L M")
    lo, hi = spans[stem(own)]
    if not lo.is_Integer or hi in INFINITE:
        raise d.error(f"`{own}` cannot be an index, for it has no last value")
    return Plate(ZERO, min(ONE, lo + shift), add(hi, shift))


def _hull(d: Declared, member: Expr, a: Plate, b: Plate) -> Plate:
    if a.hi.is_Integer != b.hi.is_Integer:
        return (b if a.hi.is_Integer else a)._replace(lo=min(a.lo, b.lo))
    for inner, outer in ((a, b), (b, a)):
        if outer.i in free(inner.hi):  # j runs up to i, and i over the whole range
            return outer
    if not (gap := sub(b.hi, a.hi)).is_Integer:
        raise d.error(f"`{member.base}` is used over two different ranges; use two names")
    return Plate(a.i if a.i.is_Symbol else b.i, min(a.lo, b.lo), b.hi if gap > 0 else a.hi)
