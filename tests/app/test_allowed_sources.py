import gc

import pytest

from fleetlens_app.allowed_sources import AllowedSources
from fleetlens_app.cases.format_1 import checked_view
from fleetlens_app.cases.links import SourceLink, link_to, resolve
from fleetlens_app.source import Query, Source
from fleetlens_app.uploads import Folder
from support.sessions import Tab, write_fleet


@pytest.fixture
def allowed(tmp_path):
    (tmp_path / "data/sub").mkdir(parents=True)
    for name in ("secret.csv", "start.csv", "data/sub/cpu.csv", "data/.env"):
        (tmp_path / name).touch()
    (tmp_path / "data/link.csv").symlink_to(tmp_path / "secret.csv")
    return AllowedSources(Source((tmp_path / "start.csv",)), "http://127.0.0.1:1", tmp_path / "data")


def test_offered_files_resolve(allowed, tmp_path):
    assert allowed.listing() == ["sub/cpu.csv"]
    source = Source((tmp_path / "data/sub/cpu.csv",), {"inventory": tmp_path / "start.csv", "zone": "UTC"})
    assert resolve(link_to(source, allowed), allowed, "") == source


@pytest.mark.parametrize(
    "name", ["../secret.csv", "sub/../../secret.csv", "link.csv", ".env", "sub", "{tmp}/secret.csv"]
)
def test_no_other_file_resolves(allowed, tmp_path, name):
    name = name.format(tmp=tmp_path)
    for link in ({"files": [name]}, {"files": ["start.csv"], "options": {"inventory": name}}):
        with pytest.raises(ValueError, match="does not offer"):
            resolve(SourceLink(**link), allowed, "")


def test_a_link_cannot_name_a_server(allowed):
    link = link_to(Source(query=Query(allowed.prometheus, ("up",))), allowed)
    assert allowed.prometheus not in repr(link)
    assert resolve(link, allowed, "").query.url == allowed.prometheus
    with pytest.raises(ValueError, match="damaged"):
        checked_view({"format": 2, "source": {"queries": ["up"], "url": "http://127.0.0.1:2"}})
    with pytest.raises(ValueError, match="without --prometheus"):
        resolve(link, AllowedSources(Source()), "")


def test_an_upload_stays_with_its_owner_and_goes_with_its_last_reference(allowed):
    folder = Folder([("..\\..\\cpu.csv", 1)], owner="first")
    link, place = link_to(Source(folder.paths, upload=folder), allowed), folder.paths[0].parents[1]
    assert resolve(link, allowed, "first").paths == (place / "0" / "cpu.csv",)
    with pytest.raises(ValueError, match="someone else"):
        resolve(link, allowed, "second")
    del folder
    assert not place.exists()


def test_a_link_to_an_upload_lasts_while_its_tab_looks_at_other_data():
    tab, folder = Tab(), Folder([("load.parquet", 1)], owner="")
    folder.paths[0].parent.mkdir()
    tab.do(tab.session.open, Source((write_fleet(folder.paths[0]),), upload=folder))
    link = tab.session.view()
    del folder
    tab.do(tab.session.open, Source(demo="errors"))
    gc.collect()
    other = Tab()
    other.do(other.session.restore, link)
    assert (other.session.jobs.error, len(other.session.dataset.fleet)) == ("", 400)
