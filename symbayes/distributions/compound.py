"""Distributions that are made of others."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import add, call, mul, power, sub
from symbayes.algebra.constants import INFINITE, ONE, ZERO
from symbayes.algebra.facts import Facts
from symbayes.algebra.functions import is_at
from symbayes.algebra.matrices import Entries
from symbayes.algebra.nodes import Expr, Indicator
from symbayes.algebra.polynomial import same
from symbayes.algebra.relations import NONNEGATIVE, NONZERO, Relation, less
from symbayes.distributions.family import Compound, Distribution, MassOf, Origin
from symbayes.distributions.scalar import REALS, Point
from symbayes.errors import ModelError


def _require_parts(name: str, usage: str, parts: object) -> tuple[Distribution, ...]:
    if not (isinstance(parts, (list, tuple)) and parts and all(isinstance(part, Distribution) for part in parts)):
        raise ModelError(f"{name} is made of other distributions; write {usage}")
    for part in parts:
        if part.family.arrays or part.family.origin in (Origin.KERNEL, Origin.LIKELIHOOD) or part.plates or part.atoms:
            raise ModelError(
                f"{name} cannot be made of {part}; its parts are plain densities or mass functions of one number"
            )
    return tuple(parts)


def _extreme(kind: type, ends: Iterable[Expr]) -> Expr:
    found, lost = list(dict.fromkeys(ends)), -sp.oo if kind is sp.Max else sp.oo
    return -lost if -lost in found else Facts().extreme(kind, [end for end in found if end != lost] or [lost])


class _Truncated(Compound):
    def __call__(self, part: Any = None, *args: Any, **keywords: Any) -> Distribution:
        parts = _require_parts(self.name, f"{self.name}(Normal(0, sd=1), lower=0)", [part])
        return replace(super().__call__(*args, **keywords), parts=parts)

    def combine(self, d: Distribution, x: Expr, mass: MassOf) -> Expr:
        return d.parts[0].density(x, mass)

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


class _Censored(_Truncated):
    def atoms(self, d: Distribution) -> tuple[Expr, ...]:
        return tuple(end for _, end in d.parameters if end not in INFINITE)

    def reach(self, d: Distribution) -> tuple[Expr, Expr]:
        lo, hi = (own if end in INFINITE else end for own, (_, end) in zip(d.parts[0].support(), d.parameters))
        return lo, hi

    def needs(self, d: Distribution) -> list[tuple[str, Relation]]:
        """Each bound is inside the support."""
        lo, hi = d.parts[0].support()
        ends = [lo, *self.atoms(d), hi]
        pairs = [pair for pair in itertools.pairwise(ends) if INFINITE.isdisjoint(pair)]
        return [("lower and upper ends", less(a, b)) for a, b in pairs]

    def combine(self, d: Distribution, x: Expr, mass: MassOf) -> Expr:
        (part,), (lo, hi) = d.parts, d.parts[0].support()
        tails = {d["lower"]: (lo, d["lower"]), d["upper"]: (d["upper"], hi)}
        return _with_masses(
            part.density(x, mass), x, {end: mass(part, *tails[end]) for end in self.atoms(d)}, d.discrete
        )


def _with_masses(density: Expr, x: Expr, masses: dict[Expr, Expr], discrete: bool) -> Expr:
    """As a product of powers, which a sample's likelihood multiplies out; for counts, as a sum."""
    switches = {is_at(x, point): mass for point, mass in masses.items()}
    elsewhere = sub(ONE, add(*switches))
    if discrete:
        return add(mul(density, elsewhere), *map(mul, switches, switches.values()))
    return mul(power(density, elsewhere), *map(power, switches.values(), switches))


class _Mixture(Compound):
    def __call__(self, *args: Any, **keywords: Any) -> Distribution:
        usage = "Mixture([w, 1 - w], [Normal(0, sd=1), Normal(m, sd=s)])"
        weights, components = args if len(args) == 2 and not keywords else (None, None)
        parts = _require_parts(self.name, usage, components)
        weights = [row[0] for row in weights.args] if type(weights) is Entries else weights
        if not isinstance(weights, (list, tuple)) or len(weights) != len(parts):
            raise ModelError(f"Mixture takes a list with one weight for each distribution; write {usage}")
        if len({part.discrete for part in parts if part.family is not Point}) > 1:
            raise ModelError("a mixture is of densities or of mass functions; only `Point` goes with both")
        return Distribution(self, tuple((f"w{k}", w) for k, w in enumerate(weights, 1)), parts=parts)

    def atoms(self, d: Distribution) -> tuple[Expr, ...]:
        return tuple(dict.fromkeys(part["c"] for part in d.parts if part.family is Point))

    def combine(self, d: Distribution, x: Expr, mass: MassOf) -> Expr:
        """Each part is 0 outside its own support."""
        (first, last), found, masses = self.reach(d), [], dict.fromkeys(d.atoms, ZERO)
        for (_, w), part in zip(d.parameters, d.parts):
            lo, hi = part.support()
            inside = [sub(x, lo)] * (lo != first) + [sub(hi, x)] * (hi != last)
            if part.family is Point and masses:
                masses[lo] = add(masses[lo], w)
            else:
                found.append(mul(w, part.density(x, mass), *[call(Indicator, e) for e in inside]))
        return _with_masses(add(*found), x, masses, False)

    def reach(self, d: Distribution) -> tuple[Expr, Expr]:
        lows, highs = zip(*[part.support() for part in d.parts])
        return _extreme(sp.Min, lows), _extreme(sp.Max, highs)

    def needs(self, d: Distribution) -> list[tuple[str, Relation]]:
        weights = [w for _, w in d.parameters]
        if not same(total := add(*weights), ONE):
            raise ModelError(f"{d}: the weights add up to {total}, not to 1; write the last as 1 minus the others")
        apart = [("points", Relation(sub(a, b), NONZERO)) for a, b in itertools.combinations(d.atoms, 2)]
        return [*[("weight", Relation(w, NONNEGATIVE)) for w in weights], *apart]

    def written(self, d: Distribution) -> list[str]:
        return [str([w for _, w in d.parameters]), str(list(d.parts))]


Truncated = _Truncated("Truncated", "*, lower=-oo, upper=oo", "", REALS, origin=Origin.KERNEL)
Censored = _Censored("Censored", "*, lower=-oo, upper=oo", "", REALS, origin=Origin.PARTS)
Mixture = _Mixture("Mixture", "", "", REALS, origin=Origin.PARTS)
