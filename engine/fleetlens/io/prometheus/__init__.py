"""Prometheus: a live server, and its replies."""
