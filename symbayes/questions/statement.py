"""The opening of a derivation: the model, its densities written out, and its conditions."""

from __future__ import annotations

from symbayes.algebra.facts import essential
from symbayes.algebra.matrices import Domain, domain, rows, shape, transpose
from symbayes.algebra.trees import free, order
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Draft
from symbayes.probability.parts import density_term, givens
from symbayes.probability.setting import Setting
from symbayes.steps.step import Definition, Law, Pair, Recalled, Span, Text, say

_DOMAINS = {
    Domain.REAL: "", Domain.DEFINITE: ", positive definite", Domain.POSITIVE: ", with positive entries",
    Domain.SIMPLEX: ", with probabilities that add up to 1", Domain.COUNTS: ", with counts",
}  # fmt: skip


def state_model(draft: Draft) -> None:
    joint, variables = draft.joint, draft.joint.variables
    draft.heading("Model")
    glue = " and " if len(variables) == 2 and not variables[0].plates else "; let "
    draft.aside("Let " + glue.join(["{}"] * len(variables)) + ".", *[_declaration(draft.setting, v) for v in variables])
    for v in variables:
        name, span = density_term(draft.setting, v, None), None if shape(v.symbol) else v.span
        draft.items.append(Definition(name, v.density, proportional=v.unnormalised, over=span))
    for v in (v for v in variables if v.span.atoms):
        draft.recall(
            Recalled(
                say(
                    "At {} this is a probability, and elsewhere a density.",
                    [Pair(v.symbol, "=", a) for a in v.span.atoms],
                )
            )
        )
    squares = [(root.base, s) for s, root in joint.roots.items() if joint.variable(root.base)]
    draft.recall(*[Recalled(say("The density is in {}, not in {}.", *pair)) for pair in squares])
    named = (*map(draft.setting.space.member, joint.constants), *[v.symbol for v in variables])
    arrays = [s for s in dict.fromkeys((*named, *sorted(draft.setting.asked, key=order))) if shape(s)]
    shapes = [say("{} is {}" + _DOMAINS[domain(s)], s, Pair(rows(s), "×", rows(transpose(s)))) for s in arrays]
    draft.recall(*[Recalled(say("The shapes: {}.", shapes))] * bool(shapes))
    if facts := _facts(draft.setting):
        draft.say("Here " + ", and ".join(["{}"] * len(facts)) + ".", *facts)
    if joint.source.observed and len(variables) > 2:
        draft.recall(Recalled(say("The data are {}.", list(draft.setting.data))))


def _declaration(setting: Setting, v: Variable) -> Text:
    if v.law or v.distribution.parts:
        text = say("{}", Law(v.symbol, givens(setting, v), v.distribution))
    else:
        kind = ("an improper " if v.improper else "the ") + ("mass function" if v.span.discrete else "density")
        text = say(f"{{}} have {kind} {{}}", v.symbol, density_term(setting, v, None))
    return say("{}, independently for {}", text, [Span(*plate, True) for plate in v.plates]) if v.plates else text


def _facts(setting: Setting) -> list[Text]:
    """Which constants are integers, each with its bound; then the other conditions."""
    integers = setting.facts.integers
    whole = [setting.space.member(s) for s in setting.joint.constants if s in integers]
    bounds = [next((r for r in reversed(setting.stated) if free(r.expr) == free(s)), s) for s in whole]
    others = [r for r in essential(setting.stated, integers) if not any(free(r.expr) == free(s) for s in whole)]
    counts = say("{} is an integer" if len(whole) == 1 else "{} are integers", bounds)
    return [counts] * bool(whole) + [say("{}", others)] * bool(others)
