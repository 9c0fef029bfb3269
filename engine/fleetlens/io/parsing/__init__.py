"""Tables of cells, and cells as numbers, units, times and names."""
