"""Kernels that look at each series on its own: edges, ramps, teeth, stalls and pooled courses."""
