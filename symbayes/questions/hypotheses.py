"""Named hypotheses: Bayes' rule, total probability, and a filter on finitely many states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from symbayes.algebra.build import ONE, ZERO, add, div, free, mul, sub
from symbayes.algebra.facts import NONNEGATIVE, NULL, Facts, Relation
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plain import Symbols
from symbayes.algebra.polynomial import expand, factor, is_zero
from symbayes.algebra.tidy import orient, reduce_relation, shortest
from symbayes.derivation.answer import Answer
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError
from symbayes.questions.work import Sheet
from symbayes.render.terminal import words
from symbayes.steps.shown import over, plus, term, times
from symbayes.steps.step import Definition, say

Belief = dict[str, Expr]
MOST_HYPOTHESES = 200


class Table(Sheet):
    """Probabilities of named hypotheses, as evidence and actions change them."""

    def __init__(self, title: str, prior: Any, check: bool) -> None:
        super().__init__(title, Facts(), Symbols(), check)
        self.history: tuple[Any, ...] = ()
        self.belief = self.entries(prior.result if isinstance(prior, Derivation) else prior, "the prior", None)
        self.total_one(self.belief, "the prior probabilities")
        self.heading("Hypotheses")
        self.aside("Exactly one of these is true.")
        self.items += [Definition(self.named(h, p), p) for h, p in self.belief.items()]

    def named(self, h: str, value: Expr, *more: Any) -> Expr:
        return term("P", [h], (*self.history, *more), value)

    def entries(self, given: Any, what: str, keys: Any) -> Belief:
        if not isinstance(given, Mapping) or not 0 < len(given) <= MOST_HYPOTHESES:
            raise ModelError(f"{what} is a dict from up to {MOST_HYPOTHESES} hypotheses to probabilities")
        found = {str(h): self.source.expression(p, self.symbols) for h, p in given.items()}
        if keys is not None and found.keys() != keys:
            odd = min(found.keys() ^ keys)
            raise ModelError(f"{what} {'lacks' if odd in keys else 'has the unknown hypothesis'} `{odd}`")
        self.facts = self.facts.given(self.symbols.relations, self.symbols.integers)
        for h, p in found.items():
            self.require(Relation(p, NONNEGATIVE), f"{what} of `{h}` is negative")
        return found

    def require(self, relation: Relation, complaint: str) -> None:
        for part in orient(factor(relation.expr), self.facts).as_numer_denom()[1:] if free(relation.expr) else ():
            if part.is_Symbol and self.facts.decide(Relation(part)) is None:  # 1/N is meant with N > 0
                self.facts = self.facts.given([Relation(part)])
                self.stated.append(Relation(part))
        relation = reduce_relation(relation, self.facts) if free(relation.expr) else relation
        verdict = self.facts.decide(relation)
        if verdict is False:
            raise ModelError(complaint)
        if verdict is None:
            self.facts = self.facts.given([relation])
            self.stated.append(relation)

    def total_one(self, belief: Belief, what: str) -> None:
        total = shortest(add(*belief.values()), self.facts)
        if not is_zero(sub(total, ONE)):
            self.require(Relation(expand(sub(total, ONE)), NULL), words(say(what + " add up to {}, not to 1", total)))

    def short(self, e: Expr) -> Expr:
        return orient(factor(e), self.facts)

    def weigh(self, likelihood: Any, evidence: str) -> None:
        chances = self.entries(likelihood, "the likelihood", self.belief.keys())
        self.heading("Evidence" if not self.history else f"Update by {evidence}")
        given = {h: term("P", [evidence], (h,), p) for h, p in chances.items()}
        self.items += [Definition(given[h], p) for h, p in chances.items()]
        products = {h: times(given[h], self.named(h, p)) for h, p in self.belief.items()}
        total = self.short(add(*[mul(chances[h], p) for h, p in self.belief.items()]))
        if total is ZERO:
            self.refuse("the evidence is impossible under every hypothesis, so there is no posterior")
        head = term("P", [evidence], self.history, plus(*products.values()))
        self.say("The evidence has the total probability")
        self.chain(head).equals(plus(*products.values())).equals(
            plus(*[times(chances[h], p) for h, p in self.belief.items()]), "insert"
        ).equals(total, "simplify")
        self.assume([reduce_relation(Relation(total), self.facts)])
        self.say("Each hypothesis gets its share of it.")
        after = {h: self.short(div(mul(chances[h], p), total)) for h, p in self.belief.items()}
        for h, p in after.items():
            self.chain(self.named(h, over(products[h], plus(*products.values())), evidence)).equals(
                over(products[h], head), "Bayes' rule"
            ).equals(p, "insert")
            self.mark_result()
        self.belief, self.history = after, (*self.history, evidence)

    def act(self, transition: Any, action: str) -> None:
        if not isinstance(transition, Mapping) or set(map(str, transition)) != self.belief.keys():
            raise ModelError("an action gives, for each state, a dict of the probabilities of the next one")
        rows = {
            str(h): self.entries(
                {**dict.fromkeys(self.belief, 0), **row} if isinstance(row, Mapping) else row,
                f"the move from `{h}`",
                self.belief.keys(),
            )
            for h, row in transition.items()
        }
        for h, row in rows.items():
            self.total_one(row, f"the probabilities of the moves from `{h}`".replace("{", "").replace("}", ""))
        self.heading(f"Predict after {action}")
        after = {}
        for new in self.belief:
            moves = plus(
                *[
                    times(term("P", [new], (old, action), rows[old][new]), self.named(old, p))
                    for old, p in self.belief.items()
                ]
            )
            after[new] = self.short(add(*[mul(rows[old][new], p) for old, p in self.belief.items()]))
            chain = self.chain(self.named(new, moves, action)).equals(moves, "total probability")
            chain.equals(plus(*[times(rows[old][new], p) for old, p in self.belief.items()]), "insert").equals(
                after[new], "simplify"
            )
            self.mark_result()
        self.belief, self.history = after, (*self.history, action)


def bayes_rule(prior: Any, likelihood: Any, evidence: str = "E", *, check: bool = True) -> Derivation:
    """The posterior probability of each hypothesis. The prior may be an earlier result of this function."""
    table = Table("Posterior probabilities", prior, check)
    table.weigh(likelihood, str(evidence))
    return table.finish(Answer(table.belief))


def bayes_filter(prior: Any, steps: Sequence[Any], *, check: bool = True) -> Derivation:
    """The belief after each step in turn. A step is `{name: table}`: a reading's likelihood in each state, or for
    an action a dict from each state to the probabilities of the next."""
    table = Table("Belief", prior, check)
    if (
        isinstance(steps, (str, Mapping))
        or not steps
        or not all(isinstance(step, Mapping) and len(step) == 1 for step in steps)
    ):
        raise ModelError(
            'the steps are a list such as [{"sense": {"open": 0.6, "shut": 0.2}}, {"push": {"open": {"open": 1}, ...}}]'
        )
    for ((name, entries),) in (step.items() for step in steps):
        moves = isinstance(entries, Mapping) and any(isinstance(row, Mapping) for row in entries.values())
        (table.act if moves else table.weigh)(entries, str(name))
    return table.finish(Answer(table.belief))
