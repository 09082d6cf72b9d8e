"""A formula of the user's, compared with a derived result under the model's own facts."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import sympy as sp

from symbayes.algebra.build import free, names, subs
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr
from symbayes.distributions.family import Distribution
from symbayes.errors import ModelError
from symbayes.notes.verify import Calculus, best, decide, meanings, same_names
from symbayes.numeric.check import HOLDS, Verdict
from symbayes.render.compose import formulas
from symbayes.steps.step import Proportion, Step
from symbayes.syntax.tree import Unreadable

if TYPE_CHECKING:
    from symbayes.derivation.derivation import Derivation


def verify_claim(d: Derivation, claim: Any) -> Verdict:
    answer, ours = d.answer, d.answer.expressions()
    if isinstance(claim, Mapping) and isinstance(answer.formula, dict) and claim.keys() <= answer.formula.keys():
        ours, claims = [answer.formula[key] for key in claim], list(claim.values())
    elif isinstance(claim, Distribution) and len(answer.variables) == 1:
        claims = [claim]
    else:
        claims = (
            list(claim)
            if isinstance(claim, (tuple, list)) or (isinstance(claim, sp.MatrixBase) and len(ours) > 1)
            else [claim]
        )
    if (
        len(claims) != len(ours)
        or not all(isinstance(e, sp.Expr) for e in ours)
        or type(answer.formula).__name__ == "ArgMax"
    ):
        raise ModelError(f"this result has {len(ours)} part{'s' * (len(ours) != 1)}; give a formula for each")
    verdicts = (_one(d, e, theirs) for e, theirs in zip(ours, claims))
    return next((verdict for verdict in verdicts if not verdict), HOLDS)


def _one(d: Derivation, ours: Expr, claim: Any) -> Verdict:
    space = d.setting.space.covering([ours])
    space = replace(space, facts=d.setting.facts.given(d.answer.support))
    statistics = [name for e in formulas(d.items) for name in names(e) if name.kind != "estimate"]
    known = [*statistics[::-1], *space.symbols]
    try:
        if isinstance(claim, Distribution):
            readings = [claim.map(d.expression).density(d.answer.variables[0])]
        else:
            readings = _readings(d, claim)
    except Unreadable as error:
        return Verdict("unchecked", str(error))
    steps = []
    for reading in readings:
        theirs = same_names(reading, known)
        theirs = subs(
            theirs, {s: same for s in free(theirs) for same in space.symbols if shape(same) and same.name == s.name}
        )
        if strangers := sorted(
            s.name for s in free(theirs) if s.is_Symbol and s not in (*space.symbols, *space.plates)
        ):
            raise ModelError(
                f"`{strangers[0]}` is not a symbol of this model; its symbols are {', '.join(s.name for s in space.symbols)}"
            )
        steps.append(
            Proportion(theirs, ours, variables=d.answer.variables) if d.answer.proportional else Step(theirs, ours)
        )
    return best(decide(step, space) for step in steps)


def _readings(d: Derivation, claim: Any) -> list[Expr]:
    if isinstance(claim, str) and "\\" not in claim and "{" not in claim:
        try:
            return [d.expression(claim)]
        except ModelError:
            pass  # it may be LaTeX such as `2x`
    return [sides[0] for sides in meanings([claim], Calculus())]
