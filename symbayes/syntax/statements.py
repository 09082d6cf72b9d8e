"""The statements of a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy as sp

from symbayes.algebra.constants import ONE
from symbayes.algebra.matrices import Domain, Shape, symbol_like
from symbayes.algebra.nodes import Expr
from symbayes.algebra.plates import Plates
from symbayes.algebra.relations import Relation
from symbayes.algebra.trees import node, unindexed
from symbayes.syntax.expressions import FUNCTIONS, MOST_NESTING, Parser
from symbayes.syntax.letters import spelled
from symbayes.syntax.tokens import Token, Tokens

MOST_STATEMENTS = 1_000


class Written(NamedTuple):
    """`family(args, keywords)`. An argument is an expression, another of these, or a list of them."""

    family: Token
    args: list[Any]
    keywords: dict[str, Expr]


@dataclass
class Draw:
    """`variable ~ distribution`, perhaps over some plates."""

    variables: list[Expr]
    distribution: Written
    plates: Plates
    start: int


@dataclass
class Statements:
    tokens: Tokens
    draws: list[Draw] = field(default_factory=list)
    observed: list[Token] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    integers: list[Expr] = field(default_factory=list)
    known: dict[str, Expr] = field(default_factory=dict)


class StatementParser(Parser):
    """`shape_of` tells the shape that a distribution gives its variable."""

    def __init__(
        self, text: str, first_line: int = 1, known: dict[str, Expr] | None = None,
        shape_of: Callable[[Written], Shape | None] = lambda _: None,
    ) -> None:  # fmt: skip
        super().__init__(Tokens(text, first_line), known)
        self.shape_of = shape_of
        self.found = Statements(self.tokens, known=self.known)
        items = self.tokens.items
        for token, after in zip(items, items[1:]):
            if spelled(token.text) == "pi" and after.text == "~" or (spelled(token.text), after.text) == ("pi", "["):
                self.known.pop("pi", None)

    def statements(self) -> Statements:
        tokens = self.tokens
        for _ in range(MOST_STATEMENTS):
            while tokens.accept("\n", ";"):
                pass
            if tokens.peek().kind == "end":
                return self.found
            self.statement()
            if tokens.peek().text not in ("\n", ";", ""):
                raise tokens.unexpected("`;` or a new line after the statement")
        raise tokens.error(f"a model has at most {MOST_STATEMENTS} statements", tokens.peek().start)

    def statement(self) -> None:
        tokens = self.tokens
        keyword = {"observe": self.observe, "assume": self.assume, "vector": self.array, "matrix": self.array}.get(
            tokens.peek().text
        )
        if keyword and tokens.peek(1).text not in ("~", "=", "["):
            tokens.next()
            keyword()
            while tokens.accept(","):
                keyword()
        elif self._defines():
            self.abbreviation()
        else:
            self.draw()

    def _defines(self) -> bool:
        """Whether `name =` or `name[i, j] =` comes next."""
        k = 1
        while self.tokens.peek(k).text == ("[" if k == 1 else ","):
            k += 2
        return self.tokens.peek(k + (k > 1)).text == "="

    def observe(self) -> None:
        self.found.observed.append(self.name())
        if self.tokens.accept("["):
            self.listed(self.name, "]")

    def assume(self) -> None:
        if self.tokens.peek().text == "integer" and self.tokens.peek(1).text == "(":
            self.tokens.position += 2
            self.found.integers += [unindexed(e) for e in self.listed(self.expression)]
        else:
            self.found.relations += self.condition()

    def array(self) -> None:
        name = self.name()
        self.tokens.expect("[", "write `vector b[k]` or `matrix X[n, k]`")
        size = self.listed(self.expression, "]")
        indices, size = (size, self.listed(self.expression, "]")) if self.tokens.accept("[") else ([], size)
        if spelled(name.text) in self.known:
            raise self.tokens.error(
                f"`{name.text}` is already in use; declare it once, before its first use", name.start
            )
        if not 0 < len(size) < 3 or not all(n.is_Symbol or (n.is_Integer and n > 0) for n in size):
            raise self.tokens.error("a shape is one or two sizes, each a name or a whole number", name.start)
        plain = node(sp.Indexed, sp.IndexedBase(name.text), *indices) if indices else sp.Symbol(name.text)
        dimensions = size[0], size[1] if len(size) > 1 else ONE
        self.known[spelled(name.text)] = unindexed(symbol_like(plain, name.text, dimensions, Domain.REAL))

    def abbreviation(self) -> None:
        tokens, name = self.tokens, self.name()
        indices = list(map(self.symbol, self.listed(self.name, "]"))) if tokens.accept("[") else []
        tokens.next()
        if self._is_distribution(0):
            raise tokens.error(
                f"to give `{name.text}` a distribution, write `~` in place of `=`", tokens.peek(-1).start
            )
        value, key = self.expression(), spelled(name.text)
        if key in self.known.keys() - {"pi"} or key in self.indexed:
            raise tokens.error(f"`{name.text}` is already in use; define it once, before its first use", name.start)
        if not indices:
            self.known[key] = value
        else:
            self.indexed[key] = indices, value
            self.plates()

    def draw(self) -> None:
        tokens, start = self.tokens, self.tokens.peek().start
        name = spelled(tokens.peek().text)
        is_new, variables = name not in self.known, [self.unary()]
        while tokens.accept(","):
            variables.append(self.unary())
        if tokens.peek().text == "|":
            raise tokens.error("leave out `| ...`: the distribution shows what it depends on", tokens.peek().start)
        tokens.expect("~", "a statement is `x ~ Family(...)`, `name = expression`, `observe ...` or `assume ...`")
        written, (x, *_) = self.distribution(), variables
        if is_new and (x.is_Symbol or x.is_Indexed) and (size := self.shape_of(written)):
            variables[0] = symbol_like(x, unindexed(x).name, size)
            self.known[name] = unindexed(variables[0])
        self.found.draws.append(Draw(variables, written, self.plates(), start))

    def _is_distribution(self, ahead: int) -> bool:
        name, after = self.tokens.peek(ahead).text, self.tokens.peek(ahead + 1).text
        return name[:1].isupper() and after == "(" and spelled(name) not in (*FUNCTIONS, "Piecewise")

    def distribution(self, depth: int = 0) -> Written:
        tokens = self.tokens
        if depth > MOST_NESTING:
            raise tokens.error(f"this is nested more than {MOST_NESTING} deep", tokens.peek().start)
        family, args, keywords = self.name(), list[Any](), dict[str, Expr]()
        tokens.expect("(", f"write `{family.text}(...)` with its parameters")

        def argument() -> None:
            if tokens.peek(1).text == "=":
                keyword = self.name()
                if keyword.text in keywords:
                    raise tokens.error(f"`{keyword.text}` is given twice", keyword.start)
                tokens.next()
                keywords[keyword.text] = self.expression()
            elif self._is_distribution(0):
                args.append(self.distribution(depth + 1))
            elif self._is_distribution(1) and tokens.accept("["):
                args.append(self.listed(lambda: self.distribution(depth + 1), "]"))
            else:
                args.append(self.expression())

        self.listed(argument)
        return Written(family, args, keywords)
