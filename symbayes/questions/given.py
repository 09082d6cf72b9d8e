"""Reading what a question is about, and what it holds fixed."""

from __future__ import annotations

import re
from collections.abc import Sequence

import sympy as sp
from sympy.core.relational import Relational

from symbayes.algebra.build import power
from symbayes.algebra.constants import TWO
from symbayes.algebra.matrices import as_quadratic_form
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import depends, free_in
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula, several
from symbayes.joint.variable import Variable
from symbayes.questions.asking import Question

Given = Sequence[Formula] | Formula | None  # variables, conditions and equations; by default, the data


def random_quantity(q: Question, text: Formula | None, given: Given) -> Expr:
    """An expression in any variables, or in a new observation. With no text, the only variable that is not given."""
    after_data = given is None and bool(q.joint.unknowns)
    listed = ", ".join(str(v.symbol) for v in q.joint.variables)
    if text is None and after_data:
        return q.quantity(None)
    if text is None:
        left = [v.symbol for v in q.joint.variables if v not in held_fixed(q, given)[0]]
        if len(left) != 1:
            raise ModelError(f"say which quantity is meant; the variables are {listed}")
        return left[0]
    g = as_quadratic_form(q.read(text, numbered=not after_data))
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


def held_fixed(q: Question, given: Given) -> tuple[list[Variable], list[Relation]]:
    """The variables, and the conditions."""
    if given is None:
        return q.joint.data if q.joint.unknowns else [], []
    variables, conditions = [], list[Relation]()
    for item in several(given):
        if isinstance(item, (Relational, sp.And)) or isinstance(item, str) and re.search("[<>=≤≥≠]", item):
            conditions += q.read_condition(item, numbered=True)
        elif v := q.joint.variable(e := q.read(item)) or q.joint.variable(power(e, TWO)):
            variables.append(v)
        elif e not in q.joint.constants:
            raise ModelError(f"`{item}` is no variable; to fix its value write an equation, such as `{item} == t`")
    return [v for v in q.joint.variables if v in variables], conditions
