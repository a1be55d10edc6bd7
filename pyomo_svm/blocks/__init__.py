"""Pyomo components, one module a family."""
