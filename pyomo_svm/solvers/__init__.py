"""Solving a Pyomo model: `solve`, and one module a solver."""
