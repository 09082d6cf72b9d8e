"""The shape of a model: its variables' order, their plates, and which are observed."""

from __future__ import annotations

import graphlib
import itertools
from dataclasses import replace

import sympy as sp

from symbayes.algebra.constants import INFINITE
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plates
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import depends, free, free_in, order
from symbayes.joint.source import Declared, stem


def used(d: Declared) -> frozenset[Expr]:
    """The symbols in a statement's distribution and ranges, other than its own variable."""
    ends = [end for plate in d.distribution.plates for end in plate[1:]]
    return free_in((*d.distribution.values, *ends)) - {d.symbol, stem(d.symbol)}


def substituted(d: Declared, values: dict[Expr, Expr]) -> Declared:
    return replace(d, symbol=subs(d.symbol, values), distribution=d.distribution.map(lambda e: subs(e, values)))


def ordered(declared: list[Declared]) -> list[Declared]:
    """Parents before children, and otherwise as written."""
    by_stem: dict[Expr, Declared] = {}
    for d in declared:
        if stem(d.symbol) in by_stem:
            raise d.error(f"`{stem(d.symbol)}` is given a distribution twice; keep one of the statements")
        by_stem[stem(d.symbol)] = d
        parameters = [pair for part in d.distribution.with_parts() for pair in part.parameters]
        if any(stem(d.symbol) in free(value) for name, value in parameters if name != "expression"):
            raise d.error(f"the distribution of `{d.symbol}` depends on `{stem(d.symbol)}` itself")
    parents = {name: [s for s in by_stem if s in used(d)] for name, d in by_stem.items()}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as cycle:
        names = " → ".join(map(str, cycle.args[1]))
        raise by_stem[cycle.args[1][0]].error(f"these depend on each other in a circle: {names}") from None
    result: dict[Expr, Declared] = {}
    while len(result) < len(by_stem):
        result |= {
            name: d for name, d in by_stem.items() if name not in result and all(p in result for p in parents[name])
        }
    return list(result.values())


def with_plates(declared: list[Declared]) -> tuple[list[Declared], dict[Expr, Plates]]:
    """Give each range an index of its own, and find the ranges of each indexed name.

    Two indices with the same range are one, unless some statement has both.
    """
    shared, ranges, result = dict[tuple[Expr, ...], Expr](), dict[Expr, Plates](), []
    variables = {stem(d.symbol) for d in declared}
    taken = {s.name for d in declared for s in used(d) | free(d.symbol) if not s.is_Indexed}
    square = {a[1:] for d in declared for a, b in itertools.combinations(d.distribution.plates, 2) if a[1:] == b[1:]}
    for d in declared:
        _check_plates(d, variables)
        renamed = {}
        for plate in d.distribution.plates:
            key = plate if plate[1:] in square else plate[1:]
            if key not in shared:
                fresh = next(s for k in itertools.count() for c in "jkl" if (s := c + "'" * k) not in taken)
                shared[key] = sp.Symbol(fresh) if plate.i in shared.values() else plate.i
                taken.add(shared[key].name)
            renamed[plate.i] = shared[key]
        d = substituted(d, renamed)
        by_index = {plate.i: plate for plate in d.distribution.plates}
        for member in _members(d):
            plates = Plates(by_index[i] for i in member.indices)
            if ranges.setdefault(member.base, plates) != plates:
                raise d.error(
                    f"`{member.base}` is used over two different ranges, or with two different indices; use two names"
                )
        result.append(d)
    return result, ranges


def _members(d: Declared) -> list[Expr]:
    return [s for s in (d.symbol, *sorted(used(d), key=order)) if s.is_Indexed]


def _check_plates(d: Declared, variables: set[Expr]) -> None:
    indices, members = d.distribution.plates.indices, _members(d)
    if members and not indices:
        raise d.error(f"`{members[0]}` needs a range: add `for i in 1..n` (in Python, `.over((i, 1, n))`)")
    for i, lo, hi in d.distribution.plates:
        if not i.is_Symbol or i in variables or indices.count(i) > 1:
            raise d.error(f"`{i}` cannot be an index; use a new name such as `i`")
        if not lo.is_Integer or hi in INFINITE or depends(hi, {*variables, *indices}):
            raise d.error("a range runs from a whole number to a number or a constant, as in `1..n`")
        if hi.is_Number and (not hi.is_Integer or hi < lo):
            raise d.error(f"the range {lo}..{hi} must end at a whole number, and not before it starts")
    listed = ", ".join(map(str, indices))
    for member in members:
        if len(set(member.indices).intersection(indices)) < len(member.indices):
            allowed = (
                f"index allowed here is `{listed}`" if len(indices) == 1 else f"indices allowed here are `{listed}`"
            )
            raise d.error(f"`{member}`: the only {allowed}, each once, for the draws are independent")
    if not free(d.symbol) >= set(indices):
        raise d.error(f"a variable with a range needs its index: write `{stem(d.symbol)}[{listed}]`")
