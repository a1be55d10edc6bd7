"""Second-order cone arithmetic for the interior-point method. A vector is (head, tail)."""

import numpy as np

from pyomo_svm.data import Array


def _det(s: Array) -> float:
    tail = np.sqrt(s[1:] @ s[1:])
    return (s[0] - tail) * (s[0] + tail)


def _mirror(s: Array) -> Array:
    mirrored = -s
    mirrored[0] = s[0]
    return mirrored


def product(a: Array, b: Array) -> Array:
    """The Jordan product a ∘ b."""
    result = a[0] * b + b[0] * a
    result[0] = a @ b
    return result


def quotient(t: Array, a: Array) -> Array:
    """The b with a ∘ b = t."""
    head = _mirror(a) @ t / _det(a)
    result = (t - head * a) / a[0]
    result[0] = head
    return result


def inverse_scaling(s: Array, u: Array) -> Array:
    """The inverse of the Nesterov-Todd matrix W, which has W u = W⁻¹ s."""
    root_s, root_u = np.sqrt(_det(s)), np.sqrt(_det(u))
    w = _mirror(s) / root_s + u / root_u
    w /= np.sqrt(2 + 2 * (s @ u) / (root_s * root_u))
    w[0] += 1
    matrix = np.outer(w, w / w[0])
    matrix.reshape(-1)[:: len(s) + 1] += 1
    matrix[0, 0] -= 2
    return matrix * np.sqrt(root_u / root_s)


def rate_of_exit(s: Array, ds: Array) -> float:
    """1/t for the t at which s + t·ds leaves the cone; at most 0 if it never does."""
    root = np.sqrt(_det(s))
    s, ds = s / root, ds / root
    head = _mirror(s) @ ds
    tail = ds[1:] - (head + ds[0]) / (s[0] + 1) * s[1:]
    return float(np.sqrt(tail @ tail) - head)
