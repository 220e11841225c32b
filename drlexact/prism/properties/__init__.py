"""Properties, in PRISM's syntax or in JANI's, for a model of any format."""
