"""`panel serve app` runs this before it opens its port."""

import sys

from fleetlens_app.cli.arguments import parse_allowed
from fleetlens_app.server.serving import prepare

prepare(parse_allowed(sys.argv[1:]))
