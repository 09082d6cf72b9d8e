"""Where the members of each name are in the code. Indices and labels count from 0 there, and a ragged array is flat.

No text of the user's gets into the code: names are rebuilt from ASCII letters and digits, and numbers from integers.
"""

from __future__ import annotations

import builtins
import itertools
import keyword
import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

import sympy as sp

from symbayes.algebra.build import add, neg, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.matrices import Shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.trees import free, terms
from symbayes.algorithms import helpers
from symbayes.algorithms.arrays import ATOM, SUM, Axis, Code, all_axes, entrywise
from symbayes.syntax.letters import spelled

RESERVED = {
    *"rng value log_density new start old log_total chances height log_likelihood log_posterior elbo count rounds".split(),
    *keyword.kwlist,
    *dir(builtins),
    *vars(helpers),
}


class Stored(NamedTuple):
    """An array of the code, with an axis for each plate and then those of a member."""

    name: str
    plates: Plates = Plates()
    size: Shape | None = None
    is_label: bool = False  # it holds each value less 1


class Place(NamedTuple):
    """The value of an index less `lo`. It `runs` if it counts up along its one axis."""

    code: Code
    lo: Expr
    hi: Expr
    runs: bool = False
    token: Code | None = None  # the place in a flat array that it was read from


Scope = Mapping[Expr, Place]


class Spot(NamedTuple):
    """One subscript. A slice keeps its axis to itself, and the others broadcast together."""

    code: Code
    is_slice: bool = False


class Flat(NamedTuple):
    """The arrays that tell each entry of a flat array its group and its place in that, and where each group starts."""

    group: str
    place: str
    starts: str


def flat_at(plates: Sequence[Plate]) -> int | None:
    """Where a range is followed by one whose end is read from it, as in d in 1..D, i in 1..n[d]."""
    pairs = enumerate(itertools.pairwise(plates))
    return next((k for k, (a, b) in pairs if b.hi.is_Indexed and b.hi.indices == (a.i,) and a.lo is b.lo is ONE), None)


class Indexer:
    """A subclass writes expressions, and says where each name is stored."""

    def __init__(self, short: Collection[Expr]) -> None:
        self.short, self.counter = short, itertools.count()  # the sizes of labels and vectors
        self.identifiers: dict[Hashable, str] = {}
        self.flats: dict[Expr, Flat] = {}

    def code(self, e: Expr, scope: Scope) -> Code:
        raise NotImplementedError

    def stored(self, e: Expr, scope: Scope) -> tuple[Stored, Sequence[Expr]]:
        """Of a symbol, a member or a name; and the indices to read it at."""
        raise NotImplementedError

    def identifier(self, key: Hashable, wish: str) -> str:
        if key not in self.identifiers:
            stem = re.sub(r"\W+", "", spelled(wish).replace("'", "2"), flags=re.ASCII).lstrip("_0123456789") or "x"
            choices = (stem + (f"_{k}" if k > 1 else "_" * k) for k in itertools.count())
            self.identifiers[key] = next(s for s in choices if s not in RESERVED and s not in self.identifiers.values())
        return self.identifiers[key]

    def axis(self, count: Expr, scope: Scope, entries: bool = False) -> Axis:
        size = self.code(count, scope)
        rank = 2 if entries else int(count not in self.short)
        return Axis(f"np.max({size.text}, initial=1)" if size.axes else size.text, (rank, next(self.counter)))

    def flat(self, sizes: Expr) -> Flat:
        if sizes not in self.flats:
            self.flats[sizes] = Flat(*[self.identifier((sizes, part), part) for part in Flat._fields])
        return self.flats[sizes]

    def tokens(self, sizes: Expr, groups: Expr, at: str | None = None) -> tuple[Place, Place]:
        """The group and the place of each entry of a flat array, or of the one `at` a position."""
        flat = self.flat(sizes)
        axes = () if at else (Axis(f"len({flat.group})", (1, next(self.counter))),)
        group, place = (Code(f"{name}[{at}]" if at else name, axes) for name in flat[:2])
        token = Code(at or ":", axes)
        return Place(group, ONE, groups, token=token), Place(place, ONE, sp.oo, token=token)

    def over(self, plates: Sequence[Plate], scope: Scope) -> tuple[dict[Expr, Place], list[Axis]]:
        """The scope with these indices running, and their axes. A ragged range that is not flat runs as far as any."""
        scope, axes, left = dict(scope), [], list(plates)
        while left:
            if flat_at(left[:2]) is not None:
                outer, inner = left.pop(0), left.pop(0)
                scope[outer.i], scope[inner.i] = self.tokens(inner.hi.base, outer.hi)
                axes += scope[inner.i].code.axes
            else:
                plate = left.pop(0)
                axes.append(axis := self.axis(plate.count, scope))
                scope[plate.i] = Place(Code(f"np.arange({axis.size})", (axis,)), plate.lo, plate.hi, True)
        return scope, axes

    def member(self, stored: Stored, indices: Sequence[Expr], scope: Scope) -> Code:
        """Further indices are those of a vector's or a matrix's entries."""
        plates = [*stored.plates, *[Plate(ZERO, ONE, n) for n in stored.size or () if n is not ONE]]
        pairs, pair = list(zip(indices, plates)), flat_at(stored.plates)
        groups = [pairs[k : k + 1 + (k == pair)] for k in range(len(pairs)) if k - 1 != pair]
        spots = [
            self._in_flat(own, scope) if len(own) > 1 else self._spot(*own[0], f"{stored.name}.shape[{k}]", scope)
            for k, own in enumerate(groups)
        ]
        entries = [self.axis(p.hi, {}, True) for p in plates[len(indices) :]]
        found = _subscripted(stored.name, [*spots, *[Spot(Code(":", (axis,)), True) for axis in entries]])
        row, column = (entries.pop(0) if entries and n is not ONE else None for n in stored.size or (ONE, ONE))
        return found._replace(row=row, column=column)

    def _spot(self, index: Expr, plate: Plate, length: str, scope: Scope) -> Spot:
        """An index that may be out of range is under a mask, so any place will do for it."""
        i = next((s for s in terms(index) if s in scope), None)
        if i is None or not (shift := sub(index, i)).is_Integer:
            found, may_lack = self.code(sub(index, plate.lo), scope), index.is_Integer and index > plate.lo
            return Spot(Code(f"min({found.text}, {length} - 1)") if may_lack and not plate.hi.is_Integer else found)
        before, after = add(scope[i].lo, shift, neg(plate.lo)), sub(plate.hi, add(scope[i].hi, shift))
        inside = before >= 0 and after.is_Integer and after >= 0 and not free(plate.hi) & scope.keys()
        if inside and scope[i].runs:
            return Spot(Code(f"{before or ''}:{-after or ''}", scope[i].code.axes), True)
        found = self.code(sub(index, plate.lo), scope)
        return Spot(found if inside else found._replace(text=f"np.clip({found.text}, 0, {length} - 1)", binding=ATOM))

    def _in_flat(self, pairs: Sequence[tuple[Expr, Plate]], scope: Scope) -> Spot:
        (a, _), (b, inner) = pairs
        if a in scope and b in scope and (token := scope[a].token) and token is scope[b].token:
            return Spot(token, bool(token.axes))
        flat, parts = self.flat(inner.hi.base), [self.code(sub(i, ONE), scope) for i in (a, b)]
        return Spot(
            entrywise(lambda a, b: f"np.clip({flat.starts}[{a.text}] + {b.text}, 0, len({flat.group}) - 1)", parts)
        )


def _subscripted(name: str, spots: list[Spot]) -> Code:
    """By NumPy's rules: the subscripts that are no slices give their axes where they stand if they are adjacent."""
    counts = Counter(axis for spot in spots for axis in spot.code.axes)
    for k, (code, is_slice) in enumerate(spots):
        if is_slice and counts[code.axes[0]] > 1:
            first = code.text.partition(":")[0]
            spots[k] = Spot(
                Code(f"np.arange({code.axes[0].size})" + f" + {first}" * bool(first), code.axes, SUM if first else ATOM)
            )
    picked = [k for k, spot in enumerate(spots) if not spot.is_slice]
    shared = all_axes(spots[k].code for k in picked) if picked else []
    sliced = [spot.code.axes[0] for spot in spots if spot.is_slice]
    at = picked[0] if picked and picked[-1] - picked[0] < len(picked) else 0
    texts = [code.text if is_slice else code.along(shared).text for code, is_slice in spots]
    while texts and texts[-1] == ":":
        texts.pop()
    return Code(name + f"[{', '.join(texts)}]" * bool(texts), (*sliced[:at], *shared, *sliced[at:]))
