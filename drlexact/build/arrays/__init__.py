"""Models held as arrays, with or without labels."""
