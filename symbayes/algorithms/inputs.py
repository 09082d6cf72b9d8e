"""The user's numbers, checked against the model, as the arrays that the code takes; and values to start from."""

from __future__ import annotations

import math
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.cluster import vq

from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Domain, Shape, domain, rows, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plates
from symbayes.algebra.trees import free_in, unindexed
from symbayes.algorithms.indexing import flat_at
from symbayes.derivation.answer import Answer
from symbayes.derivation.evaluate import Evaluator
from symbayes.derivation.values import with_group_counts
from symbayes.distributions.vector import Categorical
from symbayes.errors import ModelError
from symbayes.numeric.floats import Floats
from symbayes.numeric.scope import Point, Tensor
from symbayes.numeric.space import Space
from symbayes.probability.setting import Setting
from symbayes.syntax.letters import key_of

Arrays = dict[Expr, Any]
CLUSTERED = 1000  # observations, from which the centres of a start are found


def given_point(setting: Setting, data: Mapping[Any, Any], start: Mapping[Any, Any], state: Collection[Expr]) -> Point:
    """`start` may name those of the `state`; `data` has to name everything else. A number of groups may be left to the labels."""
    joint, evaluator = setting.joint, Evaluator(Answer(None), replace(setting, member=Plates()))
    fixed = [s for s in dict.fromkeys(map(unindexed, (*setting.data, *joint.constants))) if s not in state]
    data, start = dict(data), dict(start)  # a data frame will do
    for name in (name for name in data if evaluator.reader.symbol(name) in state):
        raise ModelError(f"`{name}` is not observed; a value to begin from goes in `start`")
    for name in (name for name in start if evaluator.reader.symbol(name) not in state):
        raise ModelError(f"`start` cannot give `{name}`; it is for {', '.join(map(key_of, state))}")
    point = with_group_counts(evaluator.reader.point(data | start, fixed), joint.labels)
    if missing := [s for s in fixed if s not in point and s not in setting.space.plates.indices]:
        sizes = free_in(n for s in missing for n in setting.space.dimensions(s))
        raise ModelError(f"give a value for {', '.join(sorted(key_of(s) for s in missing if s not in sizes))}")
    for s in (s for s, value in point.items() if isinstance(value, np.ndarray)):
        raise ModelError(f"`{key_of(s)}` has no index, so give one number for it")
    with np.errstate(all="ignore"):
        evaluator.inside(point, Floats(point))
    return point


def as_array(space: Space, s: Expr, value: Any, point: Point) -> Any:
    """A vector has one axis, and a ragged name is flat."""
    plates, whole = space.plates_of(s), s in space.facts.integers
    if not isinstance(value, Tensor):
        return int(value) if whole else np.float64(value)
    size = [
        n for n, length in zip(value.values.shape[len(plates) :], shape(space.member(s)) or ()) if length is not ONE
    ]
    array = value.values.reshape(*value.values.shape[: len(plates)], *size)
    if (k := flat_at(plates)) is not None:
        exists = np.arange(array.shape[k + 1]) < point[plates[k + 1].hi.base].values[:, None]
        array = array[(*[slice(None)] * k, exists)]
    return array.astype(int) if whole else array


def as_arrays(space: Space, point: Point) -> Arrays:
    return {s: as_array(space, s, value, point) for s, value in point.items()}


def array_shape(space: Space, plates: Plates, size: Shape | None, point: Point) -> tuple[int, ...]:
    lengths = [
        int(np.nanmax(space.at(point, n)))
        for n in (*[p.count for p in plates], *[n for n in size or () if n is not ONE])
    ]
    if (k := flat_at(plates)) is not None:
        lengths[k : k + 2] = [int(point[plates[k + 1].hi.base].values.sum())]
    return tuple(lengths)


def arbitrary(rng: np.random.Generator, space: Space, s: Expr, point: Point) -> Any:
    """Of the right shape and kind. A number is moved into its range later."""
    member = space.member(s)
    size, kind = array_shape(space, space.plates_of(s), shape(member), point), shape(member) and domain(member)
    if kind is Domain.DEFINITE:
        return np.broadcast_to(np.eye(size[-1]), size).copy() if rows(member) is not ONE else np.ones(size)
    if kind is Domain.SIMPLEX:
        return rng.dirichlet(np.full(size[-1], 5.0), size[:-1])
    if kind is Domain.POSITIVE:
        return rng.uniform(0.5, 1.5, size)
    return (np.zeros(size, int) if s in space.facts.integers else rng.uniform(-1, 1, size))[()]


def first_chances(rng: np.random.Generator, setting: Setting, s: Expr, count: int, point: Point) -> Any:
    """Of each value of each label, along a last axis. Labels whose own data are alike start alike."""
    space, plates = setting.space, setting.space.plates_of(s)
    size = array_shape(space, plates, None, point)
    own = [
        y
        for y in setting.data
        if plates and space.plates_of(y)[: len(plates)] == plates and flat_at(space.plates_of(y)) == flat_at(plates)
    ]
    names = {*setting.joint.labels, *[v.name for v in setting.joint.data if v.distribution.family is Categorical]}
    own = [y for y in own if y not in names or len(space.plates_of(y)) > len(plates)]  # one name is not near another
    if not own or math.prod(size) < count:
        return rng.dirichlet(np.ones(count), size)
    features = np.hstack([as_array(space, y, point[y], point).reshape(math.prod(size), -1) for y in own]) * 1.0
    features -= features[0]
    features /= np.where(features.std(axis=0) > 0, features.std(axis=0), 1)
    with warnings.catch_warnings(action="ignore"):  # a cluster may be empty
        sample = features[rng.integers(len(features), size=CLUSTERED)]
        centres, _ = vq.kmeans2(sample + rng.normal(0, 0.05, sample.shape), count, 3, minit="++", seed=rng)
    shares = 0.98 * np.eye(count) + 0.02 * rng.dirichlet(np.ones(count), count)
    return np.moveaxis(shares.T[:, vq.vq(features, centres)[0]], 0, -1).reshape(*size, count)
