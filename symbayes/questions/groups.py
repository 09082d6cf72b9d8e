"""The maximum likelihood estimate of a parameter that has an index."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symbayes.algebra.build import div
from symbayes.algebra.nodes import Average, Expr, Kind, Table
from symbayes.algebra.substitute import swap, unfold
from symbayes.algebra.trees import free, indices_of, node, unindexed, walk
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula
from symbayes.probability.draft import Stuck
from symbayes.probability.modes import best, parameter
from symbayes.probability.updates import apart_from, terms_about
from symbayes.questions.asking import Question
from symbayes.questions.conditional import opened
from symbayes.steps.display import term
from symbayes.steps.step import Definition, say


def indexed_parameter(joint: Joint, given: Sequence[Formula]) -> Expr | None:
    """The one that is asked about, in a model with no unknowns."""
    if len(given) != 1 or joint.unknowns:
        return None
    name = unindexed(e := joint.source.expression(given[0], joint.symbols.copy()))
    return e if name in joint.ranges and name in joint.constants and name not in joint.facts.integers else None


def estimate_of_member(q: Question, asked: Expr) -> Answer:
    name = unindexed(asked)
    net = opened(q, [q.setting.space.member(name)])
    m = parameter(q, net, name)
    letters = [(i, own) for i, own in zip(indices_of(asked), m.plates.indices) if i != own]
    if not all(i.is_Symbol and i not in q.setting.space.symbols for i, _ in letters):
        raise ModelError(
            f"`{asked}`: a question is about one general member, `{m.t}`, whose index gets its value later"
        )
    q.change(aliases={i.name: own for i, own in letters})
    pieces = terms_about(m, net.terms)
    if any(name in free(apart_from(p.total(), m.t)) for p in pieces):
        raise Stuck(say("the maximum in {}, whose members share terms; em({}) finds it numerically", m.t, name))
    q.heading("Maximum")
    _, value = q.run(best, m, pieces, term("ell", [name], (), node(sp.log, net.whole)))
    if value is None:
        raise Stuck(say("the maximum in {}; em({}) finds it numerically", m.t, name))
    q.items.append(Definition(Table.made(f"{name}_hat", value, Kind.DESCRIBED, m.plates), value, final=True))
    value = unfold(value)  # so that an empty group has no mean
    value = swap(value, {e: div(*e.args) for e in walk(value) if type(e) is Average})
    q.change(member=m.plates)
    return Answer(value)
