"""The mathematics as arrays. Nothing here imports Pyomo."""
