"""For a large sample the posterior is nearly normal."""

import sympy as sp

import symbayes as sb

lam, a, b, n, i = sp.symbols("lambda a b n i")
y = sp.IndexedBase("y")
model = sb.Model({lam: sb.Gamma(a, rate=b), y[i]: sb.Poisson(lam).over((i, 1, n))})

notes = sb.Document("The asymptotic posterior")
notes.text("The argument needs a maximum inside the range, and a support that does not move with the parameter.")
notes.add(model.mle(lam), model.expansion(lam), model.fisher(lam), model.normal_approximation(lam))
figure = sb.plot_approximation(model, lam, n=[2, 10, 60], y_bar=1.5, a=3, b=1)
notes.figure(figure, "The prior matters less and less as the sample grows.")

if __name__ == "__main__":
    print(notes)
