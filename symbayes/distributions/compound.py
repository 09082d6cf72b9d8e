"""Distributions that are made of others."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, call, mul, sub
from symbayes.algebra.constants import INFINITE, ONE
from symbayes.algebra.facts import Facts
from symbayes.algebra.matrices import Entries
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import same
from symbayes.algebra.relations import NONNEGATIVE, Relation, less
from symbayes.distributions.family import Compound, Distribution, Origin
from symbayes.distributions.scalar import REALS
from symbayes.errors import ModelError


def _require_parts(name: str, usage: str, parts: object) -> tuple[Distribution, ...]:
    if not (isinstance(parts, (list, tuple)) and parts and all(isinstance(part, Distribution) for part in parts)):
        raise ModelError(f"{name} is made of other distributions; write {usage}")
    for part in parts:
        if part.family.arrays or part.family.origin in (Origin.KERNEL, Origin.LIKELIHOOD) or part.plates:
            raise ModelError(f"{name} takes distributions of one number that have their constants, and {part} is none")
    return tuple(parts)


def _extreme(kind: type, ends: Iterable[Expr]) -> Expr:
    found, lost = list(dict.fromkeys(ends)), -sp.oo if kind is sp.Max else sp.oo
    return -lost if -lost in found else Facts().extreme(kind, [end for end in found if end != lost] or [lost])


class _Truncated(Compound):
    def __call__(self, part: Any = None, *args: Any, **keywords: Any) -> Distribution:
        parts = _require_parts(self.name, "Truncated(Normal(0, sd=1), lower=0)", [part])
        return replace(super().__call__(*args, **keywords), parts=parts)

    def combine(self, d: Distribution, x: Expr) -> Expr:
        return d.parts[0].density(x)

    def reach(self, d: Distribution) -> tuple[Expr, Expr]:
        (lo, hi), lower, upper = d.parts[0].support(), d["lower"], d["upper"]
        if d.discrete:
            lower, upper = (
                call(kind, e) if e.is_Rational else e for kind, e in ((sp.ceiling, lower), (sp.floor, upper))
            )
        return _extreme(sp.Max, (lo, lower)), _extreme(sp.Min, (hi, upper))

    def needs(self, d: Distribution) -> list[tuple[str, Relation]]:
        (lo, hi), lower, upper = d.parts[0].support(), d["lower"], d["upper"]
        pairs = [pair for pair in ((lower, upper), (lo, upper), (lower, hi)) if INFINITE.isdisjoint(pair)]
        return [("lower and upper ends", less(a, b, not d.discrete)) for a, b in pairs]

    def written(self, d: Distribution) -> list[str]:
        return [repr(d.parts[0]), *[f"{name}={end}" for name, end in d.parameters if end not in INFINITE]]


class _Mixture(Compound):
    def __call__(self, *args: Any, **keywords: Any) -> Distribution:
        usage = "Mixture([w, 1 - w], [Normal(0, sd=1), Normal(m, sd=s)])"
        weights, components = args if len(args) == 2 and not keywords else (None, None)
        parts = _require_parts(self.name, usage, components)
        weights = [row[0] for row in weights.args] if type(weights) is Entries else weights
        if not isinstance(weights, (list, tuple)) or len(weights) != len(parts):
            raise ModelError(f"Mixture takes a list with one weight for each distribution; write {usage}")
        if len({part.discrete for part in parts}) > 1:
            raise ModelError(
                "a mixture of a mass and a density has no density; write it with a switch, as in "
                "`z ~ Bernoulli(w); b ~ Normal(0, sd=t); mu = z*b`"
            )
        return Distribution(self, tuple((f"w{k}", w) for k, w in enumerate(weights, 1)), parts=parts)

    def combine(self, d: Distribution, x: Expr) -> Expr:
        """Each part is 0 outside its own support."""
        (first, last), found = self.reach(d), []
        for (_, w), part in zip(d.parameters, d.parts):
            lo, hi = part.support()
            inside = [sub(x, lo)] * (lo != first) + [sub(hi, x)] * (hi != last)
            found.append(mul(w, part.density(x), *[call(Indicator, e) for e in inside]))
        return add(*found)

    def reach(self, d: Distribution) -> tuple[Expr, Expr]:
        lows, highs = zip(*[part.support() for part in d.parts])
        return _extreme(sp.Min, lows), _extreme(sp.Max, highs)

    def needs(self, d: Distribution) -> list[tuple[str, Relation]]:
        weights = [w for _, w in d.parameters]
        if not same(total := add(*weights), ONE):
            raise ModelError(f"{d}: the weights add up to {total}, not to 1; write the last as 1 minus the others")
        return [("weight", Relation(w, NONNEGATIVE)) for w in weights]

    def written(self, d: Distribution) -> list[str]:
        return [str([w for _, w in d.parameters]), str(list(d.parts))]


Truncated = _Truncated("Truncated", "*, lower=-oo, upper=oo", "", REALS, origin=Origin.KERNEL)
Mixture = _Mixture("Mixture", "", "", REALS, origin=Origin.PARTS)
