"""Handing a triage over: its snapshot, saved cases and exports."""
