"""What PRISM and JANI have in common: expressions, names and guarded commands."""
