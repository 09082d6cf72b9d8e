"""Named hypotheses: Bayes' rule, total probability, and a filter on finitely many states."""

from __future__ import annotations

from collections.abc import KeysView, Mapping, Sequence
from typing import Any

from symbayes.algebra.build import add, div, mul, sub
from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import expand, factor, is_zero
from symbayes.algebra.relations import NONNEGATIVE, NULL, Relation
from symbayes.algebra.tidy import orient, reduce_relation, shortest
from symbayes.algebra.trees import free
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.joint.source import Formula
from symbayes.probability.draft import refuse
from symbayes.questions.asking import Question, answered, setting_of
from symbayes.render.terminal import words
from symbayes.steps.display import over, plus, term, times
from symbayes.steps.rules import BAYES, INSERT, SIMPLIFY, TOTAL_PROBABILITY
from symbayes.steps.step import Definition, Pair, say

Chances = Mapping[Any, Formula]  # of each hypothesis, as the user gives them
Belief = dict[str, Expr]
MOST_HYPOTHESES = 200


class Beliefs:
    """Probabilities of named hypotheses, as evidence and actions change them."""

    def __init__(self, q: Question, prior: Chances | Derivation) -> None:
        self.q, self.history = q, tuple[str, ...]()
        self.belief = self.entries(prior.result if isinstance(prior, Derivation) else prior, "the prior", None)
        self.total_one(self.belief, "the prior probabilities")
        q.heading("Hypotheses")
        q.aside("Exactly one of these is true.")
        q.items += [Definition(self.named(h, p), p) for h, p in self.belief.items()]

    def named(self, h: str, value: Expr, *more: str) -> Expr:
        return term("P", [h], (*self.history, *more), value)

    def entries(self, given: object, what: str, keys: KeysView[str] | None) -> Belief:
        if not isinstance(given, Mapping) or not 0 < len(given) <= MOST_HYPOTHESES:
            raise ModelError(f"{what} is a dict from up to {MOST_HYPOTHESES} hypotheses to probabilities")
        found = {str(h): self.q.read(p) for h, p in given.items()}
        if keys is not None and found.keys() != keys:
            odd = min(found.keys() ^ keys)
            raise ModelError(f"{what} {'lacks' if odd in keys else 'has the unknown hypothesis'} `{odd}`")
        self.q.know(self.q.setting.symbols.relations, self.q.setting.symbols.integers)
        for h, p in found.items():
            self.require(Relation(p, NONNEGATIVE), f"{what} of `{h}` is negative")
        return found

    def require(self, relation: Relation, complaint: str) -> None:
        q = self.q
        if free(relation.expr):
            below = self.short(relation.expr).as_numer_denom()[1]
            if below.is_Symbol and q.facts.decide(Relation(below)) is None:  # 1/N is meant with N > 0
                q.require([Relation(below)])
            relation = reduce_relation(relation, q.facts)
        if q.facts.decide(relation) is False:
            raise ModelError(complaint)
        q.require([relation])

    def total_one(self, belief: Belief, what: str) -> None:
        total = shortest(add(*belief.values()), self.q.facts)
        if not is_zero(sub(total, ONE)):
            self.require(Relation(expand(sub(total, ONE)), NULL), words(say(what + " add up to {}, not to 1", total)))

    def short(self, e: Expr) -> Expr:
        return orient(factor(e), self.q.facts)

    def weigh(self, likelihood: Chances, evidence: str) -> Answer:
        chances = self.entries(likelihood, "the likelihood", self.belief.keys())
        self.q.heading("Evidence" if not self.history else f"Update by {evidence}")
        given = {h: term("P", [evidence], (h,), p) for h, p in chances.items()}
        self.q.items += [Definition(given[h], p) for h, p in chances.items()]
        self.q.pose(
            "Find the probability of each hypothesis given the evidence {}, where {}.",
            evidence,
            [Pair(given[h], "=", p) for h, p in chances.items()],
        )
        products = {h: times(given[h], self.named(h, p)) for h, p in self.belief.items()}
        total = self.short(add(*[mul(chances[h], p) for h, p in self.belief.items()]))
        if total is ZERO:
            refuse("the evidence is impossible under every hypothesis, so there is no posterior")
        head = term("P", [evidence], self.history, plus(*products.values()))
        self.q.say("The evidence has the total probability")
        self.q.chain(head).equals(plus(*products.values())).equals(
            plus(*[times(chances[h], p) for h, p in self.belief.items()]), INSERT
        ).equals(total, SIMPLIFY)
        self.q.assume([reduce_relation(Relation(total), self.q.facts)])
        self.q.say("Each hypothesis gets its share of it.")
        after = {h: self.short(div(mul(chances[h], p), total)) for h, p in self.belief.items()}
        for h, p in after.items():
            self.q.chain(self.named(h, over(products[h], plus(*products.values())), evidence)).equals(
                over(products[h], head), BAYES
            ).equals(p, INSERT)
            self.q.mark_result()
        self.belief, self.history = after, (*self.history, evidence)
        return Answer(after)

    def act(self, transition: Mapping[str, Chances], action: str) -> None:
        if not isinstance(transition, Mapping) or set(map(str, transition)) != self.belief.keys():
            raise ModelError("an action gives, for each state, a dict of the probabilities of the next one")
        stays = dict.fromkeys(self.belief, 0)
        whole = {str(h): {**stays, **row} if isinstance(row, Mapping) else row for h, row in transition.items()}
        rows = {h: self.entries(row, f"the move from `{h}`", self.belief.keys()) for h, row in whole.items()}
        for h, row in rows.items():
            self.total_one(row, f"the probabilities of the moves from `{h}`".replace("{", "").replace("}", ""))
        self.q.heading(f"Predict after {action}")
        after = {}
        table = [
            Pair(term("P", [new], (old, action), p), "=", p)
            for old, row in rows.items()
            for new, p in row.items()
            if p is not ZERO
        ]
        self.q.pose("Predict the state after {}, where {}.", action, table)
        for new in self.belief:
            chances = {old: term("P", [new], (old, action), rows[old][new]) for old in self.belief}
            moves = plus(*[times(chances[old], self.named(old, p)) for old, p in self.belief.items()])
            after[new] = self.short(add(*[mul(rows[old][new], p) for old, p in self.belief.items()]))
            chain = self.q.chain(self.named(new, moves, action)).equals(moves, TOTAL_PROBABILITY)
            chain.equals(plus(*[times(rows[old][new], p) for old, p in self.belief.items()]), INSERT).equals(
                after[new], SIMPLIFY
            )
            self.q.mark_result()
        self.belief, self.history = after, (*self.history, action)


def bayes_rule(
    prior: Chances | Derivation, likelihood: Chances, evidence: str = "E", *, check: bool = True
) -> Derivation:
    """The posterior probability of each hypothesis. The prior may be an earlier result of this function."""
    return answered(
        "Posterior probabilities", setting_of(check=check), lambda q: Beliefs(q, prior).weigh(likelihood, str(evidence))
    )


def bayes_filter(prior: Chances | Derivation, steps: Sequence[Mapping[str, Any]], *, check: bool = True) -> Derivation:
    """The belief after each step in turn. A step is `{name: table}`: a reading's likelihood in each state, or for
    an action a dict from each state to the probabilities of the next."""
    if (
        isinstance(steps, (str, Mapping))
        or not steps
        or not all(isinstance(step, Mapping) and len(step) == 1 for step in steps)
    ):
        raise ModelError(
            'the steps are a list such as [{"sense": {"open": 0.6, "shut": 0.2}}, {"push": {"open": {"open": 1}, ...}}]'
        )

    def body(q: Question) -> Answer:
        beliefs = Beliefs(q, prior)
        for ((name, entries),) in (step.items() for step in steps):
            moves = isinstance(entries, Mapping) and any(isinstance(row, Mapping) for row in entries.values())
            (beliefs.act if moves else beliefs.weigh)(entries, str(name))
        return Answer(beliefs.belief)

    return answered("Belief", setting_of(check=check), body)
