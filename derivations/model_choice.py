"""Bayes factors: a fair coin against a coin of unknown bias."""

import sympy as sp

import symbayes as sb

p, x, n = sp.symbols("p x n")
fair = sb.Model({x: sb.Binomial(n, sp.Rational(1, 2))})
biased = sb.Model({p: sb.Uniform(0, 1), x: sb.Binomial(n, p)})

notes = sb.Document("Choosing between models")
notes.text("The freer model spreads its probability over more outcomes, and pays for that: Occam's razor.")
notes.add(fair.bayes_factor(biased, prior_odds=sp.Symbol("o")).worked(n=20, x=11, o=1))

if __name__ == "__main__":
    print(notes)
