"""The values and verdicts of a model checker's properties."""
