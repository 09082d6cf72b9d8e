"""The opening of a derivation: the model, its densities written out, and its conditions."""

from __future__ import annotations

from collections.abc import Iterable

from symbayes.algebra.build import call, depends, free
from symbayes.algebra.facts import essential
from symbayes.algebra.matrices import domain, rows, shape
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.distributions.scalar import UNNORMALISED, WRITTEN
from symbayes.joint.joint import Variable
from symbayes.questions.work import Work
from symbayes.steps.shown import Term, term, times
from symbayes.steps.step import Definition, Law, Pair, Span, Text, say

_KINDS = {
    "real": "{}", "definite": "{}, positive definite", "positive": "{}, with positive entries",
    "simplex": "{}, with probabilities that add up to 1", "counts": "{}, with counts",
}  # fmt: skip


def givens(work: Work, v: Variable) -> tuple[Expr, ...]:
    """The variables, and the parameters asked about, that the distribution of `v` depends on."""
    needs = free(v.density) | free(v.span.lo) | free(v.span.hi)
    listed = [u.symbol for u in work.joint.variables]
    listed = [s for s in work.joint.constants if s in work.unknowns] + listed
    return tuple(s for s in listed if s in needs and s != v.symbol)


def indicators(work: Work, v: Variable) -> Expr:
    """1 on the support of `v`, for the ends that move with an unknown."""
    moving = work.unknowns - {v.symbol}
    return times(*[call(Indicator, r.expr) for r in v.constraints if depends(r.expr, moving)])


def density_term(work: Work, v: Variable, density: Expr | None = None) -> Term:
    role = "likelihood" if v in work.joint.observed else "prior"
    return term(
        role, [v.symbol], givens(work, v), times(v.density if density is None else density, indicators(work, v))
    )


def _declaration(work: Work, v: Variable) -> Text:
    given = givens(work, v)
    if v.distribution.family in (*WRITTEN, *UNNORMALISED):
        kind = "mass function" if v.span.discrete else "density"
        kind = f"an improper {kind}" if v.improper else f"the {kind}"
        text = say(f"{{}} have {kind} {{}}", v.symbol, density_term(work, v))
    else:
        text = say("{}", Law(v.symbol, given, v.distribution))
    return say("{}, independently for {}", text, Span(*v.plate, True)) if v.plate else text


def state_model(work: Work, variables: Iterable[Variable] | None = None) -> None:
    joint = work.joint
    variables = list(joint.variables if variables is None else variables)
    work.heading("Model")
    declarations = [_declaration(work, v) for v in variables]
    work.aside(
        "Let "
        + (" and " if len(variables) == 2 and not variables[0].plate else "; let ").join(["{}"] * len(variables))
        + ".",
        *declarations,
    )
    for v in variables:
        proportional = v.unnormalised
        work.items.append(
            Definition(
                density_term(work, v),
                v.density,
                say("" if shape(v.symbol) else "{}", *[v.span] * (not shape(v.symbol))),
                proportional=proportional,
            )
        )
    for root, square in joint.roots.items():
        if joint.variable(square.args[0]):
            work.say("The density is in {}, not in {}.", square.args[0], root)
    whole = [s[joint.ranges[s].i] if s in joint.ranges else s for s in joint.constants if s in work.facts.integers]
    bounds = {s: next((r for r in reversed(work.stated) if free(r.expr) == free(s)), s) for s in whole}
    counts = [say("{} is an integer" if len(whole) == 1 else "{} are integers", list(bounds.values()))] if whole else []
    others = [r for r in essential(work.stated, work.facts.integers) if not any(free(r.expr) == free(s) for s in whole)]
    facts = [*counts, *[say("{}", others)] * bool(others)]
    arrays = [s for s in (*joint.constants, *[v.symbol for v in variables]) if shape(s)]
    if arrays:
        work.say(
            "The shapes: {}.",
            [say("{} is " + _KINDS[domain(s)], s, Pair(rows(s), "×", (shape(s) or (1, 1))[1])) for s in arrays],
        )
    if facts:
        work.say("Here " + ", and ".join(["{}"] * len(facts)) + ".", *facts)
    if joint.source.observed and len(joint.variables) > 2:
        work.say("The data are {}.", list(work.data))
