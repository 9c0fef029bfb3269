"""What the rows and columns of a plain table are."""
