"""Input for the Gibbs sampler, without TICC's preparation."""

import numpy as np

from fleetlens.waic.gibbs import Observations
from support.regimes import stack_windows


def rows_of(values, lags=0):
    windows = stack_windows(values, lags + 1)
    return Observations(
        np.float32(np.c_[np.ones(len(windows)), windows]), values.shape[1], np.arange(len(windows)) == 0
    )
