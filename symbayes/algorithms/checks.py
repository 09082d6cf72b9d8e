"""What the steps on the page do not assert: that an average is the average, and that the code computes the formulas."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import add
from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.trees import indices_of, unindexed
from symbayes.algorithms.indexing import flat_at
from symbayes.algorithms.inputs import array_shape, as_arrays
from symbayes.algorithms.program import Formula, Program, Site, Task
from symbayes.errors import CheckFailed
from symbayes.numeric.floats import Floats
from symbayes.numeric.linear import dense, matrix
from symbayes.numeric.scope import Point, Tensor, Unevaluable
from symbayes.numeric.space import Space
from symbayes.probability.field import Field, Moment
from symbayes.probability.network import Network
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.step import Text, say

POINTS = 2
MOST_SPREAD = 4  # members that take two values at once


def _require(what: Text, found: Any, expected: Any) -> None:
    if not np.allclose(np.ravel(found), np.ravel(expected), rtol=1e-7, atol=1e-9, equal_nan=True):
        raise CheckFailed(
            words(say("{} is {} and should be {}, which is a bug in symbayes", what, str(found), str(expected)))
        )


def check_average(setting: Setting, net: Network, field: Field, average: Expr) -> None:
    """A few independent members get two values each and the rest one, so that the true average is a short sum."""
    space, chooser, names = setting.space.covering([average]), random.Random(0), list(field.latent)
    turns = [names[k : k + MOST_SPREAD - 1] for k in range(0, len(names), MOST_SPREAD - 1)] * POINTS
    with np.errstate(all="ignore"):
        for seed, (point, spread) in enumerate(zip(space.points(len(turns)), turns)):
            cases = [(1.0, point)]
            for name in (*spread, chooser.choice(spread)):
                at = chooser.choice(_members(space.plates_of(name), point))
                other, share = space.moved(point | at, [space.member(name)], seed), chooser.uniform(0.2, 0.8)
                if other is not None:
                    cases = [(w * (1 - share), p) for w, p in cases] + [
                        (w * share, _with(p, name, point, other)) for w, p in cases
                    ]
            logs = [Floats(p).log(net.whole)[1] for _, p in cases]
            if np.isfinite(logs).all():
                moments = {unindexed(m.symbol): _moment(space, m, cases) for m in field.moments.values()}
                _require(
                    say("the average log density"),
                    Floats(point | moments).value(average),
                    np.dot([w for w, _ in cases], logs),
                )


def _with(p: Point, name: Expr, point: Point, other: Point) -> Point:
    """With the member that differs between the point and the other."""
    if not isinstance(p[name], Tensor) or not p[name].firsts:
        return p | {name: other[name]}
    return p | {
        name: p[name]._replace(
            values=np.where(other[name].values != point[name].values, other[name].values, p[name].values)
        )
    }


def _value(point: Point, e: Expr) -> Any:
    return dense(matrix(Floats(point), e)) if shape(e) else Floats(point).value(e)


def _moment(space: Space, m: Moment, cases: list[tuple[float, Point]]) -> Any:
    size = [int(np.nanmax(space.at(cases[0][1], n))) for n in space.dimensions(unindexed(m.symbol))]
    places = np.indices(size[: len(m.plates)])
    at = {plate.i: place + float(plate.lo) for plate, place in zip(m.plates, places)}
    each = [np.nan_to_num(_value(p | at, m.statistic)) for _, p in cases]
    mean = sum(w * x for (w, _), x in zip(cases, each))
    gaps = [(x - mean) * (np.swapaxes(x - mean, -1, -2) if shape(m.statistic) else x - mean) for x in each]
    value = sum(w * gap for (w, _), gap in zip(cases, gaps)) if m.is_variance else mean
    return Tensor(np.broadcast_to(value, size), m.plates.firsts) if size else float(value)


def _members(plates: Sequence[Plate], point: Point) -> list[Point]:
    found: list[Point] = [{}]
    for i, lo, hi in plates:
        found = [
            at | {i: float(k)}
            for at in found
            for k in range(*[int(Floats(point | at).value(e)) for e in (lo, add(hi, ONE))])
        ]
    return found


def check_code(setting: Setting, tasks: Sequence[Task], shields_logs: bool) -> None:
    """Each task's code is written as it will be run, but records its formulas in place of changing anything."""
    space = setting.space.covering(f.value for task in tasks for f in task.formulas)
    program = Program(setting, {s for task in tasks for s in task.changing}, shields_logs)
    records: dict[Expr, tuple[Task, Formula]] = {}
    for task in tasks:
        own = {sp.Dummy(): f for f in task.formulas}
        for s, f in own.items():
            records[s] = task, f
            program.declare(s, "found", Plates((*space.plates_of(unindexed(task.t)), *f.more)), shape(f.value))
        program.update(replace(task, write=partial(_record, own)))
    program.hand_over(records)
    function = program.function("probe", "Each formula.")
    for point in space.points(POINTS):
        blanks = {s: np.zeros(array_shape(space, *program.arrays[s][1:3], point)) for s in records}
        with np.errstate(all="ignore"), contextlib.suppress(np.linalg.LinAlgError):
            for s, found in next(function(as_arrays(space, point) | blanks)).items():
                _compare(np.asarray(found), program.arrays[s].plates, *records[s], point)


def _compare(found: Any, plates: Plates, task: Task, formula: Formula, point: Point) -> None:
    """At the first member, the last, and one between."""
    members = _members((*task.plates, *formula.more), point)
    for at in (*members[:1], *members[1:][-1:], *random.Random(0).sample(members[1:-1], len(members) > 2)):
        indices = [int(Floats(at).value(i)) for i in (*indices_of(task.t), *formula.more.indices)]
        with contextlib.suppress(Unevaluable):
            if np.isfinite(expected := _value(point | at, formula.value)).all():
                _require(say("the code for {}", formula.value), found[_position(plates, indices, point)], expected)


def _record(formulas: Mapping[Expr, Formula], site: Site) -> None:
    for s, formula in formulas.items():
        site.assign(s, site.stacked(formula, True))


def _position(plates: Plates, indices: list[int], point: Point) -> tuple[int, ...]:
    places = [i - first for i, first in zip(indices, plates.firsts)]
    if (k := flat_at(plates)) is not None:
        places[k : k + 2] = [int(point[plates[k + 1].hi.base].values[: places[k]].sum()) + places[k + 1]]
    return tuple(places)
