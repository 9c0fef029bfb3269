"""The entry point of `panel serve app [--args FILE…]`."""

import sys

from fleetlens_app.cli.arguments import parse_allowed
from fleetlens_app.server.serving import open_page

open_page(parse_allowed(sys.argv[1:])).servable(title="FleetLens")
