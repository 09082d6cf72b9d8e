"""Messages, and the exit status that goes with each."""

from __future__ import annotations

import sys

from symbayes.errors import DoesNotExist, NoClosedForm, SymbayesError


def report(error: SymbayesError | OSError) -> int:
    if isinstance(error, OSError):
        return complain(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    return complain(str(error), 1 if isinstance(error, DoesNotExist) else 3 if isinstance(error, NoClosedForm) else 2)


def complain(message: str, status: int) -> int:
    print(f"symbayes: {message}", file=sys.stderr)
    return status
