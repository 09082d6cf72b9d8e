"""What a model implies about its constants."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import sympy as sp

from symbayes.algebra.build import neg
from symbayes.algebra.constants import INFINITE
from symbayes.algebra.conversion import condition_of
from symbayes.algebra.facts import Facts
from symbayes.algebra.limits import limit
from symbayes.algebra.nodes import Expr
from symbayes.algebra.polynomial import linear
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, POSITIVE, Relation
from symbayes.algebra.tidy import reduce_relation
from symbayes.algebra.trees import base_exponent, factors, free, walk
from symbayes.numeric.space import Space
from symbayes.steps.step import Span


class Impossible(Exception):
    """No value of the constants makes the requirement hold for every value of the variables."""


def on_constants(
    relation: Relation, facts: Facts, spans: Sequence[Span], is_even: Callable[[Expr], bool]
) -> list[Relation]:
    """What the constants must meet for the relation to hold whatever the variables are."""
    verdict = facts.decide(relation)
    if verdict is None:
        relation = reduce_relation(relation, facts)
        verdict = facts.decide(relation)
    if verdict is not None:
        if not verdict:
            raise Impossible
        return []
    span = next((s for s in reversed(spans) if s.variable in free(relation.expr)), None)
    if span is None or relation.sign not in (POSITIVE, NONNEGATIVE):
        return _by_factor(relation, is_even)
    base, k = base_exponent(relation.expr)
    if k.is_even and not span.discrete:
        return []  # a square is 0 only at single points
    found: list[Relation] = []
    for end, side in ((span.lo, 1), (span.hi, -1)):
        line = linear(relation.expr, span.variable) if end in INFINITE else None
        value = (
            (line[0] if side < 0 else neg(line[0])) if line else limit(relation.expr, span.variable, end, side, facts)
        )
        if value is not None and value != sp.oo:
            sign = relation.sign if span.discrete and end not in INFINITE else NONNEGATIVE
            found += on_constants(Relation(value, sign), facts.given(found), spans, is_even)
    if not linear(relation.expr, span.variable) and not usually_holds(relation, facts.given(found)):
        if not free(relation.expr) - {s for span in spans for s in free(span.variable)}:
            raise Impossible
        found.append(relation)
    return found


def _by_factor(relation: Relation, is_even: Callable[[Expr], bool]) -> list[Relation]:
    """A product that must be positive is taken to have positive factors, as its author would."""
    parts = [base_exponent(part) for part in factors(relation.expr)]
    if relation.sign not in (POSITIVE, NONNEGATIVE) or any(base.is_Number for base, _ in parts):
        return [relation]
    found = []
    for base, k in parts:
        strict = relation.sign == POSITIVE or bool(k.is_Number and k < 0)
        if k.is_even:
            found += [Relation(base, POSITIVE if is_even(base) else NONZERO)] if strict else []
        else:
            found.append(Relation(base, POSITIVE if strict else NONNEGATIVE))
    return found


def usually_holds(relation: Relation, facts: Facts) -> bool:
    """Whether a relation that could not be proved holds at some seeded points."""
    members = [s for r in (relation, *facts.relations) for s in free(r.expr) if s.is_Indexed]
    values = {member: sp.Symbol(str(member)) for member in members}
    integers = [*facts.integers, *[s for member, s in values.items() if facts.is_integer(member)]]
    relation = relation.map(values)
    space = Space(Facts().given([r.map(values) for r in facts.relations], integers)).covering([relation.expr])
    return all(space.holds(point, relation, 1e-12) for point in space.points(12))


def where_real(e: Expr) -> Iterable[Relation]:
    """What makes a user's formula real."""
    for part in walk(e):
        if part.is_Pow and part.args[1].is_Rational and not part.args[1].is_Integer:
            yield Relation(part.args[0], POSITIVE if part.args[1] < 0 else NONNEGATIVE)
        elif part.is_Pow and not part.args[1].is_Rational and not part.args[0].is_Number:
            yield Relation(part.args[0], NONNEGATIVE)
        elif type(part) in (sp.log, sp.gamma, sp.beta):
            yield from map(Relation, part.args)


def needs_to_be_real(e: Expr, facts: Facts) -> Iterator[Relation]:
    """`where_real`, without what the facts settle, or the condition of the case that it stands in."""
    if e.is_Mul:
        facts = facts.given(filter(None, map(condition_of, e.args)))
    for part in e.args if e.is_Add or e.is_Mul else ():
        yield from needs_to_be_real(part, facts)
    if not (e.is_Add or e.is_Mul):
        yield from (r for r in where_real(e) if not facts.decide(r))
