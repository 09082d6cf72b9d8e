"""Integrals, sums, limits and maxima. Being stuck is a value here; `questions` raises the error."""
