"""An invented data centre: hosts, and the attributes that an inventory would list."""

import numpy as np
import pandas as pd

ROLES = {"web": 0.36, "api": 0.24, "cache": 0.14, "db": 0.14, "batch": 0.12}
DATABASE_RACK = "r17"  # holds databases, whatever the seed

_HOSTS_PER_RACK = 41
_ZONES = np.array(["eu-west-a", "eu-west-b", "eu-west-c", "us-east-a", "us-east-b"])
_CORES = {"gen9": 16, "gen10": 32, "gen11": 64}


def make_inventory(n_hosts: int, rng: np.random.Generator) -> pd.DataFrame:
    """One row a host, indexed by name. Racks hold one role and model, and lie in one zone."""
    rack = np.arange(n_hosts) // _HOSTS_PER_RACK
    n_racks = rack[-1] + 1
    rack_name = "r" + pd.Series(rack + 1).astype("str")
    role = pd.Series(rng.choice(list(ROLES), n_racks, p=list(ROLES.values()))[rack])
    role[rack_name == DATABASE_RACK] = "db"
    model = pd.Series(rng.choice(list(_CORES), n_racks, p=[0.2, 0.5, 0.3])[rack])
    inventory = pd.DataFrame(
        {
            "role": role,
            "zone": rng.choice(_ZONES, n_racks)[rack],
            "rack": rack_name,
            "model": model,
            "cores": model.map(_CORES),
            "version": rng.choice(["4.0", "4.1", "4.2", "4.10"], n_hosts, p=[0.1, 0.25, 0.5, 0.15]),
            "kernel": rng.choice(["5.15", "6.1", "6.8"], n_hosts, p=[0.2, 0.55, 0.25]),
        }
    )
    return inventory.set_axis(role + "-" + (role.groupby(role).cumcount() + 1).astype("str").str.zfill(4))
