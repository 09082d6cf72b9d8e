"""Updating one observation at a time, and Bayes filters."""

import sympy as sp

import symbayes as sb

lam, a, b, n, i = sp.symbols("lambda a b n i")
counts = sp.IndexedBase("x")
poisson = sb.Model({lam: sb.Gamma(a, rate=b), counts[i]: sb.Poisson(lam).over((i, 1, n))})

notes = sb.Document("Updating and filtering")
notes.heading("One observation at a time")
notes.add(poisson.update())

sense = {"sense": {"open": 0.6, "shut": 0.2}}
push = {"push": {"open": {"open": 1}, "shut": {"open": 0.8, "shut": 0.2}}}
notes.heading("A robot at a door")
notes.text("The robot's sensor says that the door is open. It pushes the door, and senses the same again.")
notes.add(sb.bayes_filter({"open": 0.5, "shut": 0.5}, [sense, push, sense]))

before, x, y, m, P, c, q, r, u = sp.symbols("x0 x y m P c q r u")
kalman = sb.Model({before: sb.Normal(m, var=P), x: sb.Normal(a * before + u, var=q), y: sb.Normal(c * x, var=r)})
notes.heading("The Kalman filter")
notes.add(kalman.filter(x))

if __name__ == "__main__":
    print(notes)
