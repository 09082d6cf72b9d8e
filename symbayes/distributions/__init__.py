"""The families of distributions, as data."""
