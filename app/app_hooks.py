"""`panel serve app` runs this before it opens its port."""

from fleetlens_app.server import prepare

prepare()
