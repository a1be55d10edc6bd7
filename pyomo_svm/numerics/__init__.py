"""Convex programs as arrays, and the algorithms on them. Nothing here knows of Pyomo or of SVMs."""
