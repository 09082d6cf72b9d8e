"""A joint kernel, as the kernel of each variable given the earlier ones."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.constants import ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import between
from symbayes.algebra.tidy import tidy
from symbayes.algebra.trees import depends
from symbayes.distributions.scalar import Proportional
from symbayes.joint.joint import Integrator
from symbayes.joint.source import Source, stem
from symbayes.joint.structure import used
from symbayes.steps.outcome import Solved
from symbayes.steps.step import Span


def factorised(source: Source, integrator: Integrator) -> Source:
    """Each variable's kernel is the total of the next one's. Where that is infinite the next is used as written."""
    declared = list(source.declared)
    for k, d in reversed(list(enumerate(declared))):
        if not d.later:
            continue
        after, (lo, hi) = declared[k + 1], d.distribution.support()
        earlier = [e.symbol for e in declared[: k + 1] if d.later[0] in e.later]
        facts = Facts().given(
            [*source.relations, *source.symbols.relations, *[r for t in earlier for r in between(lo, t, hi)]]
        )
        area = integrator(after.distribution["expression"], Span(after.symbol, lo, hi, False), facts)
        if area is None or isinstance(area, Solved) and any(depends(r.expr, earlier) for r in area.conditions):
            raise d.error(
                f"the integral of this kernel over `{after.symbol}` has no formula; try the names in another order"
            )
        kernel = tidy(area.value, facts.given(area.conditions)) if isinstance(area, Solved) else ONE
        declared[k] = replace(d, distribution=Proportional(kernel, lo, hi))
    return replace(source, declared=[replace(d, later=()) for d in declared], observed=source.observed or _data(source))


def _data(source: Source) -> list[Expr]:
    """No part of a joint prior is taken for data, unless the model has nothing else."""
    together = [s for d in source.declared if d.later for s in (d.symbol, *d.later)]
    parents = frozenset(together).union(*map(used, source.declared))
    return together and ([stem(d.symbol) for d in source.declared if stem(d.symbol) not in parents] or together)
