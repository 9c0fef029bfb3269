"""`panel serve app` runs this before it opens its port."""

import sys

from fleetlens_app.arguments import parse_offer
from fleetlens_app.server.serving import prepare

prepare(parse_offer(sys.argv[1:]))
