"""What several methods need, once: sampling, robust scale, gaps, runs, and locating a change."""
