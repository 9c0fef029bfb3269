"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from fleetlens_app.cli import main
from fleetlens_app.cli.arguments import build_parser
from support.cluster import as_table, local_cluster, write_data_set
from support.prometheus import prometheus
from support.serving import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```python\n(?s:(.*?))^```|^(?:uv run )?fleetlens (.*)", re.MULTILINE)
PROMETHEUS, SCHEDULER = "http://localhost:9090", "tcp://127.0.0.1:8786"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name: twelve hosts, whose load doubles at 08:00."""
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(0)
    hosts = pd.Index([f"web-{number:02}" for number in range(1, 13)], name="host")
    times = pd.date_range("2026-03-14", periods=800, freq="min", name="time")
    load = 20 + 20 * (times.hour >= 8)
    cpu, mem = (pd.DataFrame(load + rng.normal(size=(12, 800)), hosts, times) for _ in range(2))
    week = pd.DataFrame({"cpu": cpu.stack(), "mem": mem.stack()})
    week.to_parquet(folder / "week.parquet")
    week[["mem"]].to_parquet(folder / "mem.parquet")
    for name in ("cpu.csv", "export.csv"):
        week[["cpu"]].to_csv(folder / name)
    inventory = pd.DataFrame({"rack": ["r1", "r2"] * 6}, hosts)
    inventory.to_csv(folder / "inventory.csv")
    inventory.to_excel(folder / "cmdb.xlsx")
    np.save(folder / "draws.npy", rng.normal(size=(500, 100)))
    write_data_set(folder / "cpu", as_table(cpu.to_numpy()), 2)
    write_data_set(folder / "fleet", as_table(cpu.to_numpy()[:4], metric="cpu"), 2)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples_run(page, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    text, names = page.read_text("utf-8"), {}
    with ExitStack() as servers:
        if PROMETHEUS in text:
            series = {
                f'{name}{{instance="{host}"}}': range(61)
                for name in ("cpu", "served_total")
                for host in "abc"
            }
            text = text.replace(PROMETHEUS, servers.enter_context(prometheus(tmp_path, series)))
        if SCHEDULER in text:
            text = text.replace(
                SCHEDULER, servers.enter_context(local_cluster(n_workers=1)).scheduler_address
            )
        for code, command in EXAMPLE.findall(text):
            arguments = shlex.split(command, comments=True)
            if code:
                exec(code, names)
            elif arguments[0] == "serve":
                assert build_parser().parse_args(arguments).command == "serve"
            else:
                assert main(arguments) == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
