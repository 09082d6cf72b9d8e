"""The model of the data alone, for the questions that ignore priors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import sympy as sp

from symbayes.algebra.nodes import Expr, Squared
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import depends, free, order, unindexed
from symbayes.calculus.integrate import area_under
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import DoesNotExist, ModelError, NoClosedForm
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula, is_variable, stem
from symbayes.joint.variable import Variable
from symbayes.numeric.check import check
from symbayes.numeric.optimise import ArgMax
from symbayes.probability.setting import Setting
from symbayes.questions.asking import Question, answered
from symbayes.steps.step import Maximum


def without_priors(
    joint: Joint, given: Sequence[Formula], check: bool, ranges: bool = False
) -> tuple[Setting, list[Expr]]:
    """Its setting, and the parameters asked about. With `ranges` they keep their priors' supports."""
    kept = [v for v in joint.variables if v in joint.data or v.plates]
    asked = _parameters(joint, kept, given)
    squares = {root.base: sp.Pow(s, 2) for s, root in joint.roots.items()}
    assumed = [r.map(squares) for v in joint.unknowns if ranges and not v.plates for r in v.constraints]
    assumed += [Relation(stem(d.symbol)) for d in joint.source.declared if d.symbol.is_Pow]
    only, observed = ([stem(squares.get(v.name, v.name)) for v in group] for group in (kept, joint.data))
    alone = Joint(joint.source, area_under, only, [stem(e) for e in asked if e.is_Pow], observed, assumed)
    setting, parameters = Setting.of(alone, check), list(map(alone.lower, asked))
    return replace(setting, unknowns=setting.unknowns.union(parameters)), parameters


def _parameters(joint: Joint, kept: list[Variable], given: Sequence[Formula]) -> list[Expr]:
    """As the user writes them; by default, those that have priors."""
    candidates = (*joint.constants, *[v.symbol for v in joint.unknowns])
    used = [
        s.root if isinstance(s, Squared) else s for s in candidates if s.is_Symbol and any(s in v.needs for v in kept)
    ]
    names, choices = {s.name for s in used}, ", ".join(map(str, used)) or "none"
    asked = [joint.source.expression(g, joint.symbols.copy()) for g in given]
    asked = asked or [d.symbol for d in joint.source.declared if stem(d.symbol).name in names]
    if indexed := [
        s
        for s in joint.constants
        if s in joint.ranges and s not in joint.facts.integers and (s in map(unindexed, asked) or not used)
    ]:
        raise ModelError(
            f"`{indexed[0]}` has an index; this question is about parameters that have none ({choices}); ask for em({indexed[0]})"
        )
    if not asked:
        raise ModelError(f"say which parameters are unknown; the data depend on {choices}")
    for e, g in zip(asked, given or asked):
        if getattr(stem(e), "name", "") not in names or e.is_Indexed or (e.is_Pow and e.args[1] != 2):
            raise ModelError(f"the density of the data does not depend on a parameter `{g}`; choose from {choices}")
    if moving := [e for e in asked if any(depends(atom, [stem(e)]) for v in kept for atom in v.span.atoms)]:
        raise ModelError(f"`{moving[0]}` is a point that has a mass, so it must be known")
    if len({stem(e) for e in asked}) < len(asked):
        raise ModelError("a parameter is named twice in the question")
    return asked


def parameters_in(joint: Joint, given: Formula) -> list[Expr]:
    """The parameters of the data's distribution that an expression holds."""
    e = joint.source.expression(given, joint.symbols.copy())
    used = {s.root if isinstance(s, Squared) else s for v in joint.variables for s in v.needs}
    found = [s for s in sorted(free(e) & used, key=order) if s.is_Symbol and joint.variable(s) not in joint.data]
    if not found:
        raise ModelError(f"`{given}` holds no parameter of the data's distribution")
    return [s for s in found if not joint.facts.is_integer(s)] or found


def is_function(joint: Joint, given: Formula) -> bool:
    """Of the parameters; a square is a parameter of its own."""
    e = joint.source.expression(given, joint.symbols.copy())
    return not (is_variable(e) or isinstance(e, sp.IndexedBase))


def of_likelihood(
    title: str, joint: Joint, given: Sequence[Formula], check: bool, body: Callable[[Question, list[Expr]], Answer]
) -> Derivation:
    """The priors' ranges may help to find a formula, but not change where the maximum is."""

    def attempt(ranges: bool) -> Derivation:
        setting, parameters = without_priors(joint, given, check, ranges)
        return answered(title, setting, body, parameters)

    try:
        return attempt(ranges=False)
    except NoClosedForm as error:
        with contextlib.suppress(NoClosedForm, DoesNotExist):
            if any(v.constraints for v in joint.unknowns) and _is_global(
                found := attempt(ranges=True), error.derivation
            ):
                return found
        raise error from None


def _is_global(ranged: Derivation, whole: Derivation) -> bool:
    """Whether the maxima found within the priors' ranges are those over the likelihood's whole range too."""
    search = whole.answer.at[0] if whole.answer.at else whole.answer.formula
    if not isinstance(search, ArgMax):
        return True
    steps = [replace(step, constraints=search.constraints) for step in ranged.steps if isinstance(step, Maximum)]
    return all(check(steps, ranged.setting.space))
