"""`Jeffreys()` and `LaplacePrior()`, which take their range and their form from the likelihood."""

from __future__ import annotations

from dataclasses import replace

from symbayes.algebra.build import ONE, depends, free, separate, subs, unfold
from symbayes.calculus.eliminate import region
from symbayes.distributions.scalar import Jeffreys, LaplacePrior, Proportional
from symbayes.joint.joint import Joint
from symbayes.joint.source import Source, stem
from symbayes.questions.information import jeffreys
from symbayes.questions.work import Work, answered


def resolved(source: Source) -> Source:
    """The same model with a `Proportional` for each. Several `Jeffreys()` share the joint prior."""
    pending = [d for d in source.declared if d.distribution.family in (Jeffreys, LaplacePrior)]
    if not pending:
        return source
    names = [stem(d.symbol) for d in pending]
    children = [d for d in source.declared if any(depends(e, names) for _, e in d.distribution.parameters)]
    for d in pending:
        if d.symbol.is_Indexed or not any(
            depends(e, [stem(d.symbol)]) for c in children for _, e in c.distribution.parameters
        ):
            raise d.error(f"{d.distribution} is for a parameter, with no index, on which the data depend")
    rest = replace(source, declared=children, observed=[])
    joint = Joint(rest, squares=[stem(d.symbol) for d in pending if d.symbol.is_Pow])
    variables = {d: joint.lower(d.symbol) for d in pending}
    back = {t: d.symbol for d, t in variables.items()}
    informed = [t for d, t in variables.items() if d.distribution.family is Jeffreys]
    work = Work(joint, "Jeffreys' prior", True)
    work.unknowns = frozenset(variables.values())
    kernel = answered(work, jeffreys, informed).answer.formula if informed else ONE
    domain = [
        r
        for r in joint.facts.relations
        if not depends(r.expr, work.data) and not any(s.is_Indexed for s in free(r.expr))
    ]
    priors = {}
    for d, t in variables.items():
        lo, hi, _, unsolved = region(t, domain, joint.facts, False)
        own = separate(kernel, [t])[1]
        if unsolved or any(depends(e, work.unknowns - {t}) for e in (own, lo, hi)):
            raise d.error(f"the prior of {d.symbol} does not stand alone; write it out with Proportional(..., lo, hi)")
        priors[d] = replace(d, distribution=Proportional(*[subs(unfold(e), back) for e in (own, lo, hi)]))
    return replace(source, declared=[priors.get(d, d) for d in source.declared])
