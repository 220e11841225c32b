"""What PRISM and JANI have in common: expressions, names, guarded commands and queries."""
