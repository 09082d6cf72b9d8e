"""Bayes' rule over named hypotheses, and the coin with two heads."""

import sympy as sp

import symbayes as sb

N, k = sp.Symbol("N", positive=True, integer=True), sp.Symbol("k", nonnegative=True, integer=True)
p, s, f = sp.symbols("p s f", positive=True)

notes = sb.Document("Hypotheses and evidence")
notes.heading("Inverting a probability")
notes.text("We know how likely the evidence is under each hypothesis, and want the reverse.")
notes.add(sb.bayes_rule(prior={"H": p, "not H": 1 - p}, likelihood={"H": s, "not H": f}))

coin = sb.bayes_rule(prior={"honest": (N - 1) / N, "false": 1 / N}, likelihood={"honest": 2**-k, "false": 1})
notes.heading("A coin with two heads")
notes.text("One of $N$ coins has two heads. We draw a coin and, without looking at it, see $k$ heads in $k$ tosses.")
notes.add(coin)
notes.figure(sb.plot(coin, k, 0, 40, N=10**6), "Among a million coins, twenty heads make the two hypotheses equal.")

if __name__ == "__main__":
    print(notes)
