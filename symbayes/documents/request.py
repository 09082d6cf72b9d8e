"""Answering questions that were given as text."""

from __future__ import annotations

import argparse
import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import symbayes
from symbayes import catalogue
from symbayes.derivation.derivation import Derivation
from symbayes.distributions.family import FAMILIES
from symbayes.documents import values
from symbayes.errors import ModelError, NoClosedForm
from symbayes.model import Model
from symbayes.syntax.expressions import suggestion
from symbayes.syntax.questions import Call, read_questions

if TYPE_CHECKING:  # the algorithms load SciPy
    from symbayes.algorithms.algorithm import Algorithm

STANDALONE = catalogue.without_model()
OF_ESTIMATORS = ("bias", "mse", "risk", "bayes_risk")  # their first argument may be a question
ALGORITHMS = ("gibbs", "em", "variational")
SEQUELS = ("limit", "transform", "ending")


def needs_no_model(text: str) -> bool:
    return _asks(text, STANDALONE)


def _asks(text: object, questions: Iterable[str]) -> bool:
    return re.match(rf"\s*({'|'.join(questions)})\s*\(", str(text)) is not None


def _is_for(model: Model | None, call: Call) -> bool:
    """`entropy(x)` is about the model, and `entropy(Beta(a, b))` is not."""
    shared = call.name in catalogue.questions() and not (call.args and _asks(call.args[0], FAMILIES))
    return call.name not in STANDALONE or model is not None and shared


def _apply(owner: object, call: Call, allowed: Iterable[str], check: bool) -> Any:
    if call.name not in allowed:
        hint = suggestion(call.name, allowed) or f"; choose from {', '.join(allowed)}"
        raise ModelError(f"there is no question `{call.name}`{hint}")
    function = getattr(owner, call.name)
    estimators = catalogue.questions() if call.name in OF_ESTIMATORS else ("mle", "map", "bayes_estimator")
    if isinstance(owner, Model) and call.args and _asks(call.args[0], estimators):
        call = call._replace(args=[_apply(owner, read_questions(call.args[0])[0][0], allowed, check), *call.args[1:]])
    signature = inspect.signature(function)
    options = call.options | ({"check": check} if "check" in signature.parameters else {})
    try:
        signature.bind(*call.args, **options)
    except TypeError as error:
        takes = ", ".join(name for name in signature.parameters if name != "check") or "no arguments"
        raise ModelError(f"`{call.name}` takes {takes}: {error}") from None
    return function(*call.args, **options)


def algorithm(model: Model, text: str, check: bool) -> Algorithm:
    calls = [call for question in read_questions(text) for call in question]
    if len(calls) != 1 or calls[0].name not in ALGORITHMS:
        raise ModelError(f"`{text}` is not one algorithm; write gibbs, em(...) or variational")
    return _apply(model, calls[0], ALGORITHMS, check)


def answers(
    model: Model | None, text: str, check: bool = True, apart: bool = False
) -> Iterator[Derivation | NoClosedForm]:
    """One for each question; one that has no closed form gives its error, which holds the steps so far.

    An algorithm is one page, or with `apart` a derivation for each update.
    """
    for first, *rest in read_questions(text):
        if model is None and first.name not in STANDALONE:
            raise ModelError(f"`{first.name}` needs a model")
        try:
            found = _apply(
                model if _is_for(model, first) else symbayes, first, catalogue.questions() | STANDALONE, check
            )
            for derivation in [found] if isinstance(found, Derivation) else found.values() if apart else [found.whole]:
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


def with_numbers(
    derivations: list[Derivation], model: Model | None, given: argparse.Namespace, folder: Path
) -> list[Derivation]:
    """Each with its example, from those values of `--set` and `--data` that it has a use for."""
    typed = values.from_pairs(given.values, model, folder)
    numbers = typed | values.from_data_file(given.data, model, folder, typed)
    if not numbers and given.digits:
        raise ModelError("the option `digits` has no effect without numbers; give them with --set or --data")
    return worked(derivations, numbers, typed, given.digits) if numbers else derivations


def worked(
    derivations: list[Derivation], numbers: dict[str, Any], typed: Iterable[str], digits: int | None
) -> list[Derivation]:
    """It is an error if none of them has a use for a number that was `typed`."""
    shares = [derivation.usable(numbers) for derivation in derivations]
    unused = {name: numbers[name] for name in typed if not any(name in share for share in shares)}
    return [d.worked(share | unused, digits=digits) for d, share in zip(derivations, shares)]
