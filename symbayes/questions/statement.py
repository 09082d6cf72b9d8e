"""The opening of a derivation: the model, its densities written out, and its conditions."""

from __future__ import annotations

from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.facts import essential
from symbayes.algebra.matrices import Domain, columns, domain, rows, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation, less
from symbayes.algebra.tidy import spread
from symbayes.algebra.trees import factors, free, order
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Draft
from symbayes.probability.measure import Factor
from symbayes.probability.parts import density_term, givens
from symbayes.probability.recognise import law_of
from symbayes.probability.setting import Setting
from symbayes.steps.outcome import Solved
from symbayes.steps.rules import ROUTINE
from symbayes.steps.step import (
    ALGEBRA,
    Aside,
    Definition,
    Law,
    Pair,
    Proportion,
    Recalled,
    Rule,
    Span,
    Stated,
    Step,
    Text,
    say,
)

_NOUNS = {
    Domain.REAL: "vector", Domain.POSITIVE: "positive vector", Domain.SIMPLEX: "probability vector",
    Domain.COUNTS: "count vector",
}  # fmt: skip


def state_model(draft: Draft) -> None:
    joint, variables = draft.joint, draft.joint.variables
    draft.heading("Model")
    named = [v for v in variables if v.law or v.distribution.parts]
    roots = [v.name for v in variables if not v.parents and not v.improper and not v.symbol.is_Indexed]
    if len(variables) <= 2 and named == variables and not any(v.plates for v in variables[:-1]):
        laws = [Law(v.symbol, givens(draft.setting, v), v.distribution) for v in variables]
        ending = (
            say(", {}", _ranges(variables[-1]))
            if variables and variables[-1].plates
            else " be independent" * (len(roots) > 1)
        )
        draft.aside("Let {}{}.", laws, ending)
    else:
        draft.aside("Suppose that")
        draft.items += [_statement(draft.setting, v, v in named) for v in variables]
        if len(roots) > 1 and not any(
            givens(draft.setting, v) for v in variables if v.name in roots and v in joint.unknowns
        ):
            is_prior = any(v.parents.intersection(roots) for v in joint.data)
            draft.aside(
                "{}" + (" are independent a priori." if is_prior else " are independent."),
                say("The variables {}", roots),
            )
    for opening, facts in zip(("Here", "Also"), filter(None, (_shapes(draft.setting), _facts(draft.setting)))):
        (draft.aside if joint.source.relations else draft.say)(opening + " {}.", facts)  # a slide keeps what is assumed
    for v in (v for v in variables if v not in named):
        _describe(draft, v)
    if informed := [d.symbol for d in joint.source.declared if d.by_jeffreys]:
        root = "determinant of the " * (len(informed) > 1)
        draft.aside(f"For {{}} this is Jeffreys' prior, the square root of the {root}Fisher information.", informed)
    if improper := [v.symbol for v in variables if v.improper]:
        draft.aside("The priors of {} are improper." if len(improper) > 1 else "The prior of {} is improper.", improper)
    if joint.source.observed and len(variables) > 2:
        draft.aside("The data are {}.", list(draft.setting.data))
    known = [
        s for s in joint.constants if s.is_Symbol and not shape(s) and s not in (*draft.unknowns, *draft.facts.integers)
    ]
    if known and draft.unknowns.intersection(joint.constants):
        draft.aside("Take {} as known.", known)
    draft.items += map(Aside, draft.setting.preface)
    if named:
        _densities(draft, named)
    squares = [(root.base, s) for s, root in joint.roots.items() if joint.variable(root.base)]
    draft.recall(*[Recalled(say("The prior is a density in {}, not in {}.", *pair)) for pair in squares])


def _ranges(v: Variable) -> Text:
    """The members of a chain are not independent."""
    spans = [Span(*plate, True) for plate in v.plates]
    is_chain = any(s.is_Indexed and s.base == v.name and s != v.symbol for s in v.needs)
    return say("for {}" if is_chain else "independently for {}", spans)


def _range(v: Variable) -> Span | None:
    """One that goes without saying is left out."""
    return None if shape(v.symbol) or not v.span.discrete and INFINITE.issuperset(v.span[1:3]) else v.span


def _statement(setting: Setting, v: Variable, has_family: bool) -> Definition:
    name = density_term(setting, v, None)
    if has_family:
        rule = Rule("ranges", _ranges(v)) if v.plates else ALGEBRA
        return Stated(name, v.density, rule, law=Law(v.symbol, givens(setting, v), v.distribution))
    return Definition(name, v.density, proportional=v.unnormalised, over=None if shape(v.symbol) else v.span)


def _describe(draft: Draft, v: Variable) -> None:
    """What a formula of the user's does not show."""
    if v.plates:
        draft.aside("The {} are drawn {}.", v.symbol, _ranges(v))
    if isinstance(v.area, Solved) and not shape(v.symbol) and not v.area.conditions:
        if law := law_of(Factor(ONE, v.density, v.constraints, (v.span,)), draft.facts):
            draft.aside("That is, {}.", Law(v.symbol, givens(draft.setting, v), law))
            draft.change(
                claims=(*draft.setting.claims, Proportion(v.density, law.density(v.symbol), variables=(v.symbol,)))
            )


def _densities(draft: Draft, variables: list[Variable]) -> None:
    kinds = {"mass function" if v.span.discrete else "density" for v in variables}
    several = "mass functions" if kinds == {"mass function"} else "densities"
    draft.say(f"The {several} are" if len(variables) > 1 else f"The {kinds.pop()} is")
    rule = ROUTINE if len(draft.joint.variables) > 1 else ALGEBRA  # a slide needs the one that it is all about
    for v in variables:
        name, nested = (
            density_term(draft.setting, v, None),
            any(e.is_Pow and e.args[0].is_Pow for e in factors(v.density)),
        )
        if nested and not v.unnormalised and name.value == v.density:
            draft.items.append(Step(name, spread(v.density, draft.facts), rule, over=_range(v)))
        else:
            draft.items.append(Definition(name, v.density, rule, proportional=v.unnormalised, over=_range(v)))
    for v in (v for v in variables if v.span.atoms):
        points = [Pair(v.symbol, "=", a) for a in v.span.atoms]
        draft.recall(Recalled(say("At {} this is a probability, and elsewhere a density.", points)))


def _shapes(setting: Setting) -> list[Text]:
    """Arrays of one kind are named together."""
    joint, groups = setting.joint, dict[tuple[Expr, Expr, Domain], list[Expr]]()
    named = (*map(setting.space.member, joint.constants), *[v.symbol for v in joint.variables])
    for s in filter(shape, dict.fromkeys((*named, *sorted(setting.asked, key=order)))):
        groups.setdefault((rows(s), columns(s), domain(s)), []).append(s)
    found = []
    for (height, width, kind), arrays in groups.items():
        several = len(arrays) > 1
        if width is ONE and kind is not Domain.DEFINITE:
            noun = say(_NOUNS[kind] + "s" * several + " of length {}", height)
        else:
            noun = say(
                "positive definite " * (kind is Domain.DEFINITE)
                + ("matrices" if several else "matrix")
                + " of size {}",
                Pair(height, "×", width),
            )
        found.append(say("{} are {}" if several else "{} is a {}", arrays, noun))
    return found


def _facts(setting: Setting) -> list[Text | Relation]:
    """Which constants are integers, each with its bound; then the other conditions. Sizes go without saying."""
    integers = setting.facts.integers
    whole = [setting.space.member(s) for s in setting.joint.constants if s in integers]
    bounds = [next((r for r in reversed(setting.stated) if free(r.expr) == free(s)), s) for s in whole]
    bounds = [b for s, b in zip(whole, bounds) if s not in setting.joint.sizes or b != less(ONE, s, False)]
    others = [r for r in essential(setting.stated, integers) if not any(free(r.expr) == free(s) for s in whole)]
    counts = say("{} is an integer" if len(bounds) == 1 else "{} are integers", bounds)
    return [*[counts] * bool(bounds), *others]
