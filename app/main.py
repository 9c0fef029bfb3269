"""The entry point of `panel serve app [--args FILE…]`."""

import sys

from fleetlens_app.arguments import parse_offer
from fleetlens_app.server.serving import open_page

open_page(parse_offer(sys.argv[1:])).servable(title="FleetLens")
