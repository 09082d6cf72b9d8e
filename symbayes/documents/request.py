"""Answering questions that were given as text."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import symbayes
from symbayes.derivation.derivation import Derivation
from symbayes.errors import ModelError, NoClosedForm
from symbayes.files import read_text
from symbayes.model import QUESTIONS, Model
from symbayes.syntax.expressions import read, suggestion
from symbayes.syntax.questions import Call, read_questions

STANDALONE = ("bayes_rule", "bayes_filter", "max_entropy", "entropy", "kl_divergence", "assess")
SEQUELS = ("limit", "transform")


def needs_no_model(text: str) -> bool:
    return re.match(rf"\s*({'|'.join(STANDALONE)})\s*\(", text) is not None


def _number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        value = read(text)
        if value.free_symbols:
            raise ModelError(f"`{name}` must be a number, not `{text[:40]}`") from None
        return float(value)


def numbers(pairs: Iterable[tuple[str, str]], folder: Path) -> dict[str, Any]:
    """`3`, `1/2`, a sample `2,0,5`, a matrix `1,0;0,1`, or `@file`, whose lines are observations."""
    found: dict[str, Any] = {}
    for name, text in pairs:
        listed = text[0] in "@["
        rows = (
            re.split(r"[\r\n]+", read_text(folder / text[1:]).lstrip("\ufeff"))
            if text[0] == "@"
            else text.strip("[]").split(";")
        )
        table = [
            [_number(cell, name) for cell in re.split(r"[,\s]+", row.strip()) if cell] for row in rows if row.strip()
        ]
        flat = [x for row in table for x in row]
        found[name] = (
            table if len(table) > 1 and len(flat) > len(table) else flat if listed or len(flat) != 1 else flat[0]
        )
    return found


def _apply(owner: Any, call: Call, allowed: Iterable[str], check: bool) -> Any:
    if call.name not in allowed:
        hint = suggestion(call.name, allowed) or f"; choose from {', '.join(allowed)}"
        raise ModelError(f"there is no question `{call.name}`{hint}")
    function = getattr(owner, call.name)
    signature = inspect.signature(function)
    options = call.options | ({"check": check} if "check" in signature.parameters else {})
    try:
        signature.bind(*call.args, **options)
    except TypeError as error:
        takes = ", ".join(name for name in signature.parameters if name != "check") or "no arguments"
        raise ModelError(f"`{call.name}` takes {takes}: {error}") from None
    return function(*call.args, **options)


def answers(model: Model | None, text: str, check: bool = True) -> Iterator[Derivation | NoClosedForm]:
    """One for each question; one that has no closed form gives its error, which holds the steps so far."""
    for first, *rest in read_questions(text):
        if model is None and first.name not in STANDALONE:
            raise ModelError(f"`{first.name}` needs a model")
        try:
            found = _apply(symbayes if first.name in STANDALONE else model, first, (*QUESTIONS, *STANDALONE), check)
            for derivation in found.values() if isinstance(found, dict) else [found]:
                for call in rest:
                    derivation = _apply(derivation, call, SEQUELS, check)
                yield derivation
        except NoClosedForm as error:
            if error.derivation is None:
                raise
            yield error


def so_far(answer: Derivation | NoClosedForm) -> Derivation:
    """The derivation, or as much of it as there is."""
    return answer.derivation if isinstance(answer, NoClosedForm) else answer


def with_numbers(derivations: list[Derivation], values: dict[str, Any], digits: int) -> list[Derivation]:
    """Each with its example, from the values that it has a use for."""
    shares = [derivation.usable(values) for derivation in derivations]
    unused = {name: value for name, value in values.items() if not any(name in share for share in shares)}
    return [d.worked(share | unused, digits=digits) if values else d for d, share in zip(derivations, shares)]
