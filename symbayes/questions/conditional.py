"""The full conditional of one member."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from symbayes.algebra.build import neg
from symbayes.algebra.constants import ONE
from symbayes.algebra.nodes import Expr
from symbayes.algebra.pieces import Piece, all_settled, negated
from symbayes.algebra.relations import NONNEGATIVE, Relation
from symbayes.algebra.substitute import subs
from symbayes.algebra.trees import unindexed
from symbayes.derivation.answer import Answer
from symbayes.errors import ModelError
from symbayes.joint.joint import Joint
from symbayes.joint.source import Formula, several
from symbayes.joint.variable import Variable
from symbayes.probability.collapse import without
from symbayes.probability.measure import Measure
from symbayes.probability.network import Network, feasible
from symbayes.probability.updates import Update, conditional, member_of
from symbayes.questions.asking import Question
from symbayes.questions.statement import state_model
from symbayes.render.terminal import words
from symbayes.steps.step import say

Collapse = Sequence[Formula] | Formula | None  # the variables that are integrated out


def opened(q: Question, parameters: Sequence[Expr] = ()) -> Network:
    """State the model, for a question about its members."""
    q.change(by_members=True, unknowns=q.unknowns.union(parameters))
    state_model(q)
    net = Network.of(q)
    q.change(tried_where=(*q.setting.tried_where, *feasible(net), *_own_ranges(q.joint)))
    return net


def _own_ranges(joint: Joint) -> list[Relation]:
    """Of the members of a name that has several statements, each of which may have a range of its own."""
    counts = Counter(v.name for v in joint.variables)
    outside = [
        Piece(v.plates, (negated(r),), ONE) for v in joint.variables if counts[v.name] > 1 for r in v.constraints
    ]
    return [Relation(neg(p.total()), NONNEGATIVE) for p in all_settled(outside, joint.facts)]


def unknown_named(q: Question, given: Formula) -> tuple[Variable, dict[str, Expr]]:
    """The statement that a member such as `z[1]` or `mu[k]` belongs to, and the user's letters for its indices."""
    unknowns, e = q.need_unknowns(), q.joint.reading.expression(given, q.setting.symbols)
    e = subs(subs(e, q.joint.arrays), q.joint.roots)
    own = [v for v in q.joint.unknowns if v.name == unindexed(e)]
    if not own:
        raise ModelError(f"`{given}` is not one of the unknowns, {', '.join(map(str, unknowns))}")
    for v in reversed(own):
        pairs = list(zip(e.indices, v.symbol.indices)) if e.is_Indexed else []
        letters = all(
            a == b if b.is_Integer else a.is_Symbol and not q.joint.variable(a) and a not in q.joint.constants
            for a, b in pairs
        )
        if not e.is_Indexed or letters and len(set(e.indices)) == len(e.indices) == len(v.symbol.indices):
            return v, {a.name: b for a, b in pairs if a != b}
    members = " or ".join(f"`{v.symbol}`" for v in own)
    raise ModelError(
        f"`{given}`: a conditional is about one general member, {members}, whose index gets its value later"
    )


def collapsing(q: Question, collapse: Collapse) -> tuple[Network, list[Variable], list[Update]]:
    """The network without those variables, the unknowns that are left, and the distribution of each that is not."""
    q.need_unknowns()
    gone = {unknown_named(q, name)[0].name for name in several(collapse)}
    net, done = q.run(without, opened(q), [v for v in q.joint.unknowns if v.name in gone])
    return net, [v for v in q.joint.unknowns if v.name not in gone], done


def conditional_of(q: Question, net: Network, v: Variable) -> tuple[Answer, Update]:
    """Where there is no normalising constant, the kernel is the answer: a slice step needs no more."""
    q.heading(f"Full conditional of {words(say('{}', v.name))}")
    found = q.run(conditional, net, member_of(q, net, v))
    if found.density is None:
        q.aside("A slice step needs no more than the kernel.")
    return answer_of(q, found), found


def answer_of(q: Question, found: Update) -> Answer:
    q.change(member=found.member.plates)
    return Answer.of(Measure.of([found.factor]))


def full_conditional(q: Question, variable: Formula, collapse: Collapse) -> Answer:
    (v, letters), (net, left, _) = unknown_named(q, variable), collapsing(q, collapse)
    if v not in left:
        raise ModelError(f"`{variable}` is among the variables to collapse")
    q.change(aliases=letters)
    return conditional_of(q, net, v)[0]
