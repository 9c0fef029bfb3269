"""What leaves FleetLens for other tools."""
