"""A model as the user gave it, from text or from SymPy, before anything is inferred."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import sympy as sp

from symbayes.algebra.constants import TWO
from symbayes.algebra.conversion import Symbols
from symbayes.algebra.matrices import Shape, shape
from symbayes.algebra.nodes import Expr
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import free, unused
from symbayes.distributions.family import FAMILIES, Distribution, family_named
from symbayes.distributions.scalar import Proportional
from symbayes.distributions.sympy_stats import from_stats
from symbayes.errors import ModelError
from symbayes.syntax.expressions import read, suggestion
from symbayes.syntax.letters import spelled
from symbayes.syntax.statements import StatementParser, Written
from symbayes.syntax.tokens import Tokens

Formula: TypeAlias = str | float | Expr  # as the user gives it: SymPy, a number, or text that is never executed


@dataclass(frozen=True)
class Declared:
    """A variable and its distribution; `error` puts a message at its place in the text."""

    symbol: Expr
    distribution: Distribution
    error: Callable[[str], ModelError] = ModelError
    later: tuple[Expr, ...] = ()  # the variables after it in a joint kernel
    by_jeffreys: bool = False  # the prior was derived from the likelihood


@dataclass
class Source:
    declared: list[Declared] = field(default_factory=list)
    observed: list[Expr] = field(default_factory=list)  # bases of indexed variables
    relations: list[Relation] = field(default_factory=list)
    integers: list[Expr] = field(default_factory=list)
    symbols: Symbols = field(default_factory=Symbols)
    known: dict[str, Expr] = field(default_factory=dict)  # by spelled name, with the abbreviations

    def expression(self, given: Formula, symbols: Symbols) -> Expr:
        """A symbol, an expression or its text, in our form."""
        if isinstance(given, str):
            found = self.known.get(spelled(given.strip()))
            return found if isinstance(found, sp.IndexedBase) else read(given, self.known, rewrites=symbols.rewrites)
        return symbols.take(given)

    def condition(self, given: Formula, symbols: Symbols) -> list[Relation]:
        if isinstance(given, str):
            return read(given, self.known, "condition", symbols.rewrites)
        return symbols.take_condition(given)


def stem(symbol: Expr) -> Expr:
    """The x of x[i], or the σ of σ²."""
    return symbol.args[0] if symbol.is_Indexed or symbol.is_Pow else symbol


def is_variable(e: Expr) -> bool:
    return bool(e.is_Symbol or e.is_Indexed or (e.is_Pow and e.args[0].is_Symbol and e.args[1] == TWO))


def _declared(
    variables: Sequence[Expr], law: Distribution, error: Callable[[str], ModelError] = ModelError
) -> list[Declared]:
    if len(variables) > 1 and (law.family is not Proportional or law.plates or not all(v.is_Symbol for v in variables)):
        raise error("give each name its own `~`, or give them a joint kernel: `a, b ~ Proportional(a + b, 0, 1)`")
    return [Declared(v, law, error, tuple(variables[k + 1 :])) for k, v in enumerate(variables)]


def _built(written: Any, tokens: Tokens) -> Any:
    """A distribution, a list of them, or an expression as it is."""
    if not isinstance(written, Written):
        return [_built(part, tokens) for part in written] if isinstance(written, list) else written
    name, start = spelled(written.family.text), written.family.start
    if name not in FAMILIES:
        hint = suggestion(str(family_named(name) or name), FAMILIES) or f"; the families are {', '.join(FAMILIES)}"
        raise tokens.error(f"there is no family `{written.family.text}`{hint}", start)
    args = _built(written.args, tokens)
    try:
        return FAMILIES[name](*args, **written.keywords)
    except ModelError as problem:
        raise tokens.error(str(problem), start) from None


def _shape_of(written: Written) -> Shape | None:
    if (family := FAMILIES.get(spelled(written.family.text))) is None:
        return None
    given = {slot.names[0]: e for slot, e in zip(family.slots, written.args) if isinstance(e, sp.Expr)}
    return family.shape_of(given | written.keywords)


def from_text(text: str, first_line: int = 1) -> Source:
    if not isinstance(text, str):
        raise ModelError(f"Model.parse takes text, not {type(text).__name__}")
    parser, symbols = StatementParser(text, first_line, shape_of=_shape_of), Symbols()
    found, symbols.rewrites = parser.statements(), parser.rewrites
    declared = []
    for draw in found.draws:
        error = functools.partial(found.tokens.error, at=draw.start)
        distribution = _built(draw.distribution, found.tokens)
        if not all(map(is_variable, draw.variables)):
            raise error("before `~` goes a name such as `x`, `x[i]` or `sigma^2`")
        declared += _declared(draw.variables, replace(distribution, plates=draw.plates), error)
    variables = {spelled(stem(d.symbol).name): stem(d.symbol) for d in declared}
    for token in found.observed:
        if spelled(token.text) not in variables:
            raise found.tokens.error(f"`{token.text}` has no `~` statement, so it cannot be observed", token.start)
    observed = [variables[spelled(token.text)] for token in found.observed]
    return Source(declared, observed, found.relations, found.integers, symbols, found.known)


def from_mapping(model: Mapping[Any, Any], observe: Any, assume: Any) -> Source:
    if not isinstance(model, Mapping):
        hint = "; for text, use Model.parse(text)" if isinstance(model, str) else ""
        raise ModelError(f"a model is a dict from variables to distributions{hint}")
    symbols, declared, relations, integers = Symbols(), [], list[Relation](), list[Expr]()
    for key, value in model.items():
        if isinstance(key, tuple):
            declared += _declared(list(map(symbols.take, key)), _distribution(value, key).map(symbols.take))
            continue
        if isinstance(key, str) or not is_variable(variable := symbols.take(key)):
            raise ModelError(f"a key of the model is a symbol such as x, x[i] or sigma**2, not {key!r}")
        if hasattr(value, "as_prior"):
            value, facts = value.as_prior(variable, symbols)
            relations += facts.relations
            integers += facts.integers
            declared.append(Declared(variable, value))
            continue
        declared.append(Declared(variable, _distribution(value, key).map(symbols.take)))
    arrays = [
        s for d in declared for e in (d.symbol, *d.distribution.values) for s in free(e) if s.is_Symbol and shape(s)
    ]
    source = Source(
        declared, [], relations, integers, symbols, {spelled(s.name): s for s in (*symbols.theirs, *arrays)}
    )
    for item in several(assume):
        if isinstance(item, str):
            found = StatementParser("assume " + item, known=source.known).statements()
            source.relations += found.relations
            source.integers += found.integers
        else:
            source.relations += symbols.take_condition(item)
    stems = [stem(d.symbol) for d in declared]
    for item in several(observe):
        if (name := stem(source.expression(item, symbols))) not in stems:
            raise ModelError(f"{item} has no distribution in the model, so it cannot be observed")
        source.observed.append(name)
    return source


def one_variable(given: Any, variable: Expr | None = None) -> Source:
    """The model of one variable with this distribution, which may be text or a derived density."""
    variable = variable or next(iter(getattr(getattr(given, "answer", None), "variables", ())), None)
    if isinstance(given, str):
        written = re.match(r"\s*(Density|Mass|Proportional)", given)  # its formula is in the variable
        letter = variable or ("x" if written else unused("x theta", re.findall(r"\w+", spelled(given))))
        return from_text(given if "~" in given else f"{letter} ~ {given}")
    if isinstance(given, Distribution) and variable is None:
        symbols = {name: value.free_symbols for name, value in given.map(Symbols().take).parameters}
        own = [s.name for s in symbols.get("expression", ())]
        taken = [str(s) for group in symbols.values() for s in group]
        name = own[0] if len(own) == 1 else "x" if "x" in own else unused("x theta", taken).name
        variable = next((s for s in given["expression"].free_symbols if s.name == name), None) if own else None
        variable = variable or sp.Symbol(name)
    return from_mapping({variable or sp.Symbol("x"): given}, None, None)


def several(given: Any) -> Iterable[Any]:
    return given if isinstance(given, (list, tuple, set)) else () if given is None else (given,)


def _distribution(value: Any, key: Expr) -> Distribution:
    if isinstance(value, Distribution):
        return value
    if isinstance(value, tuple) and len(value) > 1:
        return _distribution(value[0], key).over(*value[1:])
    if hasattr(value, "pspace"):
        return from_stats(value, key)
    raise ModelError(f"{key} is given {value!r}, which is not a distribution; write one such as sb.Normal(0, sd=1)")
