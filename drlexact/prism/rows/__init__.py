"""Filling a model's table from the steps that a search has found."""
