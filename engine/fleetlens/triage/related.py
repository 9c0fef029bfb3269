"""One ranking for the findings of some pods and of their nodes."""

import numpy as np
import pandas as pd

from fleetlens.triage.placement import arrivals, load_moved
from fleetlens.triage.population import Population
from fleetlens.triage.results import Examination, Finding


def merged(own: Examination, related: Examination, population: Population, attribute: str) -> Examination:
    """``population`` is that of the ``own`` fleet, whose ``attribute`` names the related hosts."""
    findings, context = list(own.findings), own.context + related.context
    places = population.fleet.attributes[attribute]
    for other in related.findings:
        there, watch = places.isin(other.hosts).to_numpy(), other.fleet.watches.get(other.metric)
        pods = (rank for rank, each in enumerate(findings) if each.fleet is population.fleet)
        if (
            rank := next((rank for rank in pods if _is_part(other, findings[rank], places, population)), None)
        ) is not None:
            whole = findings[rank]
            sentence = f"{whole.sentence}. Meanwhile, {other.sentence}"
            findings[rank] = whole._replace(sentence=sentence, score=max(whole.score, other.score))
        elif not (watch and watch.load and other.onset and other.kind in ("rose", "fell")):
            findings.append(other)
        elif load_moved(population, there, other.onset, rose=other.kind == "rose"):
            context.append(f"as pods moved, {other.sentence}")
        else:
            came = arrivals(population, there, "it", other.onset) if len(other.hosts) == 1 else []
            findings.append(other._replace(sentence="; ".join([other.sentence, *came])))
    return Examination(sorted(findings, key=lambda finding: -finding.score), "", context)


def _is_part(nodes: Finding, pods: Finding, places: pd.Series, population: Population) -> bool:
    """Whether those nodes hold the pods, and changed with them or were already in trouble."""
    theirs, clock = places.iloc[pods.rows], population.clock
    held, onset, since = theirs.isin(nodes.hosts).mean(), pods.onset or 0, nodes.onset or 0
    together = bool(onset and since) and abs(onset - since) <= clock.block and held >= 0.25
    already = since <= onset < (nodes.end or clock.n_steps) and held > 0.75
    return bool((together or already) and np.isin(nodes.hosts, theirs.dropna()).mean() >= 0.5)
