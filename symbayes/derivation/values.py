"""Reading the user's numbers, and refusing those that the model does not allow."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Domain, domain, shape, shape_in_words
from symbayes.algebra.nodes import BINDERS, Expr, Labelled, Name, Squared, Table
from symbayes.algebra.plates import Plates
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONZERO, NULL, Relation
from symbayes.algebra.trees import depends, free
from symbayes.errors import ModelError
from symbayes.numeric.floats import Floats, needs_logs
from symbayes.numeric.logs import Numbers
from symbayes.numeric.scope import Point, Tensor, has_sign
from symbayes.numeric.space import Space
from symbayes.syntax.expressions import suggestion
from symbayes.syntax.letters import key_of


def needs(e: Expr, point: Point) -> frozenset[Expr]:
    """The symbols that `e` needs besides those of the point, which may give statistics in place of the data."""
    if e in point:
        return frozenset()
    if not any(isinstance(s, Name) for s in point) or isinstance(e, BINDERS) or e.is_Indexed or e.is_Symbol:
        return frozenset(s for s in free(e) if not s.is_Indexed and s not in point)
    return needs(e.value, point) if isinstance(e, Labelled) else frozenset().union(*[needs(a, point) for a in e.args])


def _require_domain(name: str, kind: Domain, a: Numbers) -> None:
    """The last two axes are a member's rows and columns."""
    if kind is Domain.DEFINITE and not (
        a.shape[-1] == a.shape[-2]
        and np.allclose(a, a.swapaxes(-1, -2), rtol=1e-9, atol=0)
        and np.linalg.eigvalsh(a).min() > 0
    ):
        raise ModelError(f"`{name}` must be symmetric and positive definite")
    if (kind is Domain.POSITIVE and a.min() <= 0) or (kind in (Domain.SIMPLEX, Domain.COUNTS) and a.min() < 0):
        raise ModelError(f"the entries of `{name}` must be positive")
    if kind is Domain.SIMPLEX and np.abs(a.sum(axis=(-1, -2)) - 1).max() > 1e-9:
        raise ModelError(f"the entries of `{name}` must add up to 1")


def rectangle(name: str, rows: Any, depth: int) -> tuple[Numbers, list[Numbers]]:
    """Lists of lists as one array, filled up with copies of a member; and the length of each list, or -1 for none."""
    levels: list[dict[tuple[int, ...], Any]] = [{(): rows}]
    lengths = []
    for _ in range(depth):
        if not all(np.iterable(row) and not isinstance(row, str) for row in levels[-1].values()):
            raise ModelError(f"`{name}` is ragged: give it as a list of lists, the outer index first")
        levels.append({(*place, k): x for place, row in levels[-1].items() for k, x in enumerate(row)})
    size = [max([len(row) for row in level.values()] + [1]) for level in levels[:-1]]
    for k, level in enumerate(levels[:-1]):
        lengths.append(np.full(size[:k], -1.0))
        for place, row in level.items():
            lengths[k][place] = len(row)
    first = next(iter(levels[-1].values()), 1)
    values = np.full([*size, *np.shape(first)], first, dtype=object)
    try:
        for place, x in levels[-1].items():
            values[place] = x
    except ValueError:
        raise ModelError(f"the members of `{name}` must all have one shape") from None
    return values, lengths


def with_group_counts(point: Point, labels: Mapping[Expr, tuple[Expr, Expr]]) -> Point:
    """A number of groups that is not given is the largest label, if all the labels are known."""
    found = {}
    for size in {hi for _, hi in labels.values() if hi.is_Symbol} - point.keys():
        own = [s for s, (_, hi) in labels.items() if hi == size]
        if all(isinstance(point.get(s), Tensor) for s in own):
            found[size] = max(float(point[s].values.max()) for s in own)
    return point | found


class Reader:
    """Binds names to values. `moving` are a density's variables, which may lie outside its support."""

    def __init__(
        self, space: Space, statistics: Iterable[Expr], moving: Iterable[Expr], aliases: Mapping[str, Expr] = {}
    ) -> None:
        self.space, self.moving = space, frozenset(moving)
        symbols = [s for s in space.letters if not s.is_Dummy]
        self.known = {key_of(s): s for s in (*statistics, *symbols) if not isinstance(s, Table)} | dict(aliases)
        self.squares = {key_of(s.root): s for s in symbols if isinstance(s, Squared)}  # σ may be given for σ²
        self.exactly = {s.name: s for s in symbols} | dict(aliases)  # `xbar` and `x_bar` may be two symbols

    def symbol(self, name: Any) -> Expr | None:
        key = key_of(name)
        return self.exactly.get(str(name)) or self.known.get(key) or self.squares.get(key)

    def point(self, values: Mapping[Any, Any], wanted: Iterable[Expr]) -> Point:
        given: dict[Expr, tuple[Any, bool]] = {}
        for name, value in values.items():
            if (s := self.symbol(name)) is None:
                hint = suggestion(key_of(name), self.known) or f"; it takes {', '.join(map(key_of, wanted))}"
                raise ModelError(f"this result has no symbol `{name}`{hint}")
            if s in given:
                raise ModelError(f"`{name}` is given twice")
            given[s] = value, key_of(name) not in self.known
        unmasked = self._unmasked({s: value for s, (value, _) in given.items()})
        ragged = {
            s: rectangle(key_of(s), x, len(self.space.plates_of(s)))
            for s, x in unmasked.items()
            if self.space.plates_of(s).is_ragged
        }
        point = {
            s: self._value(s, ragged[s][0] if s in ragged else unmasked[s], squared)
            for s, (_, squared) in given.items()
        }
        for s, value in list(point.items()) * 2:  # a length may need another that comes later
            if isinstance(value, Tensor):
                for count, length in zip(self.space.dimensions(s), value.values.shape):
                    if not depends(count, self.space.plates.indices):
                        self._count(point, s, count, length)
        for s, (_, lengths) in ragged.items():
            self._lengths(point, s, lengths)
        try:
            np.broadcast_shapes(*[v.shape for v in point.values() if isinstance(v, np.ndarray)])
        except ValueError:
            sizes = ", ".join(f"`{key_of(s)}` has {v.shape}" for s, v in point.items() if isinstance(v, np.ndarray))
            raise ModelError(f"shapes do not fit: {sizes}") from None
        return point

    def _unmasked(self, values: dict[Expr, Any]) -> dict[Expr, Any]:
        """An observation that is masked in one sample is left out of all the samples over the same range."""
        for s in [s for s, value in values.items() if np.ma.is_masked(value)]:
            if len(self.space.plates_of(s)) != 1:
                raise ModelError(f"`{key_of(s)}` has masked values; only a sample may have them")
            hidden = np.ma.getmaskarray(values[s]).reshape(len(values[s]), -1).any(axis=1)
            for other, value in values.items():
                if self.space.ranges.get(other) == self.space.ranges[s] and np.shape(value)[:1] == hidden.shape:
                    values[other] = np.ma.asarray(value)[~hidden]
        return values

    def _value(self, s: Expr, value: Any, squared: bool) -> Any:
        try:
            array = np.asarray(value)
            whole = array.dtype.kind in "iub"
            array = array.astype(float, casting="unsafe" if array.dtype.kind in "OSU" else "same_kind", copy=False)
        except (TypeError, ValueError, OverflowError):
            raise ModelError(f"`{key_of(s)}` must be a real number or a sequence of them, not {value!r:.60}") from None
        if not whole and s not in self.moving and not np.isfinite(array.sum()) or array.ndim == 0 and np.isnan(array):
            raise ModelError(f"`{key_of(s)}` holds a missing or infinite value")
        if squared and np.any(array < 0):
            raise ModelError(f"`{key_of(s.root)}` must be positive")
        if self.space.dimensions(s):
            return self._tensor(s, np.atleast_1d(array), whole)
        array = array**2 if squared else array
        return array if array.ndim else float(array)

    def _tensor(self, s: Expr, array: Numbers, whole: bool) -> Tensor:
        plates, member, axes = self.space.plates_of(s), self.space.member(s), len(self.space.dimensions(s))
        array = array[..., None] if shape(member) and array.ndim == axes - 1 else array  # a vector is one column
        if array.ndim != axes or not array.size:
            form = "a flat sequence of at least one number" if axes == 1 else "a row for each observation"
            form = (
                form if len(plates) == 1 else f"an array with an axis for each of {', '.join(map(str, plates.indices))}"
            )
            raise ModelError(f"`{key_of(s)}` is " + (f"a sample: give {form}" if plates else shape_in_words(s)))
        if shape(member):
            _require_domain(key_of(s), domain(member), array)
        return Tensor(array, plates.firsts, whole)

    def _lengths(self, point: Point, s: Expr, lengths: list[Numbers]) -> None:
        """Of the rows of a ragged name, which give the sizes that have no value."""
        plates = self.space.plates_of(s)
        for k, (plate, found) in enumerate(zip(plates, lengths)):
            if plate.count.is_Indexed and plate.count.indices == plates.indices[:k] and plate.count.base not in point:
                point[plate.count.base] = Tensor(np.maximum(found, 0.0), plates.firsts[:k])
            if k and not needs(plate.count, point).difference(plates.indices):
                places = np.indices(found.shape) + np.reshape(plates.firsts[:k], (-1, *[1] * k))
                expected = Floats(point | dict(zip(plates.indices, places * 1.0))).value(plate.count)
                for place in np.argwhere((found != np.maximum(expected, 0)) & (found >= 0))[:1]:
                    row = f"{key_of(s)}[{', '.join(str(j + first) for j, first in zip(place, plates.firsts))}]"
                    wanted = np.broadcast_to(expected, found.shape)[tuple(place)]
                    raise ModelError(
                        f"shapes do not fit: `{row}` has {found[tuple(place)]:g} values, but {plate.count} = {wanted:g}"
                    )

    def _count(self, point: Point, s: Expr, count: Expr, length: int) -> None:
        sizes = [n for n in free(count) if n not in point]
        if len(sizes) == 1 and (line := linear(count, sizes[0])):
            point[sizes[0]] = float((length - Floats(point).value(line[1])) / Floats(point).value(line[0]))
        elif not sizes and np.any((expected := Floats(point).value(count)) != length):
            raise ModelError(
                f"shapes do not fit: `{key_of(s)}` has {' × '.join(map(str, point[s].given.shape))} values, but {count} = {np.max(expected):g}"
            )

    def met(self, point: Point, floats: Floats, relation: Relation, closed: bool, of_one: bool = False) -> Any:
        """Where the relation holds, or with `closed` its weak form; true if it needs symbols that have no value.

        It is about all the members, unless it is `of_one`, whose indices the point has.
        """
        e = relation.expr
        if needs(e, point).difference(self.space.plates.indices):
            return True
        scope = floats.over(indices := Plates() if of_one else self.space.plates.used_by(e))
        if needs_logs(e):  # its size could overflow or underflow
            sign, size = scope.log(e)
            value = sign * np.exp(np.where(size > -np.inf, np.maximum(size, -700), size))
        else:
            value = scope.value(e)
        slack = 1e-9 if relation.sign == NULL else 1e-12 * self.moving.isdisjoint(free(e))
        weak = (closed and relation.sign != NONZERO) or relation.sign & NULL
        met = (
            has_sign(value, relation.sign)
            | (weak and np.abs(value) <= slack)
            | (self.space.irregular and bool(indices) and np.isnan(value))
        )
        return np.all(met, axis=tuple(range(min(len(indices), np.ndim(met)))))

    def whole(self, point: Point, facts: Facts) -> Any:
        """Where the moving variables that have to be integers are; any other that is not is an error."""
        found = []
        for s, value in point.items():
            if (s in facts.integers or isinstance(s, Name) and facts.is_integer(s)) and not getattr(
                value, "whole", False
            ):
                array = value.values if isinstance(value, Tensor) else value
                whole = np.floor(array) == array
                if s not in self.moving and not np.all(whole):
                    raise ModelError(f"`{key_of(s)}` must be a whole number")
                found += [whole.all() if isinstance(value, Tensor) else whole] * (s in self.moving)
        return functools.reduce(np.logical_and, found, True)
