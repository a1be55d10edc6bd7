"""Paths, thresholds and solver comparison."""
