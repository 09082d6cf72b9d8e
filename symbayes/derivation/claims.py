"""A formula of the user's, compared with a derived result under the model's own facts."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from symbayes.algebra.build import neg, power
from symbayes.algebra.constants import INFINITE, MINUS_ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.trees import free, free_in, names, order
from symbayes.calculus.eliminate import region
from symbayes.derivation.answer import Answer
from symbayes.derivation.values import needs
from symbayes.derivation.written import abbreviates, as_latex, formulas_in, is_coarse, listed, split, unrounded
from symbayes.distributions.family import Distribution, family_named
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.notes.ranges import facts_in
from symbayes.notes.verify import Calculus, best, decide, meanings, same_names
from symbayes.numeric.optimise import Search
from symbayes.numeric.scope import Point
from symbayes.numeric.space import Space
from symbayes.numeric.trial import Trial, weigh
from symbayes.numeric.verdict import HOLDS, Verdict, unchecked
from symbayes.probability.setting import Setting
from symbayes.render.sentences import formulas
from symbayes.steps.step import Item, Proportion, Step
from symbayes.syntax.chains import relation_chains
from symbayes.syntax.tex import tokens
from symbayes.syntax.tree import Unreadable

_FAMILY = re.compile(r"([\\\w{}\s-]+?)\s*(?:\\left)?\((.*?)(?:\\right)?\)\s*", re.DOTALL)
_KEYED = re.compile(r"^(?:\s*(?:\\text\{)?(\w+)\}?\s*=)?(.*)", re.DOTALL)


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
    """Each side of a chain has to be the result."""
    if not isinstance(claim, str):
        return _all_parts(d, claim)
    if re.fullmatch(r"\s*-?\d+,\d+\s*", claim) and len(d.answer.expressions()) == 1:
        claim = claim.replace(",", ".")
    several, sides = len(d.answer.expressions()) > 1, formulas_in(claim)
    verdicts = (_all_parts(d, listed(side.text) if several else side.text, side.proportional) for side in sides)
    verdict = _first_fault(verdicts, "formula {} of the chain differs" * (len(sides) > 1))
    return _range(d, sides[0].span) if verdict and sides[0].span and len(d.answer.variables) == 1 else verdict


def _range(d: Result, text: str) -> Verdict:
    """Each end that the text gives to a density's variable has to be that of the support."""
    (t,), space = d.answer.variables, d.setting.space.covering(d.answer.expressions())
    stated = facts_in(relation_chains(tokens(as_latex(text))))
    if not stated.relations:
        return unchecked("its range could not be read")
    theirs = [Relation(_in_our_symbols(d, r.expr, space, False), r.sign) for r in stated.relations]
    facts = Facts().given([], d.setting.facts.integers)
    spans = [region(t, own, facts, facts.is_integer(t)) for own in (theirs, d.answer.support)]
    plain = replace(d, answer=replace(d.answer, proportional=False, law=None))
    for said, end in ((said, end) for said, end in zip(spans[0][:2], spans[1][:2]) if said not in INFINITE):
        verdict = Verdict("wrong") if end in INFINITE else _one(plain, end, said)
        if not verdict:
            return replace(verdict, reason="the range differs" if verdict.status == "wrong" else verdict.reason)
    return HOLDS


def _first_fault(verdicts: Iterable[Verdict], where: str) -> Verdict:
    for k, verdict in ((k, verdict) for k, verdict in enumerate(verdicts, 1) if not verdict):
        reasons = [where.format(k) * (verdict.status == "wrong"), verdict.reason]
        return replace(verdict, reason="; ".join(filter(None, reasons)))
    return HOLDS


def _all_parts(d: Result, claim: Any, proportional: bool = False) -> Verdict:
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
    if proportional and not answer.variables:
        return unchecked("this result is no density, so `∝` has no variable")
    d = replace(d, answer=replace(answer, proportional=answer.proportional or proportional))
    verdicts = (
        _one(d, e, str(float(x)) if isinstance(x, (float, sp.Float)) else str(x) if type(x) is int else x)
        for e, x in zip(ours, claims)
    )
    return _first_fault(verdicts, "part {} differs" * (len(ours) > 1))


def _one(d: Result, ours: Expr, claim: Any) -> Verdict:
    space = d.setting.space.covering([ours])
    space = replace(space, facts=d.setting.facts.given(d.answer.support))
    try:
        steps = _steps(d, ours, claim, space)
    except Unreadable as error:
        return unchecked(str(error))
    verdict = best(decide(step, space) for step in steps)
    example = {} if d.example is None and not free(ours).difference(d.answer.variables) else d.example
    trials = [] if verdict or example is None else _trials(d, example, space)
    if trials:
        verdict = best(weigh(step, trials).verdict(step) for step in steps)
    if verdict.status != "wrong":
        return verdict
    corners = [_steps(d, ours, text, space) for text in unrounded(claim)] if trials and isinstance(claim, str) else []
    if corners and any(_spans(own, trials) for own in zip(steps, *corners)):
        return unchecked("it is right to one digit, which is too few to tell") if is_coarse(claim) else HOLDS
    return replace(verdict, reason=_difference(d, ours, claim, steps, space, trials))


def _steps(d: Result, ours: Expr, claim: Any, space: Space) -> list[Step]:
    """One for each reading."""
    laws = laws_in(d, claim)
    readings = [law.density(d.answer.variables[0]) for law in laws] or _readings(d, claim)
    theirs = [_in_our_symbols(d, e, space) for e in readings]
    return [
        Proportion(e, ours, variables=d.answer.variables) if d.answer.proportional else Step(e, ours) for e in theirs
    ]


def _in_our_symbols(d: Result, reading: Expr, space: Space, is_density: bool = True) -> Expr:
    """A density may have another letter for its variable."""
    statistics = [name for e in formulas(d.items) for name in names(e) if name.kind is not Kind.ESTIMATE]
    theirs = same_names(reading, [*statistics[::-1], *space.symbols])
    theirs = subs(
        theirs, {s: same for s in free(theirs) for same in space.symbols if shape(same) and same.name == s.name}
    )
    strangers = sorted((s for s in free(theirs) if s.is_Symbol and s not in space.letters), key=order)
    if is_density and len(strangers) == len(d.answer.variables) == 1 and d.answer.variables[0] not in free(theirs):
        return subs(theirs, {strangers[0]: d.answer.variables[0]})
    if strangers:
        symbols = ", ".join(s.name for s in space.symbols)
        raise ModelError(f"`{strangers[0]}` is not a symbol of this model; its symbols are {symbols}")
    return theirs


def _trials(d: Result, point: Point, space: Space) -> list[Trial]:
    """At the example's own numbers."""
    others = filter(None, (_moved(d, space, point, seed) for seed in range(3)))
    points = [point | {t: other[t] for t in d.answer.variables} for other in others]
    return [Trial(space, where) for where in points or [point]]


def _spans(steps: Sequence[Step], trials: list[Trial]) -> bool:
    """Whether at each point the result lies between the values of these formulas."""
    for trial in trials:
        found = [weigh(step, [trial]) for step in steps]
        sides = {bool(np.all(m.left > m.right)) for evidence in found for _, m in evidence.mismatches}
        if len(sides) < 2 and not any(evidence.agreements for evidence in found):
            return False
    return True


def _difference(d: Result, ours: Expr, claim: Any, steps: list[Step], space: Space, trials: list[Trial]) -> str:
    """Where a wrong answer differs, if that is simple to say."""

    def agree(step: Step) -> bool:
        return bool(weigh(step, trials).verdict(step) if trials else decide(step, space))

    if (laws := laws_in(d, claim)) and (law := d.answer.law):
        if laws[0].family is not law.family:
            return f"the family is not {laws[0].name}"
        corners = [laws_in(d, text) for text in unrounded(claim)] if trials and isinstance(claim, str) else []

        def differs(key: str, laws: Sequence[Distribution]) -> bool:
            if key not in laws[0].letters():
                return False
            own = [Step(_in_our_symbols(d, e.letters()[key], space, False), law.letters()[key]) for e in laws]
            return not (agree(own[0]) or corners and _spans(own, trials))

        letters = [[key for key, _ in law.parameters if differs(key, own)] for own in zip(laws, *corners)]
        return " and ".join(f"the parameter `{key}` differs" for key in min(letters, key=len))
    theirs, variables = steps[0].left, d.answer.variables
    if variables and agree(Proportion(theirs, ours, variables=variables)):
        return "only the normalising constant differs; for a kernel, write ∝"
    if shape(ours) or shape(theirs):
        return ""
    changes = {
        "the sign differs": neg(theirs),
        "it is the reciprocal": power(theirs, MINUS_ONE) if theirs != 0 else theirs,
    }
    if found := next((reason for reason, e in changes.items() if not variables and agree(Step(e, ours))), ""):
        return found
    lacking = sorted(s.name for s in free(unfold(ours)) - free(unfold(theirs)) if not s.is_Indexed and not trials)
    return f"it does not depend on {', '.join(lacking)}" * bool(lacking and not d.answer.proportional)


def _moved(d: Result, space: Space, point: Point, seed: int) -> Point | None:
    open_variables = [t for t in d.answer.variables if t not in point]
    own = Facts().given(
        [r for r in d.answer.support if not needs(r.expr, point) - {*open_variables}], space.facts.integers
    )
    return replace(space, facts=own).moved(dict.fromkeys(open_variables, np.nan) | point, open_variables, seed)


def _readings(d: Result, claim: Any) -> list[Expr]:
    if not isinstance(claim, str):
        return [sides[0] for sides in meanings([claim], Calculus())]
    as_text = []
    if "\\" not in claim and "{" not in claim:
        with contextlib.suppress(ModelError):  # it may be LaTeX such as `2x`
            as_text.append(d.expression(claim))
    if as_text and (
        claim.isascii() or free(as_text[0]) <= {*d.setting.space.letters, *free_in(d.answer.expressions())}
    ):
        return as_text
    return [sides[0] for sides in meanings([as_latex(claim)], Calculus())]


def laws_in(d: Result, claim: Any) -> list[Distribution]:
    """`Gamma(a, b)`, in text or LaTeX, under each of the conventions that books have for it."""
    if isinstance(claim, Distribution):
        return [claim.map(d.expression)]
    match = _FAMILY.fullmatch(claim) if isinstance(claim, str) and len(d.answer.variables) == 1 else None
    name, law = (
        re.sub(r"\\(?:math\w+|operatorname|text\w*)|[\\{}\s-]", "", match[1].replace("Γ", "Gamma") if match else ""),
        d.answer.law,
    )
    name = law.name if law and name == law.name.lower() else name
    family = law.family if law and abbreviates(name, law.name) else family_named(name)
    parts = [_KEYED.findall(part)[0] for part in split(match[2])] if match else []
    is_whole = match and min(itertools.accumulate((c == "(") - (c == ")") for c in match[2]), default=0) >= 0
    if not is_whole or family is None or (name == "Gamma" and len(parts) < 2):
        return []
    if not 0 < len(parts) <= len(family.slots):
        raise Unreadable(f"write {family.usage()}")
    values = [_readings(d, text)[0] for _, text in parts]
    keys = [[key] if key in names else names for (key, _), (names, _, _) in zip(parts, family.slots)]
    if law and law.family is family:  # the page's own convention
        keys = [[k for k in names if k in dict(law.parameters)] or names for names in keys]
    return [family(**dict(zip(chosen, values))) for chosen in itertools.product(*keys)]
