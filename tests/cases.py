"""Questions whose answers were computed by brute force, and small models that several tests use."""

import functools
import json
from pathlib import Path

import symbayes as sb

DATA = Path(__file__).parent / "data"
CASES = {case["id"]: case for case in json.loads((DATA / "questions.json").read_text(encoding="utf-8"))}
ANSWERED = [name for name, case in CASES.items() if "raises" not in case]

BILLIARD = "p ~ Uniform(0, 1); x ~ Binomial(n, p)"
BETA = "p ~ Beta(a, b); x ~ Binomial(n, p)"
POISSON = "lambda ~ Gamma(a, rate=b); x[i] ~ Poisson(lambda) for i in 1..n"
NORMAL = "mu ~ Normal(m, sd=s); x[i] ~ Normal(mu, sd=sigma) for i in 1..n"


def ask(case, check=True):
    return getattr(sb.Model.parse(case["model"]), case["ask"])(*case["args"], check=check)


@functools.cache
def unchecked(name):
    return ask(CASES[name], check=False)
