"""Evidence that builds up over rows, none of which is alarming alone."""

import numpy as np

from fleetlens.compute import kernel

# A CUSUM (Page 1954) of whether each row is ordinary, high or very high. These are their shares among normal
# rows, and in a troubled stretch.
HIGH_SHARE, _VERY = 0.1, 1.6
_NORMAL, _TROUBLED = np.array([1 - HIGH_SHARE, 0.09, 0.01]), np.array([0.45, 0.3, 0.25])
LEAST_EVIDENCE = 14.0
_EDGE = 4  # A row needs this part of the evidence on each side.


def evidence(ratios: np.ndarray, ceiling: float) -> np.ndarray:
    """The log-likelihood ratio of the best run of high rows through each one, up to about ``ceiling``.

    ``ratios`` (steps,) are over 1 for a high row.
    """
    steps = np.log(_TROUBLED / _NORMAL)[(ratios > 1).astype(np.intp) + (ratios > _VERY)]
    forward, backward = (
        _running_sums(steps, float(ceiling)),
        _running_sums(steps[::-1].copy(), float(ceiling))[::-1],
    )
    # Either sum alone trails on after the run.
    return np.clip(forward + backward - steps, 0, _EDGE * np.minimum(forward, backward)).astype(np.float32)


@kernel
def _running_sums(steps: np.ndarray, ceiling: float) -> np.ndarray:
    sums, total = np.empty_like(steps), 0.0
    for t in range(len(steps)):
        sums[t] = total = min(max(total + steps[t], 0.0), ceiling)
    return sums
