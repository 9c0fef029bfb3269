"""λ and β from the data."""

import numpy as np

from fleetlens.ticc.windows import Series


def automatic_sparsity(series: Series) -> float:
    return float(max(np.sqrt(np.log(series.width + 1) / series.usable.sum()), 0.01))


def automatic_switch_penalty(series: Series) -> float:
    sample = series.values[:, :100_000]
    correlation = np.clip((sample[:, 1:] * sample[:, :-1]).mean(), 0, 0.9)
    return float(series.window * np.log(series.usable.sum() + 1) * (1 + correlation) / (1 - correlation))
