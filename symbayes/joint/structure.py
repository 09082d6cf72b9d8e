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
from symbayes.algebra.trees import depends, free, free_in, indices_of, order
from symbayes.joint.indices import is_lagged, uses
from symbayes.joint.source import Declared, stem


def used(d: Declared) -> frozenset[Expr]:
    """The symbols in a statement's distribution and ranges, other than its own variable."""
    ends = [end for plate in d.distribution.plates for end in plate[1:]]
    return free_in((*d.distribution.values, *ends)) - {d.symbol, stem(d.symbol)}


def substituted(d: Declared, values: dict[Expr, Expr]) -> Declared:
    return replace(d, symbol=subs(d.symbol, values), distribution=d.distribution.map(lambda e: subs(e, values)))


def _earlier(d: Declared) -> frozenset[Expr]:
    """The symbols that have to come before a statement: those in it, but for names that it only reads at a lag."""
    members = [use.member for use in uses(d)]
    lagged = {s.base for s in members} - {s.base for s in members if not is_lagged(s, d)}
    parameters = [
        value for part in d.distribution.with_parts() for name, value in part.parameters if name != "expression"
    ]
    if stem(d.symbol) in free_in(parameters) - lagged:
        hint = "; in a chain, it may depend on earlier members such as `x[t - 1]`" * d.symbol.is_Indexed
        raise d.error(f"the distribution of `{d.symbol}` depends on `{stem(d.symbol)}` itself{hint}")
    return used(d) - lagged


def ordered(declared: list[Declared]) -> list[Declared]:
    """Parents before children, and otherwise as written. The statements of a chain stay together, its start first."""
    by_stem: dict[Expr, list[Declared]] = {}
    for d in declared:
        if any(
            not d.symbol.is_Indexed or other.symbol == d.symbol and other.distribution.plates == d.distribution.plates
            for other in by_stem.get(stem(d.symbol), ())
        ):
            raise d.error(f"`{stem(d.symbol)}` is given a distribution twice; keep one of the statements")
        by_stem.setdefault(stem(d.symbol), []).append(d)
    earlier = {name: frozenset().union(*map(_earlier, own)) for name, own in by_stem.items()}
    parents = {name: [s for s in by_stem if s in earlier[name]] for name in by_stem}
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as cycle:
        names = " → ".join(map(str, cycle.args[1]))
        raise by_stem[cycle.args[1][0]][0].error(f"these depend on each other in a circle: {names}") from None
    result: dict[Expr, list[Declared]] = {}
    while len(result) < len(by_stem):
        result |= {
            name: own for name, own in by_stem.items() if name not in result and all(p in result for p in parents[name])
        }
    return [d for own in result.values() for d in sorted(own, key=lambda d: len(d.distribution.plates))]


def with_plates(declared: list[Declared]) -> tuple[list[Declared], dict[Expr, Plates]]:
    """Give each range an index of its own, and find the ranges of each indexed name.

    Two indices with the same range are one, unless some statement has both.
    """
    shared, ranges, result = dict[tuple[Expr, ...], Expr](), dict[Expr, Plates](), []
    taken = {s.name for d in declared for s in used(d) | free(d.symbol) if not s.is_Indexed}
    square = {a[1:] for d in declared for a, b in itertools.combinations(d.distribution.plates, 2) if a[1:] == b[1:]}
    for d in declared:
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


def checked(d: Declared, variables: set[Expr]) -> Declared:
    """The statement, with its ranges in the order of its variable's indices."""
    plates, members = d.distribution.plates, _members(d)
    indices, own = plates.indices, indices_of(d.symbol)
    if loose := [s for s in members if not indices and any(i.is_Symbol and i not in variables for i in s.indices)]:
        raise d.error(f"`{loose[0]}` needs a range: add `for i in 1..n` (in Python, `.over((i, 1, n))`)")
    for i, lo, hi in plates:
        if not i.is_Symbol or i in variables or indices.count(i) > 1:
            raise d.error(f"`{i}` cannot be an index; use a new name such as `i`")
        if not lo.is_Integer or hi in INFINITE or depends(hi, {*variables, i}):
            raise d.error("a range runs from a whole number to a number or a constant, as in `1..n`")
        if hi.is_Number and (not hi.is_Integer or hi < lo):
            raise d.error(f"the range {lo}..{hi} must end at a whole number, and not before it starts")
    listed = ", ".join(str(p.i) for p in sorted(plates, key=lambda p: len(free(p.hi).intersection(indices))))
    if not set(own) >= set(indices):
        raise d.error(f"a variable with a range needs its index: write `{stem(d.symbol)}[{listed}]`")
    if any(not i.is_Integer and (i not in indices or own.count(i) > 1) for i in own):
        raise d.error(f"`{d.symbol}`: before `~`, each index is a whole number or has a range of its own")
    plates = Plates(sorted(plates, key=lambda p: own.index(p.i)))
    if any(depends(p.hi, plates.indices[k:]) for k, p in enumerate(plates)):
        raise d.error(f"a ragged variable is written outer index first: `{stem(d.symbol)}[{listed}]`")
    for member in members:
        for i in (i for i in member.indices if i.is_Symbol and i not in (*indices, *variables, *free(plates.size))):
            raise d.error(f"`{member}`: the index `{i}` has no range here; the indices are `{listed}`")
    return replace(d, distribution=replace(d.distribution, plates=plates))
