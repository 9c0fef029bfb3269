"""Small summaries of large data: what a person can look at, and a browser can hold."""
