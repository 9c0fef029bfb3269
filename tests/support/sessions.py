"""A tab's state with no browser, on a small fleet."""

import numpy as np
import pandas as pd

from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.cases.store import Cases
from fleetlens_app.source import Source
from fleetlens_app.state.cases import CaseState
from fleetlens_app.state.session import Session
from support.loop import Loop


def write_fleet(path, seed=0, rack=3, onset=80, rise=30, prefix="h"):
    """400 hosts at two levels, in racks of ten, of which one rises at a step."""
    hosts = np.arange(400)
    values = np.random.default_rng(seed).normal(20, 1, (400, 120)) + 40 * (hosts[:, None] >= 250)
    values[hosts // 10 == rack, onset:] += rise
    attributes = {
        "host": [f"{prefix}{host:03}" for host in hosts],
        "rack": [f"r{host // 10}" for host in hosts],
        "zone": ["abb"[host // 10 % 3] for host in hosts],
    }
    pd.DataFrame(attributes).join(pd.DataFrame(values).add_prefix("t")).to_parquet(path)
    return path


class Tab:
    def __init__(self, *paths, cases=None, user="", **offered):
        self._loop = Loop()
        self.session = Session(self._loop.post, AllowedSources(Source(paths, demo="errors"), **offered), user)
        self.case_state = CaseState(self.session, cases or Cases())
        self.do(self.session.open, self.session.allowed.start)

    def do(self, action, *arguments, **options):
        """Act, and wait for all that follows."""
        action(*arguments, **options)
        self._loop.finish(self.session.jobs)
