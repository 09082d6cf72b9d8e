"""A derivation's steps as chains, and the lines that each level of detail shows."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.nodes import Expr
from symbayes.steps.rules import INSERT_DENSITIES
from symbayes.steps.step import Bracket, Heading, Item, Maximum, Step

Grouped = Item | list[Step]  # with the steps of each chain together


def chains(items: Iterable[Item]) -> list[Grouped]:
    """Group each chain's steps."""
    found: list[Grouped] = []
    last: list[Step] = []
    for item in items:
        if isinstance(item, Step) and item.continues and last:
            last.append(item)
        elif isinstance(item, Step):
            found.append(last := [item])
        else:
            found.append(item)
    return found


def sections(items: Iterable[Item]) -> list[list[Item]]:
    """Each begins with its heading."""
    found: list[list[Item]] = []
    for item in items:
        if isinstance(item, Heading) or not found:
            found.append([])
        found[-1].append(item)
    return found


def results(items: Sequence[Item]) -> list[tuple[Expr, Expr]]:
    """The name and the formula of each result of the last section that has any."""
    found: list[tuple[Expr, Expr]] = []
    for item in reversed(chains(items)):
        if found and isinstance(item, Heading):
            break
        if isinstance(item, Bracket):
            return [(item.lo, item.lo), (item.hi, item.hi)]
        if isinstance(item, list) and isinstance(item[0], Maximum):
            return [(name, name.value) for _, name in item[0].estimates]
        if isinstance(item, list) and item[-1].final:
            found.insert(0, (item[0].left, item[-1].right))
    return found


def key_lines(steps: Sequence[Step]) -> list[int]:
    """Those that a slide keeps: the steps that are not routine, and the last. A chain that is all routine has none."""
    kept = [k for k, step in enumerate(steps) if not step.rule.routine or step.final]
    for k, later in list(itertools.pairwise(kept)) if len(kept) > 3 else ():
        if steps[k].rule.name == INSERT_DENSITIES.name and steps[later].right.has(sp.Integral, sp.Sum):
            kept.remove(k)  # the next line shows the integrand too
    return sorted({*kept, len(steps) - 1}) if kept else []


def finer(steps: Iterable[Step]) -> Iterator[Step]:
    """All the steps inside these."""
    for step in steps:
        yield from (
            replace(inner, where=(*inner.where, *step.where)) for inner in (*step.rule.steps, *finer(step.rule.steps))
        )


def opened(items: Iterable[Item]) -> Iterator[Item]:
    """With the finer steps written out: in place of their step if they lead from its left side, else before its chain."""
    for item in chains(items):
        if not isinstance(item, list):
            yield item
            continue
        before, lines = list[Item](), list[Step]()
        for step in item:
            *others, last = [c for c in chains(opened(step.rule.steps)) if isinstance(c, list)] or [[]]
            before += [line for chain in others for line in chain]
            if last and (last[0].left, last[-1].right) == (step.left, step.right):
                lines += [replace(last[0], continues=step.continues), *last[1:]]
                lines[-1] = replace(lines[-1], final=step.final)
            else:
                before += last
                lines.append(step)
        yield from (*before, *lines)
