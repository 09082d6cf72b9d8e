"""Questions as text: `interval(p, level=0.9)`, `posterior(m).limit(s, oo)`."""

from __future__ import annotations

from typing import Any, NamedTuple

from symbayes.syntax.tokens import Tokens

MOST_NESTING = 10
OF_A_CONDITION = ("probability", "likelihood_ratio")  # their first argument may have an `=`
_OPEN, _CLOSE = ("(", "[", "{"), (")", "]", "}")


class Call(NamedTuple):
    """Each argument is the text of an expression, or a bool, a list or a dict of such."""

    name: str
    args: list[Any]
    options: dict[str, Any]


def read_questions(text: str) -> list[list[Call]]:
    """Questions separated by commas or semicolons, each a chain of calls."""
    tokens, found = Tokens(text.strip()), []
    while tokens.peek().kind != "end":
        found.append([_call(tokens)])
        while tokens.accept("."):
            found[-1].append(_call(tokens))
        if not tokens.accept(",", ";", "\n") and tokens.peek().kind != "end":
            raise tokens.unexpected("the end of the question", "write one such as `marginal` or `posterior(p)`")
    return found


def _call(tokens: Tokens) -> Call:
    if tokens.peek().kind != "name":
        raise tokens.unexpected("a question such as `marginal` or `posterior(p)`")
    call = Call(tokens.next().text, [], {})
    if tokens.accept("("):
        while not tokens.accept(")"):
            if (
                tokens.peek().kind == "name"
                and tokens.peek(1).text == "="
                and (call.args or call.name not in OF_A_CONDITION)
            ):
                keyword = tokens.next().text
                tokens.next()
                call.options[keyword] = _value(tokens, 0)
            else:
                call.args.append(_value(tokens, 0))
            tokens.accept(",")
    return call


def _value(tokens: Tokens, nesting: int) -> Any:
    if nesting > MOST_NESTING:
        raise tokens.error(f"this is nested more than {MOST_NESTING} deep", tokens.peek().start)
    if tokens.peek().kind == "string":
        return tokens.next().text[1:-1]
    if opening := tokens.accept("[", "{"):
        items: list[Any] = []
        while not tokens.accept("]" if opening == "[" else "}"):
            item = _value(tokens, nesting + 1)
            if opening == "{":
                tokens.expect(":")
                item = str(item).lower() if isinstance(item, bool) else str(item), _value(tokens, nesting + 1)
            items.append(item)
            tokens.accept(",")
        return items if opening == "[" else dict(items)
    start, depth = tokens.peek().start, 0
    while depth or tokens.peek().text not in (",", ":", *_CLOSE):
        if tokens.peek().kind == "end":
            raise tokens.unexpected("a closing bracket")
        depth += (tokens.peek().text in _OPEN) - (tokens.next().text in _CLOSE)
    if not (text := tokens.source[start : tokens.peek().start].strip()):
        raise tokens.unexpected("a value")
    return {"true": True, "false": False}.get(text.lower(), text)
