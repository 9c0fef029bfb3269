"""Numbers, lists, times and names as people read and write them."""
