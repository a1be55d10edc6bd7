"""Simulated credit applicants, for the two credit examples."""

import numpy as np
import pandas as pd


def applicants(count: int = 600, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """The applicants, and whether each repaid. Money is in thousands, and income is by the month."""
    rng = np.random.default_rng(seed)
    age = rng.integers(19, 70, count)
    X = pd.DataFrame(
        {
            "age": age,
            "income": rng.lognormal(0.5 + 0.012 * age, 0.3).round(2),
            "savings": rng.gamma(2.0, 0.07 * age).round(1),
            "amount": rng.uniform(2, 30, count).round(1),
            "years": rng.integers(1, 8, count),
            "open_loans": rng.integers(0, 5, count),
        }
    )
    burden = X.amount / (12 * X.years) / X.income
    strength = 3.2 - 7 * burden.clip(upper=0.6) - 0.8 * X.open_loans - 0.25 * X.years + X.savings / 3.5
    return X, pd.Series(np.where(strength + 0.5 * rng.logistic(size=count) > 0, "repaid", "defaulted"))
