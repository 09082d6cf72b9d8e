"""The exceptions that users see."""

from __future__ import annotations

from typing import Any


class SymbayesError(Exception):
    """The base of every error that is about the user's model, question or document."""


class ModelError(SymbayesError):
    """The model or the question is malformed."""


class DoesNotExist(SymbayesError):
    """The thing asked for does not exist: an improper posterior, an infinite mean, an unbounded likelihood."""


class NoClosedForm(SymbayesError):
    """No formula was found. `derivation` goes as far as the integral or the score equation."""

    def __init__(self, message: str, derivation: Any = None) -> None:
        super().__init__(message)
        self.derivation = derivation

    def evaluate(self, mapping: Any = None, /, **values: Any) -> Any:
        """The numerical answer at these values, by quadrature or by numerical maximisation."""
        if self.derivation is None:
            raise self
        return self.derivation.evaluate(mapping, **values)


class CheckFailed(RuntimeError):
    """A derived step failed its numerical check. This is a bug in symbayes, and no result is returned."""
