"""Evidence that builds up over rows, none of which is alarming alone."""

import numpy as np

from fleetlens.compute import kernel

# A Bernoulli CUSUM (Page 1954) of the rows in the top tenth of normal scores, against half of them there.
HIGH_SHARE = 0.1
_FOR, _AGAINST = np.log(0.5 / HIGH_SHARE), np.log(0.5 / (1 - HIGH_SHARE))
LEAST_EVIDENCE = 10.0


def evidence(high: np.ndarray, ceiling: float) -> np.ndarray:
    """The log-likelihood ratio that each row lies within a run of ``high`` (steps,) rows, up to ``ceiling``.

    It is the smaller of a forward and a backward sum, so it does not trail on after the run.
    """
    out = np.empty(len(high), np.float32)
    _sum_both_ways(high, float(ceiling), out)
    return out


@kernel
def _sum_both_ways(high: np.ndarray, ceiling: float, out: np.ndarray) -> None:
    total = 0.0
    for t in range(len(high)):
        total = min(max(total + (_FOR if high[t] else _AGAINST), 0.0), ceiling)
        out[t] = total
    total = 0.0
    for t in range(len(high) - 1, -1, -1):
        total = min(max(total + (_FOR if high[t] else _AGAINST), 0.0), ceiling)
        out[t] = min(out[t], total)
