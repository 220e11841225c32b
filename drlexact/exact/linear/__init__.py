"""Sparse linear systems, solved exactly."""
