"""What one browser tab is looking at. Nothing here knows how it is drawn."""
