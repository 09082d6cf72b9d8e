"""What a family states, and a member of one."""

from __future__ import annotations

import functools
import pkgutil
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

from symbayes.algebra.build import ONE, ZERO, free
from symbayes.algebra.facts import Relation
from symbayes.algebra.nodes import Expr
from symbayes.errors import ModelError
from symbayes.syntax.expressions import conditions, formula, suggestion

_PEOPLE = [
    "Student",
    "Cauchy",
    "Laplace",
    "Pareto",
    "Weibull",
    "Rayleigh",
    "Gaussian",
    "Mises",
    "Bernoulli",
    "Poisson",
    "Dirichlet",
    "Wishart",
]


@dataclass(frozen=True, eq=False)
class Family:
    """A family of distributions; call it with parameters for a member.

    `signature` lists the parameters: those after `*` must be named, `a|b` are alternatives, `a=0` has a default.
    `density` is in `x` and the parameters; `convert` gives one of its letters in terms of an alternative.
    """

    name: str
    signature: str
    density: str
    support: tuple[str, str]
    requires: str = ""
    counts: str = ""  # the parameters that are integers
    discrete: bool = False
    convert: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> Any:
        """A family is known by its name: a copy of it is the family itself."""
        module = "vector" if type(self) is not Family else "scalar"
        return pkgutil.resolve_name, (f"symbayes.distributions.{module}:{self.name}",)

    @property
    def spoken(self) -> str:
        """With its article: "an inverse gamma", "a Poisson"."""
        parts = [w if w in _PEOPLE else w.lower() for w in re.findall("[A-Z][a-z]*", self.name)]
        return ("an " if parts[0][0] in "aeio" else "a ") + " ".join(parts)

    @functools.cached_property
    def slots(self) -> list[tuple[list[str], bool, str]]:
        """Each parameter's alternative names, whether it must be named, and its default."""
        free_part, _, named_part = self.signature.partition("*")
        return [
            (entry.partition("=")[0].split("|"), named, entry.partition("=")[2])
            for part, named in ((free_part, False), (named_part, True))
            for entry in part.replace(",", " ").split()
        ]

    def __call__(self, *args: Any, **keywords: Any) -> Distribution:
        given = {}
        known = [name for names, _, _ in self.slots for name in names]
        if unknown := [k for k in keywords if k not in known]:
            hint = suggestion(unknown[0], known) or f"; write {self.usage()}"
            raise ModelError(f"{self.name} has no parameter `{unknown[0]}`{hint}")
        if len(args) > len(self.slots):
            raise ModelError(f"{self.name} has too many parameters; write {self.usage()}")
        for position, (names, named, default) in enumerate(self.slots):
            chosen = [name for name in names if name in keywords]
            if position < len(args) and named:
                raise ModelError(self._ambiguous(args))
            if len(chosen) + (position < len(args)) > 1:
                raise ModelError(f"{self.name} is given its {' or '.join(names)} twice; write {self.usage()}")
            if chosen or position < len(args):
                given[(chosen or names)[0]] = keywords[chosen[0]] if chosen else args[position]
            elif default:
                given[names[0]] = formula(default)
            else:
                raise ModelError(f"{self.name} needs its {' or '.join(names)}; write {self.usage()}")
        return Distribution(self, tuple(given.items()))

    def letters(self, given: dict[str, Expr]) -> dict[str, Expr]:
        """The parameters, and the density's letters that follow from them."""
        return given | {
            letter: formula(text, **given) for name, (letter, text) in self.convert.items() if name in given
        }

    def density_at(self, x: Expr, letters: dict[str, Expr]) -> Expr:
        return formula(self.density, x=x, **letters)

    def implicit(self, given: dict[str, Expr]) -> dict[str, Expr]:
        """Further letters that the support and the requirements may use."""
        return {}

    def usage(self) -> str:
        parts = [" / ".join(f"{n}=" for n in names) if named else names[0] for names, named, _ in self.slots]
        return f"{self.name}({', '.join(parts)})"

    def _ambiguous(self, args: tuple[Any, ...]) -> str:
        names = max((names for names, _, _ in self.slots), key=len)
        choices = [
            ", ".join(
                f"{name if name in slot else slot[0]}={value}" if named else str(value)
                for value, (slot, named, _) in zip(args, self.slots)
            )
            for name in names
        ]
        written = f"{self.name}({', '.join(map(str, args))})"
        return f"{written}: textbooks disagree on this parameter, so name it. Write " + " or ".join(
            f"{self.name}({choice})" for choice in choices
        )


@dataclass(frozen=True, repr=False)
class Distribution:
    """A family with values for its parameters, perhaps repeated independently over an index."""

    family: Family
    parameters: tuple[tuple[str, Any], ...]
    plate: tuple[Any, ...] | None = None

    @property
    def name(self) -> str:
        return self.family.name

    def over(self, limits: tuple[Any, Any, Any]) -> Distribution:
        """Independent over an index: `Normal(mu, sd=s).over((i, 1, n))`."""
        if not isinstance(limits, (tuple, list, sp.Tuple)) or len(limits) != 3:
            raise ModelError(f"`.over` takes an index and its limits, as in .over((i, 1, n)), not {limits!r}")
        return replace(self, plate=tuple(limits))

    def __getitem__(self, name: str) -> Any:
        """A parameter by its name."""
        return dict(self.parameters)[name] if name in dict(self.parameters) else self.letters()[name]

    def __repr__(self) -> str:
        shown = [f"{n}={v}" if named else str(v) for (n, v), (_, named, _) in zip(self.parameters, self.family.slots)]
        return f"{self.family.name}({', '.join(shown)})" + (f".over({self.plate})" if self.plate else "")

    def map(self, change: Callable[[Any], Any]) -> Distribution:
        plate = self.plate and tuple(map(change, self.plate))
        return Distribution(self.family, tuple((name, change(value)) for name, value in self.parameters), plate)

    def letters(self) -> dict[str, Expr]:
        return self.family.letters(dict(self.parameters))

    def _named(self) -> dict[str, Expr]:
        return dict(self.parameters) | self.family.implicit(dict(self.parameters))

    def density(self, x: Expr) -> Expr:
        return self.family.density_at(x, self.letters())

    def support(self) -> tuple[Expr, Expr]:
        lo, hi = (formula(end, **self._named()) for end in self.family.support)
        return lo, hi

    def requirements(self) -> list[tuple[str, Relation]]:
        """What the parameters must meet, each with the names of those that it is about."""
        given = self._named()
        if given.get("start", ZERO) not in (ZERO, ONE):
            raise ModelError(f"{self}: `start` is 0 (count the failures) or 1 (count the trials)")
        found = []
        for relation in conditions(self.family.requires):
            letters = sorted(free(relation.expr), key=lambda s: s.name)
            if all(s.name in given and given[s.name] not in (sp.oo, -sp.oo) for s in letters):
                found.append((" and ".join(s.name for s in letters), relation.map({s: given[s.name] for s in letters})))
        return found
