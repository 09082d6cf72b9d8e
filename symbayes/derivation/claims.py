"""A formula of the user's, compared with a derived result under the model's own facts."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import free, names
from symbayes.derivation.answer import Answer
from symbayes.derivation.values import needs
from symbayes.distributions.family import Distribution, family_named
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.notes.verify import Calculus, best, decide, meanings, same_names
from symbayes.numeric.optimise import Search
from symbayes.numeric.scope import Point
from symbayes.numeric.space import Space
from symbayes.numeric.trial import Trial, weigh
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked
from symbayes.probability.setting import Setting
from symbayes.render.compose import formulas
from symbayes.steps.step import Item, Proportion, Step
from symbayes.syntax.tree import Unreadable

_FAMILY = re.compile(r"(?:.*(?:~|∼|\\sim\b))?\s*([\\\w{}\s-]+?)\s*(?:\\left)?\((.*?)(?:\\right)?\)\s*")


@dataclass(frozen=True)
class Result:
    """What a claim is compared with."""

    answer: Answer
    setting: Setting
    items: Sequence[Item]
    example: Point | None  # the numbers of a worked example

    def expression(self, given: Formula) -> Expr:
        return self.setting.expression(given, self.answer.expressions())


def verify_claim(d: Result, claim: Any) -> Verdict:
    answer, ours = d.answer, d.answer.expressions()
    if isinstance(claim, Mapping) and isinstance(answer.formula, dict) and claim.keys() <= answer.formula.keys():
        ours, claims = [answer.formula[key] for key in claim], list(claim.values())
    elif isinstance(claim, Distribution) and len(answer.variables) == 1:
        claims = [claim]
    else:
        several = isinstance(claim, (tuple, list)) or (isinstance(claim, sp.MatrixBase) and len(ours) > 1)
        claims = list(claim) if several else [claim]
    if len(claims) != len(ours) or not all(isinstance(e, sp.Expr) for e in ours) or isinstance(answer.formula, Search):
        raise ModelError(f"this result has {len(ours)} part{'s' * (len(ours) != 1)}; give a formula for each")
    verdicts = (_one(d, e, theirs) for e, theirs in zip(ours, claims))
    return next((verdict for verdict in verdicts if not verdict), HOLDS)


def _one(d: Result, ours: Expr, claim: Any) -> Verdict:
    space = d.setting.space.covering([ours])
    space = replace(space, facts=d.setting.facts.given(d.answer.support))
    statistics = [name for e in formulas(d.items) for name in names(e) if name.kind is not Kind.ESTIMATE]
    known = [*statistics[::-1], *space.symbols]
    try:
        if isinstance(claim, Distribution):
            readings = [claim.map(d.expression).density(d.answer.variables[0])]
        else:
            readings = _named(d, claim) or _readings(d, claim)
    except Unreadable as error:
        return unchecked(str(error))
    steps = []
    for reading in readings:
        theirs = same_names(reading, known)
        theirs = subs(
            theirs, {s: same for s in free(theirs) for same in space.symbols if shape(same) and same.name == s.name}
        )
        if strangers := sorted(s.name for s in free(theirs) if s.is_Symbol and s not in space.letters):
            raise ModelError(
                f"`{strangers[0]}` is not a symbol of this model; its symbols are {', '.join(s.name for s in space.symbols)}"
            )
        steps.append(
            Proportion(theirs, ours, variables=d.answer.variables) if d.answer.proportional else Step(theirs, ours)
        )
    verdict = best(decide(step, space) for step in steps)
    if verdict or d.example is None:
        return verdict
    return best(_in_the_example(d, d.example, step, space) for step in steps)


def _in_the_example(d: Result, point: Point, step: Step, space: Space) -> Verdict:
    """At the example's own numbers. A decimal is right if it is the value, rounded to its last place."""
    others = filter(None, (_moved(d, space, point, seed) for seed in range(3)))
    points = [point | {t: other[t] for t in d.answer.variables} for other in others]
    evidence = weigh(step, (Trial(space, where) for where in points or [point]))
    rounded = any(_is_rounded(step.left, found.right) for _, found in evidence.mismatches)
    return HOLDS if rounded else evidence.verdict(step)


def _moved(d: Result, space: Space, point: Point, seed: int) -> Point | None:
    open_variables = [t for t in d.answer.variables if t not in point]
    own = Facts().given(
        [r for r in d.answer.support if not needs(r.expr, point) - {*open_variables}], space.facts.integers
    )
    return replace(space, facts=own).moved(dict.fromkeys(open_variables, np.nan) | point, open_variables, seed)


def _is_rounded(claim: Expr, value: Any) -> bool:
    """To three significant digits or more."""
    places = next((k for k in range(16) if claim.is_Rational and 10**k % claim.q == 0), None)
    return places is not None and abs(claim) * 10**places >= 100 and abs(claim - float(value)) <= 0.5 * 10.0**-places


def _readings(d: Result, claim: Any) -> list[Expr]:
    if isinstance(claim, str) and "\\" not in claim and "{" not in claim:
        try:
            return [d.expression(claim)]
        except ModelError:
            pass  # it may be LaTeX such as `2x`
    return [sides[0] for sides in meanings([claim], Calculus())]


def _named(d: Result, claim: Any) -> list[Expr] | None:
    """The density of `Gamma(a, b)`, in text or LaTeX, under each of the conventions that books have for it."""
    match = _FAMILY.fullmatch(claim) if isinstance(claim, str) and len(d.answer.variables) == 1 else None
    name = re.sub(r"\\(?:math\w+|operatorname|text)|[\\{}\s-]", "", match[1] if match else "")
    if not match or (family := family_named(name)) is None or (name == "Gamma" and "," not in claim):
        return None
    parts = [part.rpartition("=") for part in _split(match[2])]
    if not 0 < len(parts) <= len(family.slots):
        raise Unreadable(f"write {family.usage()}")
    values = [_readings(d, text)[0] for _, _, text in parts]
    keys = [[key.strip()] if key.strip() in names else names for (key, _, _), (names, _, _) in zip(parts, family.slots)]
    if d.answer.law and d.answer.law.family is family:  # the page's own convention
        keys = [[k for k in names if k in dict(d.answer.law.parameters)] or names for names in keys]
    return [family(**dict(zip(chosen, values))).density(d.answer.variables[0]) for chosen in itertools.product(*keys)]


def _split(text: str) -> list[str]:
    """At the commas outside brackets."""
    depths = list(itertools.accumulate((c in "([{") - (c in ")]}") for c in text))
    cuts = [-1, *[k for k, c in enumerate(text) if c == "," and not depths[k] and text[k - 1] != "\\"], len(text)]
    return [text[a + 1 : b] for a, b in itertools.pairwise(cuts)]
