"""What a family states, and a member of one."""

from __future__ import annotations

import abc
import enum
import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.constants import ONE, ZERO
from symbayes.algebra.matrices import Domain, Shape, columns, rows, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plate, Plates
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import free
from symbayes.errors import ModelError
from symbayes.syntax.expressions import conditions, formula, read, suggestion


class Origin(enum.Enum):
    """Where a family's density comes from."""

    NAMED = enum.auto()
    WRITTEN = enum.auto()  # the user's formula, in the variable that it is given to
    PARTS = enum.auto()  # the densities of other distributions
    KERNEL = enum.auto()  # the same, up to a constant
    LIKELIHOOD = enum.auto()  # it follows from the likelihood, and `Model` turns it into a kernel


class Summary(enum.StrEnum):
    MEAN = enum.auto()
    VARIANCE = enum.auto()
    MODE = enum.auto()


class Slot(NamedTuple):
    """One parameter of a family."""

    names: list[str]  # alternatives
    named: bool  # it cannot be given by its position
    default: str


Summarise = Callable[..., tuple[Expr, list[Relation]]]  # a formula in a family's letters, and what it needs
MassOf = Callable[["Distribution", Expr, Expr], Expr]  # the probability of a range
FAMILIES: dict[str, Family] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """All that is known about a family of distributions; call it with parameters for a member.

    `signature` lists the parameters: those after `*` must be named, `a|b` are alternatives, `a=0` has a default.
    `density` is in `x`, the parameters, and the size `d` of any vector among them.
    """

    name: str
    signature: str
    density: str | Callable[..., Expr]
    support: tuple[str, str]
    requires: str = ""
    counts: str = ""  # the parameters that are integers
    _: KW_ONLY
    discrete: bool = False
    origin: Origin = Origin.NAMED
    convert: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # a letter, in terms of an alternative
    arrays: Mapping[str, Domain] = field(default_factory=dict)  # the vector and matrix parameters
    values: Domain | None = None  # of a variable that is a vector or a matrix
    across: str = ""  # the parameter that gives such a matrix its number of columns
    summaries: Mapping[Summary, Summarise] = field(default_factory=dict)  # those that are quoted, and not derived
    scatter: Callable[..., Expr] | None = None  # of an array: see `distributions.vector`
    log_mean: Callable[..., Expr | None] | None = None  # the mean of the logarithm of a statistic of an array
    image: Callable[..., Distribution | None] | None = (
        None  # the distribution of left·x·right + shift, if it has a name
    )
    inverted: Callable[..., Distribution] | None = None  # the distribution of a matrix's inverse
    symmetric: bool = False  # about its one peak
    within: Callable[..., Distribution | None] | None = None  # a member, as one of a wider family
    among: Callable[..., Mapping[str, Expr] | None] | None = None  # its parameters, if a member of that one is its own
    like: Callable[..., Mapping[str, Expr]] | None = None  # its parameters for any member of that one
    called: str = ""  # in a sentence, if that is not its name in small letters
    aliases: str = ""  # what books call it besides
    notation: str = ""  # how a member is printed, if not by the family's name: a letter, then its parameters
    in_sympy: str = ""  # its name in `sympy.stats`, then the arguments there

    def __post_init__(self) -> None:
        FAMILIES[self.name] = self

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[[str], Family | None], tuple[str]]:
        """A family is known by its name: a copy of it is the family itself."""
        return family_named, (self.name,)

    @property
    def noun(self) -> str:
        return self.called or " ".join(re.findall("[A-Z][a-z]*", self.name)).lower()

    @property
    def spoken(self) -> str:
        """With its article: "an inverse gamma", "a Poisson"."""
        return ("an " if self.noun[0] in "aeio" else "a ") + self.noun

    @functools.cached_property
    def slots(self) -> list[Slot]:
        free_part, _, named_part = self.signature.partition("*")
        return [
            Slot(entry.partition("=")[0].split("|"), named, entry.partition("=")[2])
            for part, named in ((free_part, False), (named_part, True))
            for entry in part.replace(",", " ").split()
        ]

    def __call__(self, *args: Any, **keywords: Any) -> Distribution:
        if any(isinstance(a, Distribution) for a in (*args, *keywords.values())):
            raise ModelError(f"a parameter of {self.name} is no distribution; name it, and give it its own `~`")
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

    def sizes(self, given: Mapping[str, Expr]) -> tuple[Expr | None, Expr | None]:
        """The rows of the first array among the parameters, and the columns of the variable if it has its own."""
        arrays = {name: given[name] for name in self.arrays if shape(given.get(name, ZERO))}
        height = next((rows(e) for name, e in arrays.items() if name != self.across), None)
        wide = (columns(e) for name, e in arrays.items() if name == self.across or self.arrays[name] is Domain.REAL)
        return height, next(wide, None) if self.across else ONE

    def shape_of(self, given: Mapping[str, Expr]) -> Shape | None:
        """Of a variable with these parameters, if they tell."""
        height, width = self.sizes(given)
        if not self.values or height is None or width is None:
            return None
        return height, height if self.values is Domain.DEFINITE else width

    def usage(self) -> str:
        parts = [" / ".join(f"{n}=" for n in names) if named else names[0] for names, named, _ in self.slots]
        return f"{self.name}({', '.join(parts)})"

    def _ambiguous(self, args: tuple[Expr, ...]) -> str:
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


class Compound(Family, abc.ABC):
    """A way to make a distribution of others, its `parts`."""

    @abc.abstractmethod
    def combine(self, d: Distribution, x: Expr, mass: MassOf) -> Expr:
        """The density."""

    def atoms(self, d: Distribution) -> tuple[Expr, ...]:
        """The points that have a mass, where the rest has a density."""
        return ()

    @abc.abstractmethod
    def reach(self, d: Distribution) -> tuple[Expr, Expr]:
        """The ends of the support."""

    @abc.abstractmethod
    def needs(self, d: Distribution) -> list[tuple[str, Relation]]:
        """As `Distribution.requirements`."""

    @abc.abstractmethod
    def written(self, d: Distribution) -> list[str]:
        """The arguments, as the user writes them."""


def family_named(name: str) -> Family | None:
    """The family with this name or alias."""
    return FAMILIES.get(name) or next((f for f in FAMILIES.values() if name in f.aliases.split()), None)


@dataclass(frozen=True, repr=False)
class Distribution:
    """A family with values for its parameters, perhaps repeated independently over some indices."""

    family: Family
    parameters: tuple[tuple[str, Expr], ...]
    plates: Plates = Plates()
    parts: tuple[Distribution, ...] = ()  # of a truncation or a mixture

    @property
    def name(self) -> str:
        return self.family.name

    @property
    def values(self) -> list[Expr]:
        return [value for part in self.with_parts() for _, value in part.parameters]

    @property
    def discrete(self) -> bool:
        return all(part.discrete for part in self.parts) if self.parts else self.family.discrete

    def with_parts(self) -> list[Distribution]:
        return [*[inner for part in self.parts for inner in part.with_parts()], self]

    def over(self, *ranges: Sequence[Expr]) -> Distribution:
        """Independent over one index or several: `Normal(mu, sd=s).over((i, 1, n))`."""
        for limits in ranges or [()]:
            if not isinstance(limits, (tuple, list, sp.Tuple)) or len(limits) != 3:
                raise ModelError(f"`.over` takes an index and its limits, as in .over((i, 1, n)), not {limits!r}")
        return replace(self, plates=Plates(map(Plate._make, ranges)))

    def __getitem__(self, name: str) -> Expr:
        """A parameter by its name."""
        return dict(self.parameters)[name] if name in dict(self.parameters) else self.letters()[name]

    def __repr__(self) -> str:
        shown = [f"{n}={v}" if slot.named else str(v) for (n, v), slot in zip(self.parameters, self.family.slots)]
        shown = self.family.written(self) if isinstance(self.family, Compound) else shown
        over = f".over({', '.join(str(tuple(plate)) for plate in self.plates)})" if self.plates else ""
        return f"{self.name}({', '.join(shown)}){over}"

    def _repr_markdown_(self) -> str:
        from symbayes.render.notebook import shown  # a notebook asks the object itself

        return shown(self)

    def map(self, change: Callable[[Expr], Expr]) -> Distribution:
        plates = Plates(Plate._make(map(change, plate)) for plate in self.plates)
        parameters = tuple((name, change(value)) for name, value in self.parameters)
        return Distribution(self.family, parameters, plates, tuple(part.map(change) for part in self.parts))

    def letters(self) -> dict[str, Expr]:
        """The parameters, and the density's other letters, which follow from them."""
        given = self._given()
        convert = [pair for name, pair in self.family.convert.items() if name in given]
        return given | {
            letter: read(text, given) if self.family.arrays else formula(text, **given) for letter, text in convert
        }

    def _given(self) -> dict[str, Expr]:
        height, _ = self.family.sizes(given := dict(self.parameters))
        return given if height is None else given | {"d": height}

    @property
    def atoms(self) -> tuple[Expr, ...]:
        return self.family.atoms(self) if isinstance(self.family, Compound) and not self.discrete else ()

    def density(self, x: Expr, mass: MassOf | None = None) -> Expr:
        if isinstance(self.family, Compound):
            assert mass
            return self.family.combine(self, x, mass)
        density = self.family.density
        return formula(density, x=x, **self.letters()) if isinstance(density, str) else density(x, **self.letters())

    def support(self) -> tuple[Expr, Expr]:
        if isinstance(self.family, Compound):
            return self.family.reach(self)
        lo, hi = (formula(end, **self._given()) for end in self.family.support)
        return lo, hi

    def widened(self) -> Distribution:
        """The flat prior on 0..1 is a Beta, and an exponential is a gamma."""
        return self.family.within and self.family.within(**self.letters()) or self

    def narrowed(self) -> Distribution:
        """As a member of the most specific family."""
        found = (family(**own) for family in FAMILIES.values() if family.among and (own := family.among(self)))
        return next(found, self)

    def requirements(self) -> list[tuple[str, Relation]]:
        """What the parameters must meet, each with the names of those that it is about."""
        given = self._given()
        if given.get("start", ZERO) not in (ZERO, ONE):
            raise ModelError(f"{self}: `start` is 0 (count the failures) or 1 (count the trials)")
        found = [need for part in self.parts for need in part.requirements()]
        found += self.family.needs(self) if isinstance(self.family, Compound) else []
        for relation in conditions(self.family.requires):
            letters = sorted(free(relation.expr), key=lambda s: s.name)
            if all(s.name in given and given[s.name] not in (sp.oo, -sp.oo) for s in letters):
                found.append((" and ".join(s.name for s in letters), relation.map({s: given[s.name] for s in letters})))
        return found
