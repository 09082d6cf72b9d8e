"""The shape of a model: its variables' order, their plates, and which are observed."""

from __future__ import annotations

import graphlib
from dataclasses import replace

import sympy as sp

from symbayes.algebra.build import free, subs
from symbayes.algebra.nodes import Expr
from symbayes.algebra.sample import Plate
from symbayes.distributions.scalar import UNNORMALISED, WRITTEN
from symbayes.errors import ModelError
from symbayes.joint.source import Declared, stem


def used(d: Declared) -> frozenset[Expr]:
    """The symbols in a statement's distribution and range, other than its own variable."""
    parts = [value for _, value in d.distribution.parameters] + list((d.distribution.plate or ())[1:])
    return frozenset().union(*map(free, parts)) - {d.symbol, stem(d.symbol)}


def substituted(d: Declared, values: dict[Expr, Expr]) -> Declared:
    return replace(d, symbol=subs(d.symbol, values), distribution=d.distribution.map(lambda e: subs(e, values)))


def ordered(declared: list[Declared]) -> list[Declared]:
    """Parents before children, and otherwise as written."""
    if not declared:
        raise ModelError("the model is empty; write a statement such as `x ~ Normal(mu, sd=sigma)`")
    by_stem: dict[Expr, Declared] = {}
    for d in declared:
        if stem(d.symbol) in by_stem:
            raise d.error(f"`{stem(d.symbol)}` is given a distribution twice; keep one of the statements")
        by_stem[stem(d.symbol)] = d
        own = d.distribution.parameters[
            d.distribution.family in (*WRITTEN, *UNNORMALISED) and "expression" in dict(d.distribution.parameters) :
        ]
        if any(stem(d.symbol) in free(value) for _, value in own):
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


def with_plates(declared: list[Declared]) -> tuple[list[Declared], dict[Expr, Plate]]:
    """Give each range one index of its own, and find the range of each indexed name."""
    plates, ranges, result = dict[tuple[Expr, Expr], Plate](), dict[Expr, Plate](), []
    variables = {stem(d.symbol) for d in declared}
    taken = {s.name for d in declared for s in used(d) | free(d.symbol) if not s.is_Indexed}
    for d in declared:
        limits = d.distribution.plate
        members = [
            s for s in (d.symbol, *sorted(used(d), key=lambda s: s.name if s.is_Indexed else "")) if s.is_Indexed
        ]
        if limits is None and members:
            raise d.error(f"`{members[0]}` needs a range: add `for i in 1..n` (in Python, `.over((i, 1, n))`)")
        if limits is not None:
            plate = Plate(*limits)
            _check_plate(d, plate, members, variables)
            if plate[1:] not in plates:
                clash = any(other.i == plate.i for other in plates.values())
                fresh = next(s for k in range(len(taken) + 1) for c in "jkl" if (s := c + "'" * k) not in taken)
                plates[plate[1:]] = plate._replace(i=sp.Symbol(fresh)) if clash else plate
                taken.add(plates[plate[1:]].i.name)
            d = substituted(d, {plate.i: plates[plate[1:]].i})
            for member in members:
                if ranges.setdefault(member.args[0], plates[plate[1:]]) != plates[plate[1:]]:
                    raise d.error(f"`{member.args[0]}` is used over two different ranges; use two names")
        result.append(d)
    return result, ranges


def _check_plate(d: Declared, plate: Plate, members: list[Expr], variables: set[Expr]) -> None:
    if not plate.i.is_Symbol or plate.i in variables:
        raise d.error(f"`{plate.i}` cannot be an index; use a new name such as `i`")
    if not d.symbol.is_Indexed:
        raise d.error(f"a variable with a range needs its index: write `{d.symbol}[{plate.i}]`")
    for member in members:
        if member.args[1:] != (plate.i,):
            raise d.error(f"`{member}`: the only index allowed here is `{plate.i}`, for the draws are independent")
    if not plate.lo.is_Integer or plate.hi in (sp.oo, -sp.oo) or not variables.isdisjoint(free(plate.hi)):
        raise d.error("a range runs from a whole number to a number or a constant, as in `1..n`")
    if plate.hi.is_Number and (not plate.hi.is_Integer or plate.hi < plate.lo):
        raise d.error(f"the range {plate.lo}..{plate.hi} must end at a whole number, and not before it starts")
