"""A derivation as an exercise: the model, the numbers and the task, and nothing of the answer."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from symbayes.render.compose import results
from symbayes.steps.display import Term
from symbayes.steps.step import Aside, Bracket, Heading, Item, Pair, say


def exercise(title: str, items: Sequence[Item], given: list[Pair]) -> list[Item]:
    opening = itertools.takewhile(lambda item: not isinstance(item, Heading), items[1:])
    solution = list(itertools.takewhile(lambda item: item != Heading("Example"), items))
    name = (
        title
        if title.startswith(("Bayes", "Cramér", "Fisher", "Jeffreys", "Kullback"))
        else title[0].lower() + title[1:]
    )
    name += " estimate" * title.startswith("Maximum")
    bracket = next((item for item in solution if isinstance(item, Bracket)), None)
    if bracket:
        task = say(f"Derive the {name} of {{}}, at the level {{}}.", bracket.quantity, bracket.level)
    else:
        wanted = [head for head, _ in results(solution) if isinstance(head, Term)][:1]
        task = say(f"Derive {'' if name.startswith('Jeffreys') else 'the '}{name}" + " {}" * len(wanted) + ".", *wanted)
    numbers = [Aside(say("Work it out for {}.", given))] if given else []
    return [items[0], *opening, Heading("Exercise"), Aside(task), *numbers]
