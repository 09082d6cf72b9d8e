"""`symbayes plot`."""

from __future__ import annotations

import argparse
import re
from pathlib import Path

from symbayes.cli.derive import load
from symbayes.documents import figures, request
from symbayes.errors import ModelError
from symbayes.syntax.questions import read_questions


def run(given: argparse.Namespace) -> int:
    values = request.numbers(given.values, Path())
    standalone = request.needs_no_model(given.model)
    model = None if standalone else load(given.model)
    if given.against:
        if not (match := re.fullmatch(r"([^=]+)=(.+?)\.\.(.+)", given.against)):
            raise ModelError(f"write --against NAME=LO..HI, not `{given.against}`")
        ends = request.numbers([("lo", match[2]), ("hi", match[3])], Path()).values()
        answer = next(request.answers(model, given.model if standalone else given.figure))
        figure = figures.plot(request.so_far(answer), match[1], *ends, **values)
    else:
        call = (read_questions(given.figure) or read_questions("update"))[0][0]
        if model is None or call.name not in ("update", "interval", "approximation") or len(call.args) > 1:
            raise ModelError(
                "the figures are update(v), interval(v) and approximation(v); any other result needs --against"
            )
        values |= request.numbers(call.options.items(), Path())
        figure = getattr(figures, f"plot_{call.name}")(model, *call.args, **values)
    print(f"Wrote {figure.save(given.output)}.")
    return 0
