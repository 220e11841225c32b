"""Reading text, archives, JSON, YAML and expressions, within the limits of size and nesting."""
