"""What leaves FleetLens for other tools, and recognising an incident that was seen before."""
