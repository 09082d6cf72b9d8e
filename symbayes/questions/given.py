"""Reading what a question is about, and what it holds fixed."""

from __future__ import annotations

import re
from collections.abc import Sequence

import sympy as sp
from sympy.core.relational import Relational

from symbayes.algebra.build import power, sub
from symbayes.algebra.constants import TWO
from symbayes.algebra.matrices import shape
from symbayes.algebra.nodes import Expr, Kind, Name, Stretch
from symbayes.algebra.relations import NONZERO, NULL, Relation
from symbayes.algebra.substitute import subs, unfold
from symbayes.algebra.trees import depends, free, free_in
from symbayes.calculus.cases import with_indicators
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula, several
from symbayes.joint.variable import Variable
from symbayes.probability.draft import Stuck
from symbayes.questions.asking import Question
from symbayes.steps.chains import results
from symbayes.steps.step import Pair, in_a_sentence, say

Given = Sequence[Formula] | Formula | None  # variables, conditions and equations; by default, the data


def random_quantity(q: Question, text: Formula | Derivation | None, given: Given) -> Expr:
    """An expression in any variables, or in a new observation. With no text, the only variable that is not given."""
    after_data = given is None and bool(q.joint.unknowns)
    listed = ", ".join(str(v.symbol) for v in q.joint.variables)
    if isinstance(text, Derivation):
        return estimator_of(q, text)
    if text is None and after_data:
        return q.quantity(None)
    if text is None:
        left = [v.symbol for v in q.joint.variables if v not in held_fixed(Question(q.setting), given)[0]]
        if len(left) != 1:
            raise ModelError(f"say which quantity is meant; the variables are {listed}")
        return left[0]
    g = q.read(text, numbered=not after_data)
    if new_symbols(q.joint, g):
        return g
    if after_data and depends(g, q.setting.data) and not depends(g, q.unknowns):
        example = f"given=[] or given=['{q.joint.unknowns[0].name}']"
        raise ModelError(f"`{text}` is observed; say what to hold fixed instead, as in {example}")
    if after_data:
        q.quantity(text)  # which complains of one that holds no unknown
    elif not depends(g, [v.name for v in q.joint.variables]):
        raise ModelError(f"`{text}` holds no variable of the model; those are {listed}")
    return g


def new_symbols(joint: Joint, *expressions: Expr) -> list[Variable]:
    """The data whose next observation, such as `x_new`, is in the expressions."""
    used = {s.name for s in free_in(expressions) if s.is_Symbol and s not in joint.constants and not joint.variable(s)}
    return [v for v in joint.data if v.name.name + "_new" in used]


def held_fixed(q: Question, given: Given) -> tuple[list[Variable], list[Relation], list[Expr]]:
    """The variables, the conditions, and the parts of vectors that keep their own values."""
    if given is None:
        return q.joint.data if q.joint.unknowns else [], [], []
    variables, conditions, parts = [], list[Relation](), []
    for item in several(given):
        if isinstance(item, (Relational, sp.And)) or isinstance(item, str) and re.search("[<>=≤≥≠]", item):
            conditions += q.read_condition(item, numbered=True, vectors=True)
        elif v := q.joint.variable(e := q.read(item, numbered=True)) or q.joint.variable(power(e, TWO)):
            variables.append(v)
        elif e.is_Indexed and q.joint.variable(e.base):
            conditions.append(Relation(sub(e, q.variable_named(f"{e.base}_{e.indices[0]}")), NULL))
        elif any(shape(v.symbol) and v.symbol in free(e) for v in q.joint.variables):
            parts.append(e)
        elif e not in q.joint.constants:
            raise ModelError(f"`{item}` is no variable; to fix its value write an equation, such as `{item} == t`")
    return [v for v in q.joint.variables if v in variables], conditions, parts


def estimator_of(q: Question, given: Derivation) -> Expr:
    """The result of a derivation, as an expression in this model's data."""
    e, theirs = given.answer.formula, given.setting
    if given.answer.numerical or given.answer.variables or not isinstance(e, sp.Expr) or unfold(e).has(Stretch):
        raise ModelError(f"an estimator has one value for each sample, and this {given.title.lower()} does not")
    roots = {root.base: power(s, TWO) for s, root in theirs.joint.roots.items()}
    e, *needed = (
        q.joint.lower(subs(unfold(part, Kind.PARAMETER, Kind.ESTIMATE), roots))
        for part in (e, *[r.expr for r in theirs.needed])
    )
    relations = [Relation(part, r.sign) for part, r in zip(needed, theirs.needed)]
    if unmet := [r for r in relations if depends(r.expr, q.setting.data) and not _almost_surely(q, r)]:
        raise Stuck(say("the estimator on the samples that break {}", unmet))
    q.assume([r for r in relations if not depends(r.expr, q.setting.data)], "")
    e, heads = with_indicators(e), [head for head, _ in results(given.items)]
    if not (e.is_Symbol or e.is_Number) or isinstance(e, Name):
        name = Name(heads[0].label if heads and isinstance(heads[0], Name) else "T", e, Kind.STATISTIC)
        known = [
            s
            for s in theirs.joint.constants
            if s in free(e) and s.is_Symbol and s not in theirs.facts.integers and given.title == "Maximum likelihood"
        ]
        what = in_a_sentence(given.title) + " estimator" * given.title.startswith("Maximum")
        text = say(f"The {what}{{}} is {{}}.", say(", with {} known,", known) if known else "", Pair(name, "=", e))
        q.change(estimator=name, preface=(*q.setting.preface, text))
    return e


def _almost_surely(q: Question, relation: Relation) -> bool:
    """Continuous data meet a strict inequality if they meet the weak one."""
    continuous = not any(v.span.discrete for v in q.joint.data)
    return (
        bool(q.facts.decide(relation))
        or continuous
        and (relation.sign == NONZERO or q.facts.nonnegative(relation.expr))
    )
