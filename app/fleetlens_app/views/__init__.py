"""Each view is built once, watches the state, and patches its part of the page."""
