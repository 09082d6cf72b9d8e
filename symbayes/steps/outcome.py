"""What can come of an integral or a sum: a value with its lines and conditions, or a proof that it diverges."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

from symbayes.algebra.build import mul
from symbayes.algebra.constants import ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.nodes import Expr, Kind
from symbayes.algebra.relations import Relation
from symbayes.algebra.substitute import unfold
from symbayes.algebra.tidy import reduce_relation
from symbayes.algebra.trees import size
from symbayes.distributions.family import Distribution
from symbayes.steps.display import in_front, times
from symbayes.steps.step import Link, Recalled, Rule, Text, say


@dataclass(frozen=True)
class Diverges:
    reason: Text


@dataclass(frozen=True)
class Solved:
    """The value, the lines that lead to it, and what the integrand is the kernel of, if that has a name."""

    value: Expr
    links: tuple[Link, ...]
    conditions: tuple[Relation, ...] = ()
    kernel: Link | None = None  # the integrand up to a constant, with short names for its parameters
    mass: Expr = ONE  # the integral of that kernel
    law: Distribution | None = None
    of: Expr | None = None  # the function of the variable that has the law, if not the variable itself
    unnamed: Expr | None = None  # the kernel with its parameters written out, from which they are read off
    parts: tuple[Solved, ...] = ()  # the terms of a sum of integrals

    def statements(self) -> list[Recalled]:
        """The identities that were used."""
        return list(dict.fromkeys(fact for link in self.links for fact in link.rule.statements()))

    def scaled(self, c: Expr) -> Solved:
        if c is ONE:
            return self
        links = tuple(link._replace(formula=in_front(c, link.formula)) for link in self.links)
        return replace(self, value=mul(c, self.value), links=links, parts=tuple(p.scaled(c) for p in self.parts))


Outcome = Solved | Diverges | None


def in_one_step(scale: Expr, value: Expr, rule: Rule, conditions: tuple[Relation, ...] = ()) -> Solved:
    return Solved(mul(scale, value), (Link(times(scale, value), rule),), conditions)


def undecided(relations: Iterable[Relation], facts: Facts) -> tuple[Relation, ...] | Diverges:
    """The conditions that the facts leave open, unless they cannot all be met."""
    left: list[Relation] = []
    for relation in relations:
        verdict = facts.decide(relation)
        if verdict is None:
            opened = unfold(relation.expr, Kind.PARAMETER)
            relation = facts.tighten(
                reduce_relation(Relation(opened, relation.sign) if size(opened) < 8 else relation, facts)
            )
            verdict = facts.decide(relation)
        if verdict is False:
            together = [*left, relation] if left else [relation]
            return Diverges(say("it would need {}, which cannot hold", together))
        if verdict is None:
            left.append(relation)
            facts = facts.given([relation])
    return tuple(left)
