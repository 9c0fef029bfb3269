import holoviews as hv
import numpy as np
import pytest

import fleetlens as fl
from fleetlens_datasets.demos import bad_rack, error_profiles


@pytest.fixture(scope="module")
def demo():
    return bad_rack(2_000)


def curves(picture):
    hv.render(picture)
    return picture.traverse(specs=hv.Curve)


def test_a_finding_is_a_table_and_a_plot(demo):
    findings = fl.find(demo.fleet)
    row = findings.to_frame().iloc[0]
    assert (row["onset"], row["hosts"]) == (demo.onset, demo.fleet.ids[demo.affected].tolist())
    assert row["hosts"][0] in findings._repr_html_()
    assert "13:42" in findings[0]._repr_mimebundle_()["text/html"]
    assert len(fl.plot(findings[0])) == len(findings[0].metrics) > 1
    _, own = (each for each in curves(fl.plot(findings[0]))[:4] if type(each) is hv.Curve)
    assert np.median(own.dimension_values(1)[findings[0].onset :]) == pytest.approx(
        findings[0].after, rel=0.05
    )
    assert curves(fl.plot(fl.find(error_profiles(2_000).fleet)[0]))


def test_groups_are_a_table_and_a_plot(demo):
    groups = fl.Yading().fit(demo.fleet.select(metrics=["cpu", "iowait"]))
    assert groups.to_frame().index.equals(demo.fleet.ids)
    assert "high iowait" in groups._repr_html_()
    label = groups.labels_[demo.affected][0]
    late = groups.courses().query(f"group == {label} and metric == 'iowait'").iloc[-1]
    assert late["median"] == pytest.approx(
        np.median(demo.fleet.values("iowait")[demo.affected, -20:]), rel=0.05
    )
    assert sum(type(each) is hv.Curve for each in curves(fl.plot(groups))) == 2 * groups.n_groups_
    assert fl.Yading()._repr_html_() is None


def test_regimes_and_events_are_tables_and_a_plot(demo):
    frame = demo.fleet.host(demo.fleet.ids[demo.affected][0])
    regimes = fl.Ticc().fit(frame)
    assert regimes.to_frame()["start"].iloc[-1] == demo.onset
    np.testing.assert_allclose(curves(fl.plot(regimes))[0].dimension_values(1), frame["cpu"], rtol=1e-4)
    events = fl.ContextualDetector().fit(frame[150:400]).events(frame[400:])
    assert events.to_frame()["start"][0] == demo.onset
    with pytest.raises(ValueError, match="one finding"):
        fl.plot(events)
