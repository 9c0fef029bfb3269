"""Spans of time as numbers of steps."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

_MINUTES_A_DAY = 1440
_SCHEDULES = np.array([10080, 1440, 720, 480, 360, 240, 180, 120, 60, 30, 20, 15, 10])  # minutes
_SHORTEST_PERIOD = 8  # steps


class Clock(NamedTuple):
    """A grid of steps. Where they have no times, the whole range counts as a day."""

    n_steps: int
    day: float  # in steps

    @classmethod
    def of(cls, times: pd.Index) -> Self:
        if isinstance(times, pd.DatetimeIndex) and len(times) > 1 and times[-1] > times[0]:
            return cls(len(times), pd.Timedelta(days=1) * (len(times) - 1) / (times[-1] - times[0]))
        return cls(len(times), len(times))

    def steps(self, minutes: float) -> int:
        return round(minutes * self.day / _MINUTES_A_DAY)

    @property
    def block(self) -> int:
        """A short while: the steps over which a level is measured."""
        return max(int(min(self.n_steps, self.day) / 32), 4)

    @property
    def straight(self) -> int:
        """The steps over which a daily cycle is all but a straight line, if the range has a dozen such."""
        return max(int(min(self.n_steps / 12, self.day / 32)), 4)

    @property
    def periods(self) -> np.ndarray:
        """The intervals at which jobs are scheduled, of those that the range can show."""
        periods = _SCHEDULES * self.day / _MINUTES_A_DAY
        return periods[(periods >= _SHORTEST_PERIOD) & (periods < self.n_steps)]
