"""Series named by label sets, as Prometheus and Grafana write them: ``cpu{instance="a", rack="r1"}``."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from fleetlens.io import words

# The two columns of a table of labels that are no attributes.
HOST = "__host__"
METRIC = "__name__"

_LABEL_SET = re.compile(r"([^{}]*)\{(.*)\}([^{}]*)", re.DOTALL)
_LABEL = re.compile(r'\s*"?([\w.\-/ ]+?)"?\s*[=:]\s*(?:"((?:[^"\\]|\\.)*)"|([^,"]*))\s*(?:,|$)')


def parse_label_sets(names: Sequence[str]) -> pd.DataFrame | None:
    """A row of labels for each name, or None unless most names are label sets."""
    if 2 * sum("{" in name for name in names[:100]) <= min(len(names), 100):
        return None
    sets = []
    for name in names:
        match = _LABEL_SET.fullmatch(name)
        labels = {
            label: re.sub(r"\\(.)", r"\1", in_quotes) or bare.strip()
            for label, in_quotes, bare in (_LABEL.findall(match[2]) if match else ())
        }
        if match and (metric := match[1].strip()) and words.key(metric) not in words.VALUE:
            labels.setdefault(METRIC, metric)
        sets.append(labels or {HOST: name})
    return label_table(sets)


def label_table(sets: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """A row for each label set, with the label that names the host under `HOST`."""
    labels = pd.DataFrame(list(sets), index=range(len(sets)), dtype="str")
    labels = labels.where(labels != "")
    given = labels.pop(HOST) if HOST in labels else pd.Series(index=labels.index, dtype="str")
    others = [name for name in labels if name != METRIC]
    named = sorted(
        (n for n in others if words.key(n) in words.HOST), key=lambda n: words.HOST.index(words.key(n))
    )
    if named:
        # One exporter may speak for many pods, so the surest name gives way if it tells no series apart.
        label = next((name for name in named if labels[name].nunique() > 1), named[0])
        if labels[named[0]].nunique() == 1 and METRIC in labels and labels[METRIC].nunique() > 1:
            label = named[0]
        hosts = labels.pop(label)
    elif others:
        steady = [name for name in others if words.key(name) not in words.VERSION] or others
        hosts = labels.pop(max(steady, key=lambda name: labels[name].nunique()))
    else:
        hosts = given
    labels[HOST] = hosts.fillna(given)
    return labels
