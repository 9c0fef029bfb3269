import numpy as np
import pandas as pd

from fleetlens.analysis.makeup import makeup
from fleetlens.triage.categories import MISSING
from fleetlens.triage.explanations import Explainer


def test_makeup_counts_both_sides_and_leads_with_the_telling_attribute():
    attributes = pd.DataFrame({"zone": ["a", "b"] * 5, "rack": ["r1"] * 3 + [None] + ["r2"] * 6})
    rack, zone = makeup(Explainer(attributes).categories, np.arange(4), np.arange(4, 10))
    assert [(share.value, share.chosen, share.rest) for share in rack.shares] == [
        ("r1", 0.75, 0),
        (MISSING, 0.25, 0),
    ]
    assert (zone.attribute, zone.shares[0].chosen, zone.shares[0].rest) == ("zone", 0.5, 0.5)


def test_many_numbers_become_ranges_that_hold_their_hosts():
    column = pd.Series(np.append(np.random.default_rng(0).integers(0, 500, 1000), np.nan))
    codes, values = Explainer(column.to_frame("age")).categories["age"]
    assert (len(values), values[codes[-1]]) == (9, MISSING)
    for code, name in enumerate(values[:-1]):
        assert name == f"{column[codes == code].min():g} to {column[codes == code].max():g}"
