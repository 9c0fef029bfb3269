"""Generated files for the benchmarks. Their seeds are ones that nothing was developed on."""

import numpy as np
import pandas as pd

from fleetlens_datasets.fleets import paper_fleet
from fleetlens_datasets.inventory import make_inventory
from fleetlens_datasets.regimes import make_regimes


def write_paper_fleet(path, n_hosts, n_steps):
    values = paper_fleet(n_hosts, n_steps, seed=901).values
    inventory = make_inventory(n_hosts, np.random.default_rng(901)).rename_axis("host")
    table = pd.concat([inventory, pd.DataFrame(values, inventory.index).add_prefix("t")], axis=1)
    table.to_parquet(path, use_dictionary=list(inventory))
    return path


def write_machine(path, n_rows):
    """Ten metrics that pass twice through five regimes, and one spike."""
    values = make_regimes([0, 1, 2, 3, 4] * 2, n_channels=10, segment_length=n_rows // 10, seed=901).values
    values[n_rows // 3, 0] = 500
    times = pd.date_range("2026-03-01", periods=n_rows, freq="s", name="time")
    pd.DataFrame(values.astype(np.float32), times).add_prefix("metric_").to_parquet(path)
    return path
