"""A second-order cone in the interior-point method. Its vectors are (head, tail)."""

import numpy as np

from pyomo_svm.data import Array


class Cone:
    """The slack s of a cone's rows, and the Nesterov-Todd scaling W with W u = W⁻¹ s = `point`."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.slack = np.eye(1, len(rows))[0]

    def rescale(self, u: Array) -> Array:
        """Update the scaling for the multiplier u, and return W⁻¹."""
        s = self.slack
        root_s, root_u = np.sqrt(_det(s)), np.sqrt(_det(u))
        w = _mirror(s) / root_s + u / root_u
        w /= np.sqrt(2 + 2 * (s @ u) / (root_s * root_u))
        w[0] += 1
        matrix = np.outer(w, w / w[0])
        matrix.reshape(-1)[:: len(s) + 1] += 1
        matrix[0, 0] -= 2
        self.inverse = matrix * np.sqrt(root_u / root_s)
        self.point, self.det = self.inverse @ s, root_s * root_u
        self.mirrored = _mirror(self.point)
        return self.inverse

    def aim(self, centre: float, trust: float, ds: Array, du: Array) -> Array:
        """The sum of the scaled steps that takes the Jordan product s ∘ u to `centre`, after a predictor."""
        target = -trust * (ds[0] * du + du[0] * ds)
        target[0] = centre - trust * (ds @ du)
        head = self.mirrored @ target / self.det
        quotient = (target - head * self.point) / self.point[0]
        quotient[0] = head
        return quotient - self.point

    def rate_of_exit(self, step: Array) -> float:
        """1/t for the t at which point + t·step leaves the cone; at most 0 if it never does."""
        root = np.sqrt(self.det)
        head = self.mirrored @ step / root
        tail = step[1:] - (head + step[0]) / (self.point[0] + root) * self.point[1:]
        return float((np.sqrt(tail @ tail) - head) / root)


def _det(s: Array) -> float:
    tail = np.sqrt(s[1:] @ s[1:])
    return (s[0] - tail) * (s[0] + tail)


def _mirror(s: Array) -> Array:
    mirrored = -s
    mirrored[0] = s[0]
    return mirrored
