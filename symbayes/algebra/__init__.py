"""SymPy expressions, built without assumption queries, and what is known about their signs."""

from symbayes.algebra import functions as functions  # registers the special values with `build.call`
from symbayes.algebra import multilinear as multilinear  # and the forms of matrices
