"""`sympy.stats` variables as distributions. Only their parameters and densities are read, never their moments."""

from __future__ import annotations

from typing import Any

import sympy as sp

from symbayes.algebra.nodes import Expr
from symbayes.distributions import scalar as ours
from symbayes.distributions.family import FAMILIES, Distribution, Family
from symbayes.errors import ModelError


def _member(family: Family, values: tuple[Expr, ...]) -> Distribution | None:
    """In `in_sympy`, a number is an argument that must have that value, and `a=1` a parameter that SymPy lacks."""
    words = family.in_sympy.split()[1:]
    if any(word.isdigit() and value != int(word) for word, value in zip(words, values)):
        return None
    fixed = {name: sp.Integer(number) for name, _, number in (word.partition("=") for word in words) if number}
    return family(**{word: value for word, value in zip(words, values) if word.isalpha()}, **fixed)


def from_stats(variable: Expr, key: Expr) -> Distribution:
    theirs: Any = getattr(variable.pspace, "distribution", None)
    name = type(theirs).__name__.removesuffix("Distribution")
    if name == "Compound":  # its parameters are other random variables
        theirs = theirs.args[0]
        name = type(theirs).__name__.removesuffix("Distribution")
    family = next((f for f in FAMILIES.values() if f.in_sympy.partition(" ")[0] == name), None)
    if family and (found := _member(family, theirs.args)):
        return found
    support = getattr(theirs, "set", None) if family is None else None
    if isinstance(support, sp.Interval):
        return ours.Density(theirs.pdf(key), support.start, support.end)
    if support in (sp.S.Naturals, sp.S.Naturals0):
        return ours.Mass(theirs.pdf(key), support.inf, sp.oo)
    raise ModelError(f"{key}: sympy.stats' {name} cannot be read; write its formula with sb.Density or sb.Mass")
