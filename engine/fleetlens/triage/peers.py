"""The unaffected hosts to draw beside a finding."""

import numpy as np

from fleetlens.series.frames import frame_means
from fleetlens.series.sampling import evenly
from fleetlens.triage.population import Population
from fleetlens.triage.symptoms import Symptom
from fleetlens.triage.tracks import float_rows

_MOST_PEERS = 200
_MOST_COMPARED = 1000


def peers_of(population: Population, symptom: Symptom, listed: np.ndarray) -> np.ndarray:
    """Those most like the symptom's hosts before its onset: if possible, of their roles and in no finding."""
    roles, values = population.roles.codes, population.fleet.values(symptom.metric)
    eligible = population.turnover.present.copy()
    eligible[symptom.rows] = False
    contemporary = (
        np.ones(len(roles), bool) if symptom.among is None else np.isin(np.arange(len(roles)), symptom.among)
    )
    for preferred in (contemporary, np.isin(roles, roles[symptom.rows]), ~listed):
        eligible = eligible & preferred if (eligible & preferred).any() else eligible
    rows = evenly(np.flatnonzero(eligible), _MOST_COMPARED)
    stop = symptom.onset or values.shape[1]
    bounds = np.unique(np.arange(17) * stop // 16)
    own, others = (frame_means(float_rows(values, part), bounds) for part in (evenly(symptom.rows, 16), rows))
    # A gap in either counts as no distance, and a host with only gaps as far away.
    gaps = np.abs(others[:, None] - own)
    with np.errstate(invalid="ignore"):
        distances = np.fmin.reduce(np.nansum(gaps, axis=2) / np.isfinite(gaps).sum(axis=2), axis=1)
    nearest = np.argsort(distances, kind="stable")[: np.clip(len(rows) // 4, 20, _MOST_PEERS)]
    return np.sort(rows[nearest]).astype(np.intp)
