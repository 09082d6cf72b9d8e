"""A derivation as an exercise: the model, the numbers and the task, and nothing of the answer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from symbayes.algebra.trees import order
from symbayes.derivation.answer import Answer
from symbayes.probability.setting import Setting
from symbayes.steps.chains import results, sections
from symbayes.steps.display import Term
from symbayes.steps.step import (
    Aside,
    Bracket,
    Heading,
    Item,
    Maximum,
    Pair,
    Step,
    Taken,
    Text,
    in_a_sentence,
    last_result,
    say,
)

# By a derivation's title; `{}` is the variables that it is about. Other questions are known by their result's name.
_TASKS = {
    "Posterior": "Find the posterior distribution of {}.",
    "Prior": "Find the distribution of {} before any data are seen.",
    "Marginal density": "Find the marginal distribution of {}.",
    "Maximum likelihood": "Find the maximum likelihood estimate of {}.",
    "Maximum a posteriori": "Find the maximum a posteriori estimate of {}.",
    "Fisher information": "Find the Fisher information about {}.",
    "Jeffreys' prior": "Find Jeffreys' prior for {}.",
    "Second-order expansion": "Expand the log-likelihood of {} to second order about its maximum.",
    "Normal approximation": "Find the normal approximation to the posterior distribution of {}.",
    "Approximate evidence": "Use Laplace's method to approximate the integral over {} of prior times likelihood.",
    "Information criteria": "Maximise the likelihood over {}, and find the AIC and the BIC.",
    "Full conditional": "Find the full conditional distribution of {}.",
    "Gibbs sampler": "Find the full conditional distributions that a Gibbs sampler needs.",
    "EM algorithm": "Derive the E step and the M step of the EM algorithm.",
    "Mean-field variational inference": "Derive the mean-field updates and the evidence lower bound.",
    "Filtered state": "Predict {} from the earlier state, and update that prediction by what is observed.",
    "Bayes factor": "Find the Bayes factor for the first model against the second.",
    "Update of the hyperparameters": "Is the prior of {} conjugate? If it is, how do the data change its parameters?",
    "Conjugate prior": "Find a conjugate prior for {}.",
    "Sufficient statistics": "Find statistics that are sufficient for {}.",
    "Exponential-family form": "Write the density as that of an exponential family in {}.",
    "Moments of the prior": "Show that the marginal distribution of the data fixes the moments of {}.",
}


def exercise(title: str, items: Sequence[Item], answer: Answer, setting: Setting, given: list[Pair]) -> list[Item]:
    found = [part for part in sections(items) if part[0] != Heading("Example")]
    models = [part for part in found if isinstance(part[0], Heading) and re.match("Model|Hypotheses", part[0].title)]
    opening = [replace(item, final=False) if isinstance(item, Step) else item for part in models for item in part]
    task = setting.posed or [_task(title, [item for part in found for item in part], answer, setting)]
    numbers = [Taken(say("Take {}.", given))] * bool(given)
    return [*opening, Heading("Exercise"), *numbers, *map(Aside, (*task, *setting.sequels))]


def _task(title: str, solution: list[Item], answer: Answer, setting: Setting) -> Text:
    if isinstance(last := last_result(solution), Bracket):
        kind = "a highest-density interval" if title.startswith("Highest") else "an equal-tailed credible interval"
        return say(f"Find {kind} for {{}} with posterior probability {{}}.", last.quantity, last.level)
    if title in _TASKS:
        estimated = [t for t, _ in last.estimates] if isinstance(last, Maximum) else []
        subject = estimated or list(answer.variables) or sorted(setting.unknowns, key=order)
        return say(
            _TASKS[title].replace("estimate ", "estimates " if len(subject) > 1 else "estimate "),
            *[subject] * ("{}" in _TASKS[title]),
        )
    heads = [head for head, _ in results(solution) if isinstance(head, Term)][:1]
    return say(f"Find the {in_a_sentence(title)}" + " {}" * len(heads) + ".", *heads)
