"""A multivariate normal's mean and covariance, and counts in any number of classes."""

import sympy as sp

import symbayes as sb

d, n, i, nu, kappa, K = sp.symbols("d n i nu kappa K")
mu, m = sp.MatrixSymbol("mu", d, 1), sp.MatrixSymbol("m", d, 1)
Sigma, V, Psi = (sp.MatrixSymbol(name, d, d) for name in ("Sigma", "V", "Psi"))
x = sp.IndexedBase("x")
sample = {x[i]: sb.MultivariateNormal(mu, cov=Sigma).over((i, 1, n))}
covariance = {Sigma: sb.InverseWishart(nu, scale=Psi)}

notes = sb.Document("Vectors of observations")
notes.heading("The mean").add(sb.Model({mu: sb.MultivariateNormal(m, cov=V), **sample}).posterior())
notes.heading("The covariance").add(sb.Model({**covariance, **sample}).posterior())
both = sb.Model({**covariance, mu: sb.MultivariateNormal(m, cov=Sigma / kappa), **sample})
notes.heading("Both").add(both.posterior())

p, alpha, counts = (sp.MatrixSymbol(name, K, 1) for name in ("p", "alpha", "c"))
classes = sb.Model({p: sb.Dirichlet(alpha), counts: sb.Multinomial(n, p)})
notes.heading("Counts in several classes").add(classes.posterior(), classes.marginal(), classes.mean(p))

if __name__ == "__main__":
    print(notes)
