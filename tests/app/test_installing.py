"""The wheel, unpacked outside the checkout, holds everything that the commands need."""

import json
import os
import shutil
import subprocess
import urllib.request
import zipfile

import pytest

from support.requirements import unavailable
from support.serving import REPOSITORY, SCRIPTS, fleetlens_serve


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Options for a process that imports the wheel's packages in place of the checkout's."""
    if not (uv := shutil.which("uv") or os.environ.get("UV")):
        unavailable("there is no uv on PATH to build the wheel")
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", folder, REPOSITORY], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return {"cwd": folder, "env": os.environ | {"PYTHONPATH": str(folder)}}


def test_every_file_of_the_packages_is_in_the_wheel(installed):
    for package in ("engine/fleetlens", "app/fleetlens_app", "datasets/fleetlens_datasets"):
        source = REPOSITORY / package
        files = [file for file in source.rglob("*.*") if "__pycache__" not in file.parts]
        assert [
            file for file in files if not (installed["cwd"] / file.relative_to(source.parent)).exists()
        ] == []


def test_the_commands_run_from_the_wheel(installed):
    command = [SCRIPTS / "fleetlens", "inspect", "--demo", "errors", "--json"]
    assert json.loads(subprocess.check_output(command, **installed))["hosts"] == 10_000
    with fleetlens_serve(**installed) as server, urllib.request.urlopen(server.url) as page:
        assert b'class="console"' in page.read()
