"""Judging the findings of a cluster against what was planted."""

import pandas as pd

import fleetlens as fl
from fleetlens_datasets.clusters import make_cluster
from support.prometheus import serving


def alert(cluster):
    """Five minutes after the incident began."""
    return pd.Timestamp(cluster.seconds[cluster.onset + 10], unit="s", tz="UTC")


def tells(finding, hosts, names):
    shared = len(set(finding.hosts) & set(hosts))
    return 2 * shared >= 0.9 * (len(finding.hosts) + len(hosts)) and all(
        name in finding.sentence for name in names
    )


def is_right(cluster, findings):
    """One planted incident must come first. With none or several, the findings must be exactly those."""
    if len(cluster.answers) == 1:
        findings = findings[:1]
    told = all(any(tells(finding, *answer) for finding in findings) for answer in cluster.answers)
    return told and len(findings) == len(cluster.answers)


def triaged(folder, incident, seed, **sizes):
    """A cluster and its findings, through a real server. Odd seeds use OpenTelemetry's names."""
    cluster = make_cluster(incident, seed=seed, end=f"2026-03-14T{(5 * seed + 14) % 24:02}:30Z", **sizes)
    with serving(folder, cluster, open_telemetry=bool(seed % 2), seed=seed) as url:
        return cluster, fl.find(fl.read_prometheus(url, at=alert(cluster)), alert(cluster))
