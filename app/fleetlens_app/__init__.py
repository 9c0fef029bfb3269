"""The FleetLens dashboard and command line."""
