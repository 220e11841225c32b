"""Reading bytes, JSON and YAML within the limits of size and nesting."""
