"""Formulas to numbers. Nothing here knows a rule of integration, which is why its agreement counts."""
