"""One module for each format of file. Each gives tables."""
