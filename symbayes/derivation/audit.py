"""What a result asserts besides its steps, as more steps for the checker.

The result that the user gets is read back and compared with the formula that was derived, and with the question's
definition in the model as it was written. A density has to total 1 on its support, or to have its family's support.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import call, sub
from symbayes.algebra.constants import ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Linear, shape
from symbayes.algebra.nodes import Cases, Expr, Quantile, Squared, Stretch
from symbayes.algebra.relations import Relation, branches, holds
from symbayes.algebra.substitute import unfold
from symbayes.algebra.trees import free, memo, unindexed, walk
from symbayes.algebra.verbatim import verbatim
from symbayes.calculus.eliminate import region
from symbayes.derivation.answer import Answer
from symbayes.errors import CheckFailed
from symbayes.numeric.check import check
from symbayes.numeric.integrands import is_slow, nesting
from symbayes.numeric.optimise import Search
from symbayes.numeric.space import Space
from symbayes.numeric.verdict import Verdict
from symbayes.probability.setting import Setting
from symbayes.render.terminal import words
from symbayes.steps.chains import chains
from symbayes.steps.display import Role, Term, total
from symbayes.steps.step import Item, Pair, Step, say


def audit(
    items: Sequence[Item], steps: Sequence[Step], answer: Answer, setting: Setting, results: list[Any]
) -> list[Verdict]:
    """A verdict for each step. Raises `CheckFailed` if a step, or anything else that is asserted, is wrong."""
    claims = [*steps, *_of_results(answer, setting, results), *_of_density(answer, setting.facts)] if results else steps
    claims = [*claims, *setting.claims]
    verdicts = check(claims, setting.space)
    require_all(claims, verdicts)
    if setting.indices and (left := [k for k, step in enumerate(steps) if not verdicts[k]]):  # shorter vectors may do
        smaller = replace(setting, facts=setting.facts.without(setting.indices.__contains__)).space
        for k, verdict in zip(left, check([steps[k] for k in left], smaller)):
            verdicts[k] = verdict or verdicts[k]
    for written, made in setting.symbols.rewrites:
        _require(Step(written, made), _rewrite(written, made))
    _check_givens(items, setting)
    return verdicts[: len(steps)]


def require_all(steps: Sequence[Step], verdicts: Sequence[Verdict]) -> None:
    for step, verdict in zip(steps, verdicts):
        _require(step, verdict)


def _require(step: Step, verdict: Verdict) -> None:
    if verdict.status == "wrong":
        line = words(say("{}", Pair(step.left, step.sign if len(step.sign) == 1 else "=", step.right)))
        raise CheckFailed(f"a step failed its check, which is a bug in symbayes: {line}; {verdict!r}")


@memo
def _rewrite(written: Expr, made: Expr) -> Verdict:
    """What the constructors made of the user's formula has its value wherever that has one."""
    letters = {sp.Symbol(str(s)): s for s in free(written) if s.is_Indexed}
    return check([Step(verbatim(written, letters), verbatim(made, letters))], Space(Facts()))[0]


def _has(e: Expr, kinds: tuple[type, ...]) -> bool:
    return any(isinstance(part, kinds) for part in walk(unfold(e)))


def _of_results(answer: Answer, setting: Setting, results: list[Any]) -> Iterator[Step]:
    known = [answer.definition, answer.definition and answer.definition.definition]
    direct = [k.expressions() for k in known if k and not isinstance(k.formula, Search) and k.at is None]
    roots = {v.name for v in answer.variables if type(v) is sp.Symbol}  # a density of σ holds σ itself, and no σ²
    letters = {s: e for s, e in setting.symbols.theirs.items() if not (isinstance(s, Squared) and s.root.name in roots)}
    for ours, theirs, *definitions in zip(answer.expressions(), results, *direct):
        if not isinstance(ours, sp.Expr) or shape(ours) or _has(ours, (Linear,)):
            continue
        read = verbatim(theirs, letters)
        if type(read) is Stretch:
            yield from map(Step, read.args, unfold(ours).args)
        elif not _has(ours, (Stretch,)):
            yield Step(read, ours)
            forms = [part for part in walk(ours) if answer.variables and type(part) is Cases]
            jumps = [r.expr for form in forms for _, when in branches(form) for r in when]
            away = tuple(
                Relation(sub(call(sp.Abs, e), sp.Rational(1, 50))) for e in jumps
            )  # a slope is found from both sides
            yield from (Step(read, e, where=away) for e in definitions if nesting(e) <= 2 and not _has(e, (Quantile,)))


def _of_density(answer: Answer, facts: Facts) -> Iterator[Step]:
    t = answer.variables[0] if len(answer.variables) == 1 else None
    if t is None or not t.is_Symbol or shape(t) or answer.proportional or answer.improper or answer.leaks:
        return
    lo, hi, _, unsolved = region(t, answer.support, facts, facts.is_integer(t))
    if answer.law:
        yield from (Step(*ends) for ends in zip((lo, hi), answer.law.support()) if ends[0] != ends[1])
        if needs := [r for _, r in answer.law.requirements() if not facts.decide(r)]:
            yield Step(holds(needs), ONE)
    elif not (unsolved or is_slow(answer.formula)):
        yield Step(total(answer.formula, t, lo, hi, facts.is_integer(t), answer.atoms), ONE)


def _check_givens(items: Sequence[Item], setting: Setting) -> None:
    """The name of a posterior lists every variable that its formula depends on."""
    variables = {unindexed(s) for s in (*setting.unknowns, *setting.data)}
    for chain in chains(items):
        head = chain[0].left if isinstance(chain, list) and chain[-1].final else None
        if isinstance(chain, list) and isinstance(head, Term) and head.label.head is Role.POSTERIOR:
            listed = frozenset().union(*map(free, (*head.label.args, *head.label.given)))
            if unlisted := sorted((free(chain[-1].right) & variables) - listed, key=str):
                raise CheckFailed(
                    words(say("{} depends on {} and does not say so, which is a bug in symbayes", head, unlisted))
                )
